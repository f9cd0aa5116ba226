package mongodb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

type privilege struct {
	// An empty DB or Collection stands for all of them.
	Resource struct {
		DB, Collection *string
		Any            bool `bson:"anyResource"`
	}
	Actions []string
}

func (p privilege) allows(name schema.Name, action string) bool {
	covers := func(pattern *string, name string) bool { return pattern != nil && (*pattern == "" || *pattern == name) }
	return (p.Resource.Any || covers(p.Resource.DB, name.Schema) && covers(p.Resource.Collection, name.Table)) &&
		(slices.Contains(p.Actions, action) || slices.Contains(p.Actions, "anyAction"))
}

func (t *target) Permitted(ctx context.Context, tables []*sink.Table) error {
	var status struct {
		Login struct {
			Users      []bson.Raw  `bson:"authenticatedUsers"`
			Privileges []privilege `bson:"authenticatedUserPrivileges"`
		} `bson:"authInfo"`
	}
	if err := t.admin(ctx, bson.D{{Key: "connectionStatus", Value: 1}, {Key: "showPrivileges", Value: true}}).Decode(&status); err != nil {
		return err
	}
	if len(status.Login.Users) == 0 {
		// Without a login, all is allowed or nothing.
		_, err := t.record(ctx)
		return err
	}
	var lacking []string
	need := func(name schema.Name, actions ...string) {
		for _, action := range actions {
			if !slices.ContainsFunc(status.Login.Privileges, func(p privilege) bool { return p.allows(name, action) }) {
				lacking = append(lacking, name.Schema)
			}
		}
	}
	need(schema.Name{Schema: t.markerDatabase(), Table: markerCollection}, "find", "insert", "update")
	for _, table := range tables {
		need(table.Target, "find", "insert", "update", "remove", "listCollections", "listIndexes")
		if table.Own {
			need(table.Target, "createIndex", "dropCollection")
		}
	}
	if slices.Sort(lacking); len(lacking) > 0 {
		return t.lacksRole(slices.Compact(lacking)...)
	}
	return nil
}

func (t *target) Inspect(ctx context.Context, table *sink.Table) (sink.Layout, error) {
	name := table.Target
	found, err := t.database(name.Schema).ListCollectionSpecifications(ctx, bson.M{"name": name.Table})
	if err != nil {
		return sink.Layout{}, t.explain(err, name.Schema)
	}
	if len(found) == 0 {
		databases, err := t.client.ListDatabaseNames(ctx, bson.M{}, options.ListDatabases().SetAuthorizedDatabases(true))
		if slices.ContainsFunc(databases, func(other string) bool { return differInCase(other, name.Schema) }) {
			err = otherCase(name.Schema)
		}
		return sink.Layout{Plan: fmt.Sprintf("create the collection %s.%s", name.Schema, name.Table)}, err
	}
	settings, _ := found[0].Options.Elements() // the driver has checked the document
	switch owner, indexes, err := t.creator(ctx, table, found[0].Type); {
	case err != nil:
		return sink.Layout{}, t.explain(err, name.Schema)
	case owner != "" && owner != t.Owner && !t.TakeOver:
		return sink.Layout{}, fault.Haltf("%s.%s belongs to the sink %s; choose another collection with target, or set take_over", name.Schema, name.Table, owner)
	case table.Own && owner == "" && indexes == 1 && len(settings) == 0:
		// The sink's own write brings a dropped collection back like this.
		return sink.Layout{Exists: true, Plan: fmt.Sprintf("mark the collection %s.%s again", name.Schema, name.Table)}, nil
	case table.Own && owner != t.Owner:
		return sink.Layout{Exists: true, Foreign: true}, nil
	}
	halt := func(problem string) (sink.Layout, error) {
		return sink.Layout{}, fault.Haltf("%s.%s %s; create it again as a plain collection, or choose another with target", name.Schema, name.Table, problem)
	}
	if kind := found[0].Type; kind != "collection" {
		return halt("is a " + kind)
	}
	if capped, _ := found[0].Options.Lookup("capped").BooleanOK(); capped {
		return halt("is capped, and would lose rows")
	}
	if locale, ok := found[0].Options.Lookup("collation", "locale").StringValueOK(); ok && locale != "simple" {
		for _, c := range table.KeyColumns() {
			if c.Kind == abi.Text || c.Kind == abi.JSON {
				return halt(fmt.Sprintf("has a collation, under which two values of the key column %s could be one _id", c.Name))
			}
		}
	}
	return sink.Layout{Exists: true}, nil
}

// A sink marks a collection with a sparse index, whose name is markPrefix and the Owner. No document has markField, so the index stays empty.
// Unlike a validator or a UUID, it outlasts both a user's own validator and a restore.
const markPrefix, markField = "sluice:", "%sluice"

// creator returns the Owner whose mark a collection has, if any, and how many indexes it has.
func (t *target) creator(ctx context.Context, table *sink.Table, kind string) (owner string, count int, err error) {
	if kind != "collection" {
		return "", 0, nil
	}
	indexes, err := t.collection(table).Indexes().ListSpecifications(ctx)
	for _, index := range indexes {
		if name, isMark := strings.CutPrefix(index.Name, markPrefix); isMark {
			owner = name
		}
	}
	return owner, len(indexes), err
}

// differInCase compares as MongoDB does, which knows the case of ASCII letters only.
func differInCase(a, b string) bool {
	lower := func(r rune) rune {
		if r >= 'A' && r <= 'Z' {
			return r - 'A' + 'a'
		}
		return r
	}
	return a != b && strings.Map(lower, a) == strings.Map(lower, b)
}

func (t *target) Occupied(ctx context.Context, tables []*sink.Table) ([]bool, error) {
	occupied := make([]bool, len(tables))
	for i, table := range tables {
		err := t.collection(table).FindOne(ctx, bson.M{}, options.FindOne().SetProjection(bson.M{"_id": 1})).Err()
		if occupied[i] = err == nil; err != nil && !errors.Is(err, mongo.ErrNoDocuments) {
			return nil, t.explain(err, table.Target.Schema)
		}
	}
	return occupied, nil
}

func (t *target) Prepare(ctx context.Context, table *sink.Table) error {
	found, err := t.database(table.Target.Schema).ListCollectionNames(ctx, bson.M{"name": table.Target.Table})
	if err == nil && (len(found) == 0 || table.Own) {
		// This creates the collection with its mark in one step.
		mark := mongo.IndexModel{Keys: bson.M{markField: 1}, Options: options.Index().SetName(markPrefix + t.Owner).SetSparse(true)}
		_, err = t.collection(table).Indexes().CreateOne(ctx, mark)
	}
	return t.explain(err, table.Target.Schema)
}

// Drop can only check the claim beforehand, since MongoDB drops neither in a transaction nor on a condition.
func (t *target) Drop(ctx context.Context, table *sink.Table) error {
	if _, err := t.touch(ctx, t.markers, counted); err != nil {
		return err
	}
	return t.explain(t.collection(table).Drop(ctx), table.Target.Schema)
}
