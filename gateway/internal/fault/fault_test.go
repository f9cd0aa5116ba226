package fault

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/nats-io/nats.go"
)

func TestFieldsAreGatheredFromCauses(t *testing.T) {
	missing := NotFound.Errorf("not stored")
	for name, c := range map[string]struct {
		err  error
		kind Kind
		fix  Fix
	}{
		"plain":                    {errors.New("move on with `sluice cursor set`"), "", Fix{}},
		"wrapped halt":             {fmt.Errorf("source: %w", SetCursor("").Haltf("purged")), Halt, SetCursor("")},
		"the outer fix counts":     {Resync("a.b").Haltf("decode: %w", SetCursor("").Haltf("purged")), Halt, Resync("a.b")},
		"a halt around a cause":    {Haltf("plugin: %w", Wrap(missing, PushPlugin(), "not pushed")), Halt, PushPlugin()},
		"a halt inside":            {Conflict.Errorf("store: %w", Haltf("newer format")), Halt, Fix{}},
		"a halt joined to another": {errors.Join(missing, Haltf("newer format")), Halt, Fix{}},
		"a cause kept out":         {fmt.Errorf("retry: %v", Haltf("refused")), "", Fix{}},
		"other words":              {Wrap(missing, Fix{}, "no candidate"), NotFound, Fix{}},
		"deadline":                 {fmt.Errorf("read: %w", context.DeadlineExceeded), Timeout, Fix{}},
		"NATS is away":             {fmt.Errorf("read: %w", nats.ErrConnectionClosed), Unavailable, Fix{}},
	} {
		if got := Of(c.err); got.Kind != c.kind || got.Fix != c.fix || got.Reason != c.err.Error() || IsHalt(c.err) != (c.kind == Halt) {
			t.Errorf("%s: got %#v", name, got)
		}
	}
}

func TestFixIsSafeToPasteIntoAShell(t *testing.T) {
	for want, got := range map[string]string{
		"sluice cursor set POSITION --instance shop":                     SetCursor("").For("shop", ""),
		"sluice cursor set bin.000002:4 --instance shop --member eu":     SetCursor("bin.000002:4").For("shop", "eu"),
		`sluice schema resync 'shop.it'\''s; $(reboot)' --instance shop`: Resync("shop.it's; $(reboot)").For("shop", ""),
		"sluice schema resync DATABASE.TABLE --instance shop":            Resync("--api=http://elsewhere.book").For("shop", ""),
		"sluice schema resync DATABASE.TABLE --instance crm":             Resync("shop.a\x1b[2Jb").For("crm", ""),
		"sluice plugin rollback tidy":                                    RollBack("tidy").For("shop", "eu"),
		"":                                                               Fix{}.For("shop", "eu"),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
