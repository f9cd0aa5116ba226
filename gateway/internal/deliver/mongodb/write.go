package mongodb

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
)

const (
	maxDocument = 16 << 20
	// maxWrites keeps a transaction far from the minute that the server allows it.
	maxWrites = 5000
)

// refusalCodes are the errors that one document causes: a value or key that an index cannot take,
// too many values for an index, a validator's rejection, and a document that is too deep or too large.
var refusalCodes = []int{2, 15, 171, 201, 16755, 16766, 13026, 13027, 13068, 17261, 17262, 17419, 17420, 10334, codeNotValid, codeDuplicate}

// write is a change as the driver takes it, with its place among those given to Write.
type write struct {
	index int
	model mongo.WriteModel
}

func (t *target) Write(ctx context.Context, _ uint64, changes []sink.Change) (refusals []sink.Refusal, err error) {
	tables, places := sink.ByTable(changes)
	for _, table := range tables {
		s := newShape(table)
		writes, tooLarge := s.writes(changes, places[table])
		refused, err := t.store(ctx, s, writes)
		if err != nil {
			return nil, t.explain(err, table.Target.Schema)
		}
		refusals = append(append(refusals, tooLarge...), refused...)
	}
	return refusals, nil
}

// writes puts the deletes first. The driver then needs only two commands, and the values of unique indexes are free again.
func (s *shape) writes(changes []sink.Change, places []int) (writes []write, tooLarge []sink.Refusal) {
	puts, upsert := make([]write, 0, len(places)), true
	var room []byte
	for _, i := range places {
		row := changes[i].Row
		if row == nil {
			if filter := s.filter(changes[i].ID); filter != nil {
				writes = append(writes, write{i, &mongo.DeleteOneModel{Filter: filter}})
			}
			continue
		}
		var size int
		if room, size = s.appendDocuments(room[:0], row); len(room) > maxDocument {
			reason := fmt.Errorf("the document has %d bytes, and MongoDB takes 16 MiB; leave out a column with columns in the table's mapping", len(room))
			tooLarge = append(tooLarge, sink.Refusal{Index: i, Column: s.largest(row), Reason: reason})
			continue
		}
		both := bson.Raw(slices.Clone(room))
		puts = append(puts, write{i, &mongo.ReplaceOneModel{Filter: both[:size], Replacement: both[size:], Upsert: &upsert}})
	}
	return append(writes, puts...), tooLarge
}

func (s *shape) largest(row sink.Row) string {
	largest := 0
	for i := range row {
		if len(row[i].Text) > len(row[largest].Text) {
			largest = i
		}
	}
	return s.Columns[largest].Name
}

// store tries duplicates again while that helps, since a later row may have given up the value of a unique index.
func (t *target) store(ctx context.Context, s *shape, writes []write) (refusals []sink.Refusal, err error) {
	for len(writes) > 0 {
		failures, err := t.send(ctx, t.collection(s.Table), writes)
		if err != nil {
			return nil, err
		}
		progress := len(failures) < len(writes)
		writes = nil
		for _, f := range failures {
			if f.cause.Code == codeDuplicate && progress {
				writes = append(writes, f.write)
			} else {
				refusals = append(refusals, sink.Refusal{Index: f.index, Column: s.blame(f.cause), Reason: refusalReason(f.cause)})
			}
		}
	}
	return refusals, nil
}

type failure struct {
	write
	cause mongo.WriteError
}

// send stores all writes that the server takes. It stops at a refusal, which also undoes the transaction,
// so the rest are sent again. They go in small groups at first, as more refusals are likely.
func (t *target) send(ctx context.Context, collection *mongo.Collection, writes []write) (failures []failure, err error) {
	for size := maxWrites; len(writes) > 0; {
		models := make([]mongo.WriteModel, min(size, len(writes)))
		for i := range models {
			models[i] = writes[i].model
		}
		err := t.fenced(ctx, collection, models)
		if err == nil {
			writes, size = writes[len(models):], min(2*size, maxWrites)
			continue
		}
		bulk, _ := errors.AsType[mongo.BulkWriteException](err)
		if len(bulk.WriteErrors) == 0 || bulk.WriteConcernError != nil || !slices.Contains(refusalCodes, bulk.WriteErrors[0].Code) {
			return nil, err
		}
		// The driver has made the index count from the first model.
		at := bulk.WriteErrors[0].Index
		failures = append(failures, failure{writes[at], bulk.WriteErrors[0].WriteError})
		copy(writes[1:], writes[:at])
		writes, size = writes[1:], max(at, 16)
	}
	return failures, nil
}

// refusalReason leaves out the details of a validator's rejection, which quote values.
func refusalReason(e mongo.WriteError) error {
	if e.Code == codeNotValid {
		return errors.New("the collection's validator rejects the document")
	}
	return fmt.Errorf("%.300s", e.Message)
}

// blame returns the column that a unique index or a validator names first, if any.
func (s *shape) blame(e mongo.WriteError) string {
	var field string
	for _, path := range [][]string{
		{"keyPattern"},
		{"errInfo", "details", "specifiedAs"},
		{"errInfo", "details", "schemaRulesNotSatisfied", "0", "propertiesNotSatisfied", "0", "propertyName"},
	} {
		value := e.Raw.Lookup(path...)
		if name, ok := value.StringValueOK(); ok {
			field = name
		} else if fields, ok := value.DocumentOK(); ok {
			if first, err := fields.IndexErr(0); err == nil {
				field = first.Key()
			}
		}
	}
	if i := slices.Index(s.fields, field); i >= 0 {
		return s.Columns[i].Name
	}
	return ""
}
