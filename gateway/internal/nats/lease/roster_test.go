package lease

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestMovesEndInBalanceAndMoveNoInstanceTwice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		gateways, roles := make([]presence, 1+random.IntN(5)), map[string]map[string]Role{}
		for i := range gateways {
			gateways[i] = presence{Gateway: fmt.Sprint("g", i), Roles: map[string]Role{}}
			roles[gateways[i].Gateway] = gateways[i].Roles
		}
		lead := func(instance, leader string) {
			for _, of := range roles {
				of[instance] = Standby
			}
			roles[leader][instance] = Leader
		}
		for i := range random.IntN(20) {
			lead(fmt.Sprint("i", i), gateways[random.IntN(1+random.IntN(len(gateways)))].Gateway)
		}
		moved := map[string]bool{}
		for instance, to := nextMove(gateways); instance != ""; instance, to = nextMove(gateways) {
			random.Shuffle(len(gateways), func(i, j int) { gateways[i], gateways[j] = gateways[j], gateways[i] })
			if same, sameTo := nextMove(gateways); same != instance || sameTo != to || moved[instance] {
				t.Fatalf("%s goes to %s again, or gateways disagree: %v", instance, to, gateways)
			}
			moved[instance] = true
			lead(instance, to)
		}
		if slices.MaxFunc(gateways, lighter).load() > slices.MinFunc(gateways, lighter).load()+1 {
			t.Fatalf("not in balance: %v", gateways)
		}
	}
}
