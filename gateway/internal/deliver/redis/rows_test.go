package redis_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/redis"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	. "github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/canaltest"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/targets"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

var edgeValues = map[abi.Kind][]string{
	abi.Int:       {"0", "-9223372036854775808"},
	abi.Uint:      {"18446744073709551615"},
	abi.Float:     {"-0", "3.4028235e+38", "1e-45"},
	abi.Double:    {"0.1", "1e+21", "-1.7976931348623157e+308"},
	abi.Decimal:   {"12.00", "-" + strings.Repeat("9", 35) + "." + strings.Repeat("9", 30)},
	abi.Text:      {"", "a", "A", "a ", "null", "%", "a:b", "{x}", "\x00\x1f\"\\\n<\u2028书😀", strings.Repeat("k", 3072)},
	abi.Bytes:     {"", "\x00\xff", strings.Repeat("\x80", 1<<20)},
	abi.Date:      {"0000-00-00", "2026-02-31"},
	abi.Time:      {"-838:59:59.000", "00:00:01"},
	abi.DateTime:  {"0000-00-00 00:00:00", "9999-12-31 23:59:59.999999"},
	abi.Timestamp: {"0000-00-00T00:00:00Z", "2026-12-25T10:00:00.123Z"},
	abi.JSON:      {"null", `{"": 18446744073709551616, "$a.b": [1.0, "\u0000"]}`},
	abi.Vector:    {"[1,-0.5]", `["NaN","-Infinity",-0]`},
}

func TestEveryValueComesBackAsKeyAndAsColumn(t *testing.T) {
	t.Parallel()
	o := optionsFor(start(t).Addr)
	// Each form finds the keys of the one before it.
	for n, as := range []string{"json", "hash", "json"} {
		o.Redis.As = as
		s := lead(t, o, uint64(1000*n+1))
		for kind, values := range edgeValues {
			table := tableOf("kind:"+strconv.Itoa(int(kind)), 1, column("k", kind), column("\"v\"\n书", kind), column("none", kind))
			var changes, deletes []sink.Change
			var ids []string
			for _, text := range values {
				c := put(table, text, text, "")
				c.Row[2] = sink.Null
				changes, deletes, ids = append(changes, c), append(deletes, sink.Change{Table: table, ID: c.ID}), append(ids, c.ID)
			}
			s.store(changes...)
			s.holds(changes...)
			same(t, s.ids(table), slices.Sorted(slices.Values(ids)))
			if n == 2 {
				s.store(deletes...)
				s.holds(deletes...)
			}
		}
	}
}

func TestAReaderFindsJSONOrAHash(t *testing.T) {
	t.Parallel()
	server := start(t)
	o := optionsFor(server.Addr)
	table := tableOf("shop:item", 2, column("id", abi.Int), column("code", abi.Text), column("price", abi.Decimal), column("cover", abi.Bytes))
	full, priceless := put(table, "7", "a b", "12.00", "\x00\xff"), put(table, "7", "a b", "", "\x00\xff")
	priceless.Row[2] = sink.Null

	lead(t, o, 10).store(priceless)
	same[any](t, do(t, server, "get", "shop:item:7:a%20b"), `{"id":7,"code":"a b","price":null,"cover":"AP8="}`)
	rows, err := server.Rows(t.Context(), &abi.Table{Schema: "shop", Name: "item", Columns: []abi.Column{table.Columns[3].Column}})
	Must(t, err)
	same(t, rows, []targets.Row{{"id": new("7"), "code": new("a b"), "price": nil, "cover": new("\x00\xff")}})

	o.Redis.As = "hash"
	s := lead(t, o, 20)
	s.store(full)
	s.store(priceless)
	same(t, server.Client.HGetAll(t.Context(), "shop:item:7:a%20b").Val(), map[string]string{"id": "7", "code": "a b", "cover": "\x00\xff"})
}

func TestTheWidestTableFitsInAHash(t *testing.T) {
	t.Parallel()
	o := optionsFor(start(t).Addr)
	o.Redis.As = "hash"
	table, values := tableOf("wide", 1), []string{}
	for i := range 4096 {
		table.Columns, values = append(table.Columns, column("c"+strconv.Itoa(i), abi.Int)), append(values, strconv.Itoa(i))
	}
	s := lead(t, o, 1)
	s.store(put(table, values...))
	s.holds(put(table, values...))
}

