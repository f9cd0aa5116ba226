package mongodb

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
)

// maxQuery is how many bytes of IDs one query asks for.
const maxQuery = 1 << 20

func (t *target) Get(ctx context.Context, table *sink.Table, ids []string) ([]sink.Row, error) {
	s, found := newShape(table), make(map[string]sink.Row, len(ids))
	for next := 0; next < len(ids); {
		wanted := bson.A{}
		for size := 0; size < maxQuery && next < len(ids); next++ {
			if filter := s.filter(ids[next]); filter != nil {
				wanted, size = append(wanted, filter.Lookup("_id")), size+len(filter)
			}
		}
		err := t.each(ctx, table, bson.M{"_id": bson.M{"$in": wanted}}, options.Find(), func(document bson.Raw) error {
			found[s.id(document.Lookup("_id"))] = s.row(document)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	rows := make([]sink.Row, len(ids))
	for i, id := range ids {
		rows[i] = found[id]
	}
	return rows, nil
}

func (t *target) Scan(ctx context.Context, table *sink.Table, visit func(id string) error) error {
	s, onlyIDs := newShape(table), options.Find().SetProjection(bson.M{"_id": 1}).SetBatchSize(10_000)
	return t.each(ctx, table, bson.M{}, onlyIDs, func(document bson.Raw) error { return visit(s.id(document.Lookup("_id"))) })
}

func (t *target) each(ctx context.Context, table *sink.Table, filter bson.M, o *options.FindOptionsBuilder, visit func(bson.Raw) error) error {
	cursor, err := t.collection(table).Find(ctx, filter, o)
	if err != nil {
		return t.explain(err, table.Target.Schema)
	}
	defer cursor.Close(ctx)
	for cursor.Next(ctx) {
		if err := visit(cursor.Current); err != nil {
			return err
		}
	}
	return cursor.Err()
}
