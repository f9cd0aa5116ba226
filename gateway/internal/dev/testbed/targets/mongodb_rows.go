package targets

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// The first character of each match is escaped.
var (
	mongoOddDatabase   = regexp.MustCompile(`[%/\\. "$*<>:|?\x00]|(?i)^(admin|local|config)$`)
	mongoOddCollection = regexp.MustCompile(`^system\.|[%$\x00]|^\.|^_sluice$`)
	mongoOddField      = regexp.MustCompile(`[%.\x00]|^\$`)
)

func mongoEscape(odd *regexp.Regexp, name string) string {
	return odd.ReplaceAllStringFunc(name, func(s string) string { return fmt.Sprintf("%%%02X%s", s[0], s[1:]) })
}

func mongoShorten(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	return fmt.Sprintf("%s~%.8x", strings.ToValidUTF8(name[:limit-17], ""), sha256.Sum256([]byte(name)))
}

func (s *mongoServer) collection(table schema.Name) *mongo.Collection {
	database := s.client.Database(mongoShorten(mongoEscape(mongoOddDatabase, table.Schema), 63))
	return database.Collection(mongoShorten(mongoEscape(mongoOddCollection, table.Table), 171))
}

func mongoFields(table *abi.Table) []string {
	fields := make([]string, len(table.Columns))
	for i, c := range table.Columns {
		if fields[i] = mongoEscape(mongoOddField, c.Name); c.Name == "_id" && (len(table.Key) != 1 || table.Key[0] != i) {
			fields[i] = "%5Fid"
		}
	}
	return fields
}

func (s *mongoServer) Provide(context.Context, schema.Name) error { return nil }

func (s *mongoServer) Rows(ctx context.Context, table *abi.Table) (rows []Row, err error) {
	cursor, err := s.collection(schema.Name{Schema: table.Schema, Table: table.Name}).Find(ctx, bson.D{})
	if err != nil {
		return nil, err
	}
	defer cursor.Close(ctx)
	fields := mongoFields(table)
	for cursor.Next(ctx) {
		var document bson.M
		if err := cursor.Decode(&document); err != nil {
			return nil, err
		}
		row := Row{}
		for i, c := range table.Columns {
			if value, found := document[fields[i]]; value != nil {
				row[c.Name] = new(mongoText(c, value))
			} else if found {
				row[c.Name] = nil
			}
		}
		rows = append(rows, row)
	}
	return rows, cursor.Err()
}

func (s *mongoServer) Empty(ctx context.Context, table schema.Name) error {
	_, err := s.collection(table).DeleteMany(ctx, bson.D{})
	return err
}

func (s *mongoServer) Wipe(ctx context.Context) error {
	names, err := s.client.ListDatabaseNames(ctx, bson.M{"name": bson.M{"$nin": bson.A{"admin", "local", "config"}}})
	for _, name := range names {
		if err := s.client.Database(name).Drop(ctx); err != nil {
			return err
		}
	}
	return err
}

func (s *mongoServer) Load(ctx context.Context, table *abi.Table, next func() []Row) error {
	collection, fields := s.collection(schema.Name{Schema: table.Schema, Table: table.Name}), mongoFields(table)
	for rows := next(); rows != nil; rows = next() {
		models := make([]mongo.WriteModel, len(rows))
		for n, row := range rows {
			document := make(bson.D, len(fields))
			for i, c := range table.Columns {
				if document[i].Key = fields[i]; row[c.Name] != nil {
					document[i].Value = mongoValue(c, *row[c.Name])
				}
			}
			id := document[table.Key[0]].Value
			if len(table.Key) > 1 {
				var parts bson.D
				for _, i := range table.Key {
					parts = append(parts, document[i])
				}
				id = parts
			}
			models[n] = mongo.NewReplaceOneModel().SetFilter(bson.D{{Key: "_id", Value: id}}).SetReplacement(document).SetUpsert(true)
		}
		if _, err := collection.BulkWrite(ctx, models, options.BulkWrite().SetOrdered(false)); err != nil {
			return err
		}
	}
	return nil
}

func (s *mongoServer) Picky(ctx context.Context, table schema.Name) error {
	collection := s.collection(table)
	validator := bson.M{"note": bson.M{"$in": bson.A{nil, bson.Regex{Pattern: `^-?[0-9]+$`}}}}
	return collection.Database().CreateCollection(ctx, collection.Name(), options.CreateCollection().SetValidator(validator))
}