func TestGetMarksWhatTheSinkWouldNotHaveWritten(t *testing.T) {
	t.Parallel()
	server := start(t)
	do(t, server, "mset", "shop:book:1", `{"id":1}`, "shop:book:2", `{"id":2,"title":5}`, "shop:book:3", "plain text")
	do(t, server, "hset", "shop:book:4", "id", 4)
	rows, err := lead(t, optionsFor(server.Addr), 1).Get(t.Context(), book, []string{"1", "2", "3", "4", "5"})
	Must(t, err)
	same(t, rows, []sink.Row{{{Text: "1"}, sink.Absent}, {{Text: "2"}, sink.Absent}, sink.NewRow(2), sink.NewRow(2), nil})
}

func TestExpiryFollowsTheSetting(t *testing.T) {
	t.Parallel()
	server := start(t)
	o := optionsFor(server.Addr)
	for n, as := range []string{"json", "hash"} {
		for m, expire := range []time.Duration{time.Hour, 0} {
			o.Redis.As, o.Redis.Expire = as, expire
			s := lead(t, o, uint64(100*n+10*m+1))
			s.store(books(1, "a")...)
			same(t, s.traits, sink.Traits{Expires: expire > 0})
			same(t, server.Client.TTL(t.Context(), "shop:book:0").Val().Round(time.Hour), expire)
			same[any](t, do(t, server, "ttl", "_sluice:shop.cache"), int64(-1))
		}
	}
}

func TestAsDeleteOnlyDeletes(t *testing.T) {
	t.Parallel()
	server := start(t)
	do(t, server, "mset", "shop:book:0", "cached", "shop:book:9", "cached")
	do(t, server, "rpush", "shop:book:1", "cached")
	o := optionsFor(server.Addr)
	o.Redis.As = "delete"
	s := lead(t, o, 1)
	same(t, s.traits, sink.Traits{Invalidates: true})
	same(t, s.ids(book), []string{"0", "1", "9"})
	s.store(books(3, "new")...)
	same(t, s.ids(book), []string{"9"})
}

func TestKeysOfOtherProgramsAreLeftAlone(t *testing.T) {
	t.Parallel()
	server := start(t)
	others := []any{"shop:book:7:views", "shop:book:count", "shop:book:007", "shop:book:%37", "shop:book:%", "shop:book:", "shop:bookish:7", "shop:x:1"}
	for _, key := range others {
		do(t, server, "set", key, "theirs")
	}
	do(t, server, "rpush", "shop:book:1", "theirs")
	o := optionsFor(server.Addr)
	s := lead(t, o, 1)
	odd := tableOf(`shop:[x]*?\`, 1, book.Columns...)
	occupied := func() []bool {
		occupied, err := s.Occupied(t.Context(), []*sink.Table{book, odd})
		Must(t, err)
		return occupied
	}
	same(t, occupied(), []bool{false, false})
	s.store(put(odd, "5", "a"))
	same(t, occupied(), []bool{false, true})
	same(t, s.ids(odd), []string{"5"})

	refusals, err := s.write(books(3, "a")...)
	Must(t, err)
	if len(refusals) != 1 || refusals[0].Index != 1 {
		t.Fatalf("got the refusals %v, want one for the list", refusals)
	}
	s.store(sink.Change{Table: book, ID: "1"})
	same(t, occupied(), []bool{true, true})
	same(t, s.ids(book), []string{"0", "2"})
	Must(t, s.Drop(t.Context(), book))
	same(t, s.ids(book), nil)
	same[any](t, do(t, server, append([]any{"exists", "shop:book:1"}, others...)...), int64(len(others)+1))

	rekeyed := *book
	rekeyed.FormerKeys = [][]sink.Column{book.Columns}
	same(t, s.ids(&rekeyed), []string{"7:views"})

	o.TakeOver = true
	s = lead(t, o, 100)
	s.store(books(3, "a")...)
	s.holds(books(3, "a")...)
}

func TestNames(t *testing.T) {
	target, err := redis.New(optionsFor("127.0.0.1"))
	Must(t, err)
	for template, want := range map[string]string{"": "a%3Ab:%E4%B9%A6", "cache:{{table}}": "cache:{%E4%B9%A6}"} {
		name, err := target.Name(schema.Name{Schema: "a:b", Table: "书"}, template)
		Must(t, err)
		same(t, name.String(), want)
	}
	_, err = target.Name(schema.Name{Schema: "shop", Table: "book"}, "_sluice")
	fails(t, err, false, "kept for markers")
}
