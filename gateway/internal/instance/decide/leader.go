package decide

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

// CheckNames halts if a stream has cursors, and none is of a configured source.
func CheckNames(stream string, configured map[string]conf.Source, stored []string) error {
	if len(stored) == 0 || slices.ContainsFunc(stored, func(name string) bool { _, ok := configured[name]; return ok }) {
		return nil
	}
	return chooseCursor.Haltf("stream %s is fed from other sources (%s): keep their names, give this instance another name, or say where to begin with `sluice cursor set`",
		stream, strings.Join(stored, ", "))
}

// ErrBehind says that a server may be a replica that lags. It may also be unrelated: many MariaDB servers begin their GTIDs with 0-1.
var ErrBehind = errors.New("this gateway stands by once it has caught up; if it is not a replica, correct source.url")

// CheckServer halts unless a server is the cursor's own or a replica of it. It returns ErrBehind while that cannot be told.
func CheckServer(stream string, c *cursor.Cursor, s Server) error {
	read := c.Read()
	// Without GTIDs, only the address can tell.
	if s.Identity == c.Position.Server || read.IsZero() && s.Address == c.Address || !intersection(read, s.Executed).IsZero() {
		return nil
	}
	if sameMariaDBOrigin(read.String(), s.Executed.String()) {
		return fmt.Errorf("%s is behind stream %s: %w", s.Address, stream, ErrBehind)
	}
	return fault.Haltf("stream %s is fed from server %s, and %s is neither that server nor a replica of it:"+
		" correct source.url, or give this deployment's instance another name", stream, c.Position.Server, s.Address)
}

// sameMariaDBOrigin reports whether two sets share a domain and a server id. MariaDB's sets hold only the newest DOMAIN-SERVER-NUMBER of each domain.
func sameMariaDBOrigin(read, executed string) bool {
	return slices.ContainsFunc(strings.Split(executed, ","), func(gtid string) bool {
		return strings.Count(gtid, "-") == 2 && strings.Contains(","+read, ","+gtid[:strings.LastIndexByte(gtid, '-')+1])
	})
}

// Placement is what a leader knows about itself and the other gateways.
type Placement struct {
	// WrongSource is set if its sources are not those of the stream, and CutOff if it cannot reach one.
	WrongSource, CutOff bool
	// Connected are the standbys that reach every source. Each list has the least loaded first.
	Standbys, Connected []string
	// Balance is the gateway that balancing picks, if any.
	Balance string
}

// HandOver returns the gateway that should lead instead, or "". With rest set, balancing must not give this gateway the instance back soon.
func (p Placement) HandOver() (to string, rest bool) {
	switch {
	case p.WrongSource:
		return cmp.Or(p.Standbys...), false
	case p.CutOff && len(p.Connected) > 0:
		return p.Connected[0], true
	}
	return p.Balance, false
}
