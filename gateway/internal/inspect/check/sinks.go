package check

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/mirror"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

const (
	surveyTimeout = 2 * time.Minute
	// maxShown bounds a sink's findings of each level about single tables.
	maxShown = 20
)

// survey tries a sink's target with the tables that its output publishes.
func (t *trial) survey(ctx context.Context, in *conf.Instance, name string) []Finding {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	s := in.Sinks[name]
	o := sink.Options{Sink: s, Sources: in.Sources, Captures: t.captures, Log: slog.New(slog.DiscardHandler)}
	shapes := t.published[s.Output]
	ctx, weaknesses := noteWeakness(ctx)
	try := func() ([]mirror.Finding, error) {
		return mirror.Survey(ctx, in.Name, name, o, deliver.NewSink, t.state, shapes)
	}
	tables, err := try()
	// Without the state, the rows that the sink has written itself look like another's. A failure that take_over ends is of that kind.
	doubtful := map[schema.Name]bool{}
	if t.forgotten != nil && slices.ContainsFunc(tables, func(f mirror.Finding) bool { return f.Err != nil }) {
		o.TakeOver = true
		var taken []mirror.Finding
		taken, err = try()
		for _, f := range taken {
			doubtful[f.Table] = f.Err == nil
		}
	}
	var findings []Finding
	switch {
	case err == nil:
		findings = append(findings, passed("%s can be reached, and the login is permitted", s.Endpoint))
		findings = slices.Concat(findings, *weaknesses, describeTables(tables, doubtful))
	case errors.As(err, new(net.Error)) && !fault.IsHalt(err):
		findings = append(findings, Finding{Level: Error, What: oneLine(err), Fix: "start the target, or correct the host and port in the sink's url", Down: true})
	default:
		findings = append(findings, failure(oneLine(err), ""))
	}
	if !t.complete {
		return append(findings, warning("the sink was not tried with all tables, since the sources or the plugins did not give them", ""))
	}
	return append(findings, unmatched(ctx, s, shapes)...)
}

func (t *trial) captures(name schema.Name) bool { return t.plan != nil && t.plan.Captures(name) }

// describeTables says what would be created, what is left out and what would fail.
func describeTables(tables []mirror.Finding, doubtful map[schema.Name]bool) []Finding {
	var planned, leftOut, failed []Finding
	occupied := 0
	for _, f := range tables {
		switch {
		case f.Err != nil && doubtful[f.Table]:
			occupied++
		case f.Err != nil:
			failed = append(failed, failure(f.Table.String()+": "+oneLine(f.Err), ""))
		case f.LeftOut != "":
			leftOut = append(leftOut, warning(fmt.Sprintf("%s is left out: %s", f.Table, f.LeftOut), ""))
		case f.Plan != "":
			planned = append(planned, passed("%s: %s", f.Table, f.Plan))
		}
	}
	findings := slices.Concat(firstOf(planned, "would be created or changed"), firstOf(leftOut, "would be left out"), firstOf(failed, "would halt the sink"))
	if held := len(tables) - len(leftOut) - len(failed); held > 0 {
		findings = slices.Insert(findings, 0, passed("the target can hold every column of %s", english.Plural(held, "table", "")))
	}
	if occupied > 0 {
		findings = append(findings, warning("the target holds rows of "+english.Plural(occupied, "table", ""),
			"that is no error if the sink wrote them, which only NATS can tell: "+natsMustRun))
	}
	return findings
}

func oneLine(err error) string { return strings.ReplaceAll(err.Error(), "\n", "; ") }

func firstOf(findings []Finding, fate string) []Finding {
	if len(findings) <= maxShown {
		return findings
	}
	more := english.Plural(len(findings)-maxShown, "more table", "")
	return append(findings[:maxShown], Finding{Level: findings[0].Level, What: more + " " + fate})
}

// unmatched warns of the patterns and mappings of a sink that match none of its output's tables.
func unmatched(ctx context.Context, s conf.Sink, shapes []*abi.Table) (findings []Finding) {
	names := make([]schema.Name, len(shapes))
	for i, shape := range shapes {
		names[i] = schema.Name{Schema: shape.Schema, Table: shape.Name}
	}
	findings = unmatchedIncludes(ctx, s.Tables, names, "table of the output "+s.Output)
	takes := matcher(s.Tables)
	for _, m := range s.Mappings {
		if !slices.ContainsFunc(names, func(name schema.Name) bool {
			return strings.EqualFold(name.String(), m.Table) && takes.Match(name.Schema, name.Table)
		}) {
			findings = append(findings, warning(
				fmt.Sprintf("mappings: the sink has no table '%.200s'", m.Table),
				"unless the table is yet to be made, write its DATABASE.TABLE as it is published, and let the sink's tables include it"))
		}
	}
	return findings
}
