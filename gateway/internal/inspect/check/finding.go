// Package check finds what would keep a gateway from streaming, and says how to fix it.
package check

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/mysqlconn"
)

// Level is how much a finding matters.
type Level string

// An Error stops a source from being read. A Warning does not.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Error   Level = "error"
)

// Finding is the result of one check. What and Fix are one line each, and Fix may be empty.
type Finding struct {
	Level Level  `json:"level"`
	What  string `json:"what"`
	Fix   string `json:"fix,omitempty"`
	// Line is where in a definition the cause stands, or 0.
	Line int `json:"line,omitempty"`
	// Down marks an error that comes from a server that does not answer.
	Down bool `json:"down,omitempty"`
	// InDefinition marks an error that the definition causes, and not the state of a server.
	InDefinition bool `json:"-"`
}

func (f Finding) String() string {
	if f.Fix == "" {
		return f.What
	}
	return f.What + ": " + f.Fix
}

// Err joins the findings of level Error into one line, or returns nil if there are none.
func Err(findings []Finding) error {
	var line string
	for _, f := range findings {
		if f.Level == Error {
			line += " | " + f.String()
		}
	}
	if line == "" {
		return nil
	}
	return errors.New(line[len(" | "):])
}

func passed(format string, args ...any) Finding {
	return Finding{Level: OK, What: fmt.Sprintf(format, args...)}
}

func warning(what, fix string) Finding { return Finding{Level: Warning, What: what, Fix: fix} }

func failure(what, fix string) Finding { return Finding{Level: Error, What: what, Fix: fix} }

// Failed returns the finding for an error, with its line if it has one.
func Failed(err error) Finding {
	return Finding{Level: Error, What: err.Error(), Line: fault.Of(err).Line}
}

// Unreached is Failed for an error in connecting to a server.
func Unreached(err error) Finding {
	f := Failed(err)
	f.Down = !fault.IsHalt(err) && !mysqlconn.Permanent(err)
	return f
}

// made leaves out the zero Finding, with which a check says nothing.
func made(findings ...Finding) []Finding {
	return slices.DeleteFunc(findings, func(f Finding) bool { return f == Finding{} })
}

// OfDefinition marks the errors among some findings as the definition's.
func OfDefinition(findings ...Finding) []Finding {
	for i := range findings {
		findings[i].InDefinition = findings[i].Level == Error
	}
	return findings
}
