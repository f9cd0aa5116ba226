package tcp

import (
	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/canal/rules"
	"github.com/sluice-cdc/sluice/gateway/internal/canal/wire"
)

const (
	// Canal lets one empty transaction through after this many milliseconds of binlog time, or this many others.
	thinningInterval = 5000
	thinningCount    = 8192
	maxCachedMatches = 1 << 16
)

// recent is what the filter remembers of earlier entries.
type recent struct {
	withheld   int
	lastPassed int64
	// statementSent tells whether the latest statement has been let through for one of its tables.
	statementSent bool
}

// entryFilter decides which entries one client is sent.
type entryFilter struct {
	thin   bool // withhold the begins and ends of transactions that are not empty, too
	text   string
	tables *conf.Matcher
	// matches caches the answer of tables for each name.
	matches map[string]bool
	name    []byte

	recent
	// searched counts the entries known not to pass after a begin that is not decided yet.
	searched int
}

func (f *entryFilter) setText(text string) (changed bool, err error) {
	if text == f.text {
		return false, nil
	}
	tables, err := rules.ParseFilter(text)
	if err != nil {
		return false, err
	}
	f.text, f.tables, f.matches = text, tables, map[string]bool{}
	return true, nil
}

// decide sets skip on one or more leading entries and counts them. It decides none while it
// cannot tell whether a transaction is empty, unless force is set.
func (f *entryFilter) decide(entries []entry, force bool) (int, error) {
	switch e := &entries[0]; {
	case e.Type == wire.RowData:
		passes, err := f.passes(e)
		f.statementSent = f.statementSent && e.repeat
		e.skip = !passes || f.statementSent
		f.statementSent = f.statementSent || passes
		return 1, err
	case e.Type != wire.TransactionBegin && e.Type != wire.TransactionEnd:
		e.skip = true
	case f.thin:
		e.skip = !f.due(e)
	case e.Type == wire.TransactionBegin:
		return f.decideBegin(entries, force)
	default:
		e.skip = false
	}
	return 1, nil
}

func (f *entryFilter) decideBegin(entries []entry, force bool) (int, error) {
	at := 1 + f.searched
	for ; at < len(entries) && entries[at].Type != wire.TransactionEnd; at++ {
		if passes, err := f.passes(&entries[at]); passes || err != nil {
			entries[0].skip, f.searched = false, 0
			return 1, err
		}
	}
	if at == len(entries) && !force {
		f.searched = at - 1
		return 0, nil
	}
	f.searched = 0
	for i := range entries[:at] {
		entries[i].skip = i > 0
	}
	if at == len(entries) {
		return at, nil
	}
	skip := !f.due(&entries[at])
	entries[0].skip, entries[at].skip = skip, skip
	return at + 1, nil
}

// due reports whether it is time to let a begin or end through.
func (f *entryFilter) due(e *entry) bool {
	f.withheld++
	if f.withheld <= thinningCount && max(e.ExecuteTime-f.lastPassed, f.lastPassed-e.ExecuteTime) <= thinningInterval {
		return false
	}
	if e.Type == wire.TransactionEnd {
		f.withheld, f.lastPassed = 0, e.ExecuteTime
	}
	return true
}

// passes applies the filter. A QUERY entry ignores it, and a rename passes by either name.
func (f *entryFilter) passes(e *entry) (bool, error) {
	if e.Type != wire.RowData || f.text == "" || e.Event == wire.Query {
		return e.Type == wire.RowData, nil
	}
	f.name = append(append(append(f.name[:0], e.Schema...), '.'), e.Table...)
	passes, known := f.matches[string(f.name)]
	if !known {
		var err error
		if passes, err = f.tables.MatchName(string(f.name)); err != nil {
			return false, err
		}
		if len(f.matches) >= maxCachedMatches {
			clear(f.matches)
		}
		f.matches[string(f.name)] = passes
	}
	if !passes && e.renamedFrom != "" {
		return f.tables.MatchName(e.renamedFrom)
	}
	return passes, nil
}
