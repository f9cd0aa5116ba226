package mongodb

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	. "github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/canaltest"
)

func TestACollectionIsCreatedAndDropped(t *testing.T) {
	onBoth(t, func(t *testing.T, s *server) {
		ctx, table, target := t.Context(), newTable("book", 1, "id int"), lead(t, optionsOf(t, s.URL()), 1)
		expect := func(exists, holdsRows bool) {
			t.Helper()
			layout, err := target.Inspect(ctx, table)
			Must(t, err)
			occupied, err := target.Occupied(ctx, []*sink.Table{table})
			if err != nil || layout.Exists != exists || (layout.Plan == "") != exists || occupied[0] != holdsRows {
				t.Errorf("got %+v and %v: %v", layout, occupied, err)
			}
		}
		expect(false, false)
		Must(t, target.Prepare(ctx, table))
		expect(true, false)
		store(t, target, put(table, "1"))
		Must(t, target.Prepare(ctx, table))
		expect(true, true)
		Must(t, target.Drop(ctx, table))
		Must(t, target.Drop(ctx, table))
		expect(false, false)
	})
}

func TestACollectionThatWouldLoseRowsHalts(t *testing.T) {
	s := emptyServer(t, "standalone")
	target := lead(t, optionsOf(t, s.URL()), 1)
	for words, o := range map[string]*options.CreateCollectionOptionsBuilder{
		"capped":          options.CreateCollection().SetCapped(true).SetSizeInBytes(4096),
		"timeseries":      options.CreateCollection().SetTimeSeriesOptions(options.TimeSeries().SetTimeField("at")),
		"key column code": options.CreateCollection().SetCollation(&options.Collation{Locale: "en", Strength: 2}),
	} {
		name := strconv.Itoa(len(words))
		Must(t, s.root.Database("shop").CreateCollection(t.Context(), name, o))
		table := newTable(name, 1, "code text")
		table.Own = false
		_, err := target.Inspect(t.Context(), table)
		expectHalt(t, err, words)
	}
}

func TestRefusedRowsLeaveTheOthersStored(t *testing.T) {
	onBoth(t, func(t *testing.T, s *server) {
		table := newTable("picky", 1, "id int", "note text")
		Must(t, s.Picky(t.Context(), table.Name))
		target := lead(t, optionsOf(t, s.URL()), 1, table)
		store(t, target, put(table, "-1", "1"))
		changes, bad := []sink.Change{{Table: table, ID: "-1"}}, []int{1, 2, 3, 40, 41, 900, 5500, 5999}
		var good []sink.Change
		for i := 1; i < 6000; i++ {
			c := put(table, strconv.Itoa(i), strconv.Itoa(i))
			switch {
			case i == 900:
				c.Row[1].Text = strings.Repeat("9", maxDocument)
			case slices.Contains(bad, i):
				c.Row[1].Text = "private"
			default:
				good = append(good, c)
			}
			changes = append(changes, c)
		}
		refusals, err := target.Write(t.Context(), 2, changes)
		Must(t, err)
		slices.SortFunc(refusals, func(a, b sink.Refusal) int { return a.Index - b.Index })
		if !slices.EqualFunc(refusals, bad, func(r sink.Refusal, i int) bool {
			return r.Index == i && r.Column == "note" && !strings.Contains(r.Reason.Error(), "private")
		}) {
			t.Errorf("got the refusals %v", refusals)
		}
		expectRows(t, target, table, good...)
	})
}

func TestTheLargestDocumentIsStored(t *testing.T) {
	onBoth(t, func(t *testing.T, s *server) {
		table := newTable("book", 1, "id int", "data blob")
		target, row := lead(t, optionsOf(t, s.URL()), 1, table), put(table, "1", strings.Repeat("a", maxDocument-50))
		store(t, target, row)
		row.Row[1].Text = strings.Repeat("b", maxDocument-50)
		store(t, target, row)
		expectRows(t, target, table, row)
	})
}

func TestAUsersIndexesRefuseOnlyWhatTheyMust(t *testing.T) {
	onBoth(t, func(t *testing.T, s *server) {
		table := newTable("user", 1, "id int", "mail text", "place json")
		target := lead(t, optionsOf(t, s.URL()), 1, table)
		_, err := s.root.Database("shop").Collection("user").Indexes().CreateMany(t.Context(), []mongo.IndexModel{
			{Keys: bson.M{"mail": 1}, Options: options.Index().SetUnique(true)}, {Keys: bson.M{"place": "2dsphere"}},
		})
		Must(t, err)
		store(t, target, put(table, "1", "a", "[1, 1]"))
		changes := []sink.Change{
			put(table, "2", "a", "[1, 1]"), put(table, "1", "b", "[1, 1]"), put(table, "3", "b", "[1, 1]"), put(table, "4", "c", `"nowhere"`),
		}
		refusals, err := target.Write(t.Context(), 2, changes)
		slices.SortFunc(refusals, func(a, b sink.Refusal) int { return a.Index - b.Index })
		if err != nil || len(refusals) != 2 || refusals[0].Index != 2 || refusals[0].Column != "mail" || refusals[1].Index != 3 {
			t.Errorf("got the refusals %v: %v", refusals, err)
		}
		expectRows(t, target, table, changes[:2]...)
	})
}

func TestTheMarkTellsWhoseACollectionIs(t *testing.T) {
	onBoth(t, func(t *testing.T, s *server) {
		ctx, table, o, shop := t.Context(), newTable("book", 1, "id int"), optionsOf(t, s.URL()), s.root.Database("shop")
		expect := func(target sink.Target, foreign bool) {
			t.Helper()
			if layout, err := target.Inspect(ctx, table); err != nil || layout != (sink.Layout{Exists: true, Foreign: foreign}) {
				t.Errorf("got %+v: %v", layout, err)
			}
		}
		first := lead(t, o, 1, table)
		Must(t, shop.RunCommand(ctx, bson.D{{Key: "collMod", Value: "book"}, {Key: "validator", Value: bson.M{"id": 1}}}).Err())
		expect(first, false)
		Must(t, shop.Collection("book").Drop(ctx))
		store(t, first, put(table, "1"))
		if layout, err := first.Inspect(ctx, table); err != nil || layout.Foreign || layout.Plan == "" {
			t.Errorf("of a collection that a write brought back: got %+v, %v", layout, err)
		}
		Must(t, first.Prepare(ctx, table))
		expect(first, false)

		o.Owner = "shop.second"
		_, err := lead(t, o, 1).Inspect(ctx, table)
		expectHalt(t, err, "the sink shop.mongodb")
		o.TakeOver = true
		expect(lead(t, o, 2), true)

		Must(t, shop.Collection("book").Drop(ctx))
		Must(t, shop.RunCommand(ctx, bson.D{{Key: "create", Value: "book"}, {Key: "validator", Value: bson.M{"id": 1}}}).Err())
		expect(first, true)
		Must(t, first.Drop(ctx, table))
		Must(t, shop.CreateView(ctx, "book", "other", bson.A{}))
		expect(first, true)
	})
}
