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
	maxVerdicts      = 1 << 16
)

// recent is what verdicts depend on, of the entries before.
type recent struct {
	withheld   int
	lastPassed int64
	// statementSent tells whether the latest statement has been let through for one of its tables.
	statementSent bool
}

// sieve decides which entries one client is sent.
type sieve struct {
	thin     bool // withhold the begins and ends of transactions that are not empty, too
	text     string
	filter   *conf.Matcher
	verdicts map[string]bool
	name     []byte

	recent
	// searched counts the entries known not to pass after a begin that has no verdict yet.
	searched int
}

func (s *sieve) setFilter(text string) (changed bool, err error) {
	if text == s.text {
		return false, nil
	}
	filter, err := rules.ParseFilter(text)
	if err != nil {
		return false, err
	}
	s.text, s.filter, s.verdicts = text, filter, map[string]bool{}
	return true, nil
}

// judge gives verdicts to one or more leading entries and counts them. It gives none while it
// cannot tell whether a transaction is empty, unless it is pressed to.
func (s *sieve) judge(entries []entry, pressed bool) (int, error) {
	switch e := &entries[0]; {
	case e.Type == wire.RowData:
		passes, err := s.passes(e)
		s.statementSent = s.statementSent && e.repeat
		e.skip = !passes || s.statementSent
		s.statementSent = s.statementSent || passes
		return 1, err
	case e.Type != wire.TransactionBegin && e.Type != wire.TransactionEnd:
		e.skip = true
	case s.thin:
		e.skip = !s.due(e)
	case e.Type == wire.TransactionBegin:
		return s.judgeBegin(entries, pressed)
	default:
		e.skip = false
	}
	return 1, nil
}

func (s *sieve) judgeBegin(entries []entry, pressed bool) (int, error) {
	at := 1 + s.searched
	for ; at < len(entries) && entries[at].Type != wire.TransactionEnd; at++ {
		if passes, err := s.passes(&entries[at]); passes || err != nil {
			entries[0].skip, s.searched = false, 0
			return 1, err
		}
	}
	if at == len(entries) && !pressed {
		s.searched = at - 1
		return 0, nil
	}
	s.searched = 0
	for i := range entries[:at] {
		entries[i].skip = i > 0
	}
	if at == len(entries) {
		return at, nil
	}
	skip := !s.due(&entries[at])
	entries[0].skip, entries[at].skip = skip, skip
	return at + 1, nil
}

// due reports whether it is time to let a begin or end through.
func (s *sieve) due(e *entry) bool {
	s.withheld++
	if s.withheld <= thinningCount && max(e.ExecuteTime-s.lastPassed, s.lastPassed-e.ExecuteTime) <= thinningInterval {
		return false
	}
	if e.Type == wire.TransactionEnd {
		s.withheld, s.lastPassed = 0, e.ExecuteTime
	}
	return true
}

// passes applies the filter. A QUERY entry ignores it, and a rename passes by either name.
func (s *sieve) passes(e *entry) (bool, error) {
	if e.Type != wire.RowData || s.text == "" || e.Event == wire.Query {
		return e.Type == wire.RowData, nil
	}
	s.name = append(append(append(s.name[:0], e.Schema...), '.'), e.Table...)
	passes, known := s.verdicts[string(s.name)]
	if !known {
		var err error
		if passes, err = s.filter.MatchName(string(s.name)); err != nil {
			return false, err
		}
		if len(s.verdicts) >= maxVerdicts {
			clear(s.verdicts)
		}
		s.verdicts[string(s.name)] = passes
	}
	if !passes && e.renamedFrom != "" {
		return s.filter.MatchName(e.renamedFrom)
	}
	return passes, nil
}
