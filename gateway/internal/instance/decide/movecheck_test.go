package decide

import (
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
)

func TestAMoveDoesNoMoreThanWasDescribed(t *testing.T) {
	const describedFrom = 500
	for _, c := range []struct {
		described, is MoveKind
		from          uint64
		refusal       string
	}{
		{"", Rewind, 900, ""},
		{Rewind, Rewind, 900, ""},
		{Skip, Skip, 600, ""},
		{Skip, Stay, 700, ""},
		{Skip, Skip, 400, "would miss more"},
		{Skip, Rewind, 900, "the skip would be a rewind"},
		{Stay, Rewind, 900, "the stay would be a rewind"},
		{Stay, Skip, 400, "the stay would be a skip"},
		{Rewind, Skip, 100, "the rewind would be a skip"},
		{Rewind, Jump, 0, "the rewind would be a jump"},
	} {
		described := Described{Kind: c.described, From: binlog.Point{File: "binlog.000001", Offset: describedFrom}}
		err := described.Check(Move{Kind: c.is, From: binlog.Position{Point: binlog.Point{File: "binlog.000001", Offset: c.from}}})
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
