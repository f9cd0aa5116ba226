package control

import (
	"context"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
)

func TestAPanicInACommandBecomesItsAnswer(t *testing.T) {
	h := Handlers{}
	Command[int, int]("divide").Handle(h, func(_ context.Context, n int) (int, error) { return 1 / n, nil })
	a := h.run(t.Context(), &nats.Msg{Subject: subject("shop", "divide"), Data: []byte("0")})
	if !strings.Contains(a.Error, "divide by zero") {
		t.Errorf("got %+v", a)
	}
}
