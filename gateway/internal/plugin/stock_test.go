package plugin

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/decode"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/sqlquery"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
	sdk "github.com/sluice-cdc/sluice/sdk/plugin"
)

var update = flag.Bool("update", false, "rewrite the expected output of the stock plugins' cases")

// TestStockPlugins runs plugins/NAME/testdata/cases.txt against the embedded module.
// A line there is a command of scenario.run, a comment, or after "> " the output of the command above.
func TestStockPlugins(t *testing.T) {
	load(t, Env{}, stockSpecs("filter {ops: [insert]}")...) // keeps the module compiled
	for _, name := range compiledNames {
		t.Run(name, func(t *testing.T) {
			path := "../../../plugins/" + name + "/testdata/cases.txt"
			want := strings.ReplaceAll(string(must(os.ReadFile(path))), "\r\n", "\n")
			s := scenario{t: t, txn: *txn, catalog: schema.NewCatalog(schema.Server{Version: 80402})}
			for line := range strings.Lines(want) {
				if strings.HasPrefix(line, "> ") {
					continue
				}
				s.transcript.WriteString(line)
				if verb, rest, _ := strings.Cut(strings.TrimSpace(line), " "); verb != "" && verb != "#" {
					if err := s.run(verb, rest); err != nil {
						s.say("error: %v", err)
					}
				}
			}
			if *update {
				must(0, os.WriteFile(path, []byte(s.transcript.String()), 0o644))
			} else if diff := cmp.Diff(want, s.transcript.String()); diff != "" {
				t.Errorf("%s (-want +got):\n%s", path, diff)
			}
		})
	}
}

type scenario struct {
	t       *testing.T
	txn     change.Txn
	chain   *Chain
	table   *change.Table
	binding *Binding
	sql     string
	catalog *schema.Catalog
	matches []Match
	// query is the sql of the lookup, if it matters.
	query      string
	transcript strings.Builder
}

func (s *scenario) say(format string, args ...any) {
	fmt.Fprintf(&s.transcript, "> "+format+"\n", args...)
}

func (s *scenario) run(verb, rest string) (err error) {
	ctx := s.t.Context()
	switch verb {
	case "use":
		if s.chain, err = host.Load(ctx, stockSpecs(rest), Env{Lookup: s.lookup}); err == nil {
			s.t.Cleanup(s.chain.Close)
		}
	case "table":
		return s.bind(ctx, parseTable(rest))
	case "source_has":
		s.catalog = must(s.catalog.ApplyScript(rest))
	case "bind":
		return s.bind(ctx, decode.Shape(s.catalog.Table(parseName(rest))))
	case "view":
		return s.bind(ctx, parseView(s.catalog, rest))
	case "rules":
		return s.checkRules(ctx)
	case "query":
		s.query = rest
	case "ddl":
		return s.ddl(ctx, rest)
	case "source":
		s.txn.Source = rest
	case "after":
		s.txn.Time = s.txn.Time.Add(must(time.ParseDuration(rest)))
	case "sql":
		s.sql = rest
	default:
		return s.process(ctx, verb, rest)
	}
	return err
}

func (s *scenario) bind(ctx context.Context, table *change.Table) (err error) {
	s.table = table
	if s.binding, err = s.chain.Bind(ctx, table); err == nil {
		_, err = s.binding.CheckLookups(ctx)
	}
	if err == nil && s.binding.Output() != table {
		s.say("%s", showTable(s.binding.Output()))
	}
	return err
}

// checkRules tries the chain's rules on the source's tables, and remembers their matches as an instance does.
func (s *scenario) checkRules(ctx context.Context) error {
	check := NewRuleCheck(s.chain, nil, s.matches)
	for table := range s.catalog.Tables() {
		must(0, check.Offer(ctx, table, func(int) bool { return true }))
	}
	err := check.Err()
	if err == nil {
		s.matches = append(s.matches, check.Matches(true)...)
	}
	return err
}

func (s *scenario) process(ctx context.Context, verb, changes string) error {
	op := map[string]abi.Op{"insert": abi.Insert, "update": abi.Update, "delete": abi.Delete, "snapshot": abi.Snapshot}[verb]
	if op == 0 {
		s.t.Fatalf("unknown command %s", verb)
	}
	in, out := batch(s.table, op, strings.Split(changes, "; ")...), new(Result)
	in.SQL, s.sql = s.sql, ""
	err := s.binding.Process(ctx, &s.txn, in, out)
	for _, line := range showAs(op, out) {
		s.say("%s", line)
	}
	if in.SQL != "" {
		s.say("sql %q", out.Routed[0].SQL)
	}
	return err
}

// ddl reads "KIND [FORMER] NAME: SQL". The resulting shape is that of the last table, if it has that name.
func (s *scenario) ddl(ctx context.Context, text string) error {
	head, sql, _ := strings.Cut(text, ": ")
	words := strings.Fields(head)
	in := change.DDL{Kind: words[0], Name: parseName(words[len(words)-1]), SQL: sql}
	in.RowsChanged = strings.Contains(sql, " AS ")
	if len(words) == 3 {
		in.RenamedFrom = parseName(words[1])
	}
	if in.Origin = in.Name; s.table != nil && in.Name == nameOf(s.table) && in.Kind != change.Drop {
		in.Table = s.table
	}
	out, keep, err := s.chain.DDL(ctx, in)
	switch {
	case err != nil:
	case !keep:
		s.say("left out")
	case out.Table != in.Table:
		s.say("%s %s, origin %s", out.Kind, showTable(out.Table), out.Origin)
	case out != in:
		s.say("%s %s, formerly %q, origin %s, sql %q", out.Kind, out.Name, out.RenamedFrom, out.Origin, out.SQL)
	}
	return err
}

// lookup knows the query "customer", which has no row for 404 or NULL and two for 2222.
func (s *scenario) lookup(_ context.Context, name string, keys [][]Value) (LookupResult, error) {
	if name != "customer" {
		return LookupResult{}, fmt.Errorf("%w: it is not declared", ErrBadLookup)
	}
	result := LookupResult{Columns: parseTable("- name text, level int null").Columns}
	if len(keys) == 0 {
		if s.query != "" {
			result.Query, result.Parameters = sqlquery.Read(s.query, s.catalog.Table), strings.Count(s.query, "?")
		}
		return result, nil
	}
	var ids []string
	for _, key := range keys {
		id, rows := "NULL", []codec.Row(nil)
		if !key[0].Null {
			id = sdk.Value{Kind: key[0].Kind, Data: key[0].Data}.String()
		}
		if id != "404" && id != "NULL" {
			rows = append(rows, appendRow(nil, result.Columns, "customer "+id+"|"+id))
		}
		if id == "2222" {
			rows = append(rows, rows[0])
		}
		ids, result.Rows = append(ids, id), append(result.Rows, rows)
	}
	s.say("lookup %v", ids)
	return result, nil
}
