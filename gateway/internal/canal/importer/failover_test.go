package importer

import (
	"testing"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
)

func TestEachMemberOfAGroupGetsItsStandby(t *testing.T) {
	one, two, spare := gateway.FreeAddress(t), gateway.FreeAddress(t), gateway.FreeAddress(t)
	_, instances, _ := imported(t, files{globalFile: plainGlobal, "shop/" + instanceFile: `canal.instance.dbUsername=cdc
canal.instance.master1.address=` + one + `
canal.instance.master2.address=` + two + `
canal.instance.standby2.address=` + spare + `
canal.instance.detecting.retry.threshold=5
canal.instance.detecting.interval.time=2
canal.instance.fallbackIntervalInSeconds=300
`})
	first, second := instances[0].Sources["master1"], instances[0].Sources["master2"]
	same(t, []any{len(first.Standby), second.Standby, second.Failover},
		[]any{0, []string{spare}, conf.Failover{Attempts: 5, Interval: 2 * time.Second, Wait: 30 * time.Second, Rewind: 5 * time.Minute}})
}
