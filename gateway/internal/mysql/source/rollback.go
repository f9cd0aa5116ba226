package source

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
)

func (r *Reader) rollback(at change.Event) error {
	if r.group.begun {
		return setCursor.Haltf("the binlog rolls back transaction %s, and some of its changes may be published; run `sluice verify` on its tables and %s", r.group.txn.ID, moveCursor)
	}
	if err := r.held.undo(0); err != nil {
		return err
	}
	return r.commit(at, binlog.Step{})
}

// savepoint holds back all that follows: it may be rolled back to.
func (r *Reader) savepoint(name string) {
	if r.group.savepoints == nil {
		r.group.savepoints = map[string]int64{}
	}
	r.group.holding, r.group.savepoints[savepointKey(name)] = true, r.held.Size()
}

// rollbackTo undoes the held events. A savepoint set before any was logged stands at the start.
func (r *Reader) rollbackTo(name string) error {
	size, known := r.group.savepoints[savepointKey(name)]
	if !known && r.group.begun {
		return setCursor.Haltf("transaction %s rolls back to a savepoint that the binlog does not hold; %s", r.group.txn.ID, moveCursor)
	}
	return r.held.undo(size)
}

// savepointKey drops the quotes, whose kind depends on the session's settings of the moment,
// and letter case and accents, which the servers ignore in these names.
func savepointKey(name string) string {
	if quote := name[:min(1, len(name))]; quote == "`" || quote == `"` {
		name = strings.ReplaceAll(strings.TrimSuffix(name[1:], quote), quote+quote, quote)
	}
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) && r < '\u0370' {
			return -1
		}
		return unicode.ToUpper(r)
	}, norm.NFD.String(name))
}
