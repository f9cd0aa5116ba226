package mongodb

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
)

const (
	firstLease, longestLease = 3 * time.Second, time.Minute
	// tooLate is quoted by the error of a write whose lease has ended.
	tooLate = "sluice: the write came too late"
)

var errLost = errors.New("another gateway has claimed the target, or the sink's marker there has changed")

// record is a sink's document in the marker collection.
type record struct {
	// Session is that of the connection which has the claim.
	Claim   int64    `bson:"claim"`
	Session bson.Raw `bson:"session"`
	// On a standalone server, Writer is the session that wrote last. Its write may begin before Until.
	Writer bson.Raw      `bson:"writer"`
	Until  bson.DateTime `bson:"until"`

	Version  int64  `bson:"version"`
	Position string `bson:"position"`
}

func (t *target) record(ctx context.Context) (r record, err error) {
	err = t.markers.FindOne(ctx, bson.M{"_id": t.Owner}).Decode(&r)
	if errors.Is(err, mongo.ErrNoDocuments) {
		return r, nil
	}
	return r, t.explain(err, t.markerDatabase())
}

func (t *target) Claim(ctx context.Context, version uint64) error {
	former, err := t.record(ctx)
	if err != nil {
		return err
	}
	if t.replicated && former.Session != nil && former.Claim <= int64(version) {
		// Its open transaction would hold up the update. Where this command is not allowed, the server ends that within a minute.
		_ = t.kill(ctx, former.Session)
	}
	var claimed record
	err = t.markers.FindOneAndUpdate(ctx,
		bson.M{"_id": t.Owner, "claim": bson.M{"$lte": int64(version)}},
		bson.M{"$set": bson.M{"claim": int64(version), "session": t.session.ID()}, "$setOnInsert": bson.M{"version": int64(0), "position": ""}},
		options.FindOneAndUpdate().SetUpsert(true).SetReturnDocument(options.After)).Decode(&claimed)
	if hasCode(err, codeDuplicate) {
		return errLost
	}
	if err == nil && claimed.Writer != nil {
		err = t.outlast(ctx, claimed)
	}
	return t.explain(err, t.markerDatabase())
}

func (t *target) kill(ctx context.Context, session bson.Raw) error {
	return t.admin(ctx, bson.M{"killSessions": bson.A{session}}).Err()
}

// outlast waits until a former leader's write can no longer begin, and is not running.
func (t *target) outlast(ctx context.Context, former record) error {
	for {
		var hello struct {
			Now bson.DateTime `bson:"localTime"`
		}
		if err := t.admin(ctx, bson.M{"hello": 1}).Decode(&hello); err != nil {
			return err
		}
		if err := t.kill(ctx, former.Writer); err != nil {
			return err
		}
		// A write stops some time after it was killed.
		running, err := t.client.Database("admin").Aggregate(ctx, bson.A{
			bson.M{"$currentOp": bson.M{}}, bson.M{"$match": bson.M{"lsid.id": former.Writer.Lookup("id")}}, bson.M{"$count": "count"},
		})
		if err != nil {
			return err
		}
		busy := running.Next(ctx)
		if err := errors.Join(running.Err(), running.Close(ctx)); err != nil || !busy && hello.Now >= former.Until {
			return err
		}
		if !wait.For(ctx, 100*time.Millisecond) {
			return ctx.Err()
		}
	}
}

// touch updates the record if this connection has the claim.
func (t *target) touch(ctx context.Context, markers *mongo.Collection, update any) (r record, err error) {
	mine := bson.M{"_id": t.Owner, "session": t.session.ID()}
	err = markers.FindOneAndUpdate(ctx, mine, update, options.FindOneAndUpdate().SetReturnDocument(options.After)).Decode(&r)
	if errors.Is(err, mongo.ErrNoDocuments) {
		return r, errLost
	}
	return r, t.explain(err, t.markerDatabase())
}

// counted is an update that always changes the record. One that changes nothing would not lock it.
var counted = bson.M{"$inc": bson.M{"writes": int64(1)}}

// fenced runs one bulk write so that none of it takes effect after another connection's Claim has returned.
func (t *target) fenced(ctx context.Context, collection *mongo.Collection, models []mongo.WriteModel) error {
	if ctx = mongo.NewSessionContext(ctx, t.session); t.replicated {
		return t.inTransaction(ctx, collection, models)
	}
	return t.underLease(ctx, collection, models)
}

func (t *target) inTransaction(ctx context.Context, collection *mongo.Collection, models []mongo.WriteModel) error {
	if err := t.session.StartTransaction(); err != nil {
		return err
	}
	_, err := t.touch(ctx, t.markers, counted)
	if err == nil {
		_, err = collection.BulkWrite(ctx, models)
	}
	if err != nil {
		_ = t.session.AbortTransaction(ctx)
		return err
	}
	return t.session.CommitTransaction(ctx)
}

// underLease notes a deadline beside the claim, and has the server refuse the write after it. Only the server's clock counts.
func (t *target) underLease(ctx context.Context, collection *mongo.Collection, models []mongo.WriteModel) error {
	// A crash that loses the lease also ends the write, so the lease need not wait for the journal.
	unjournaled := t.markers.Clone(options.Collection().SetWriteConcern(writeconcern.W1()))
	until := bson.M{"$add": bson.A{"$$NOW", t.lease.Milliseconds()}}
	lease, err := t.touch(ctx, unjournaled, bson.A{bson.M{"$set": bson.M{"writer": "$session", "until": until}}})
	if err != nil {
		return err
	}
	// The server works out variables before it writes, and fails on a text that is not a number.
	check := bson.M{"$toInt": bson.M{"$cond": bson.A{bson.M{"$lt": bson.A{"$$NOW", lease.Until}}, 0, tooLate}}}
	_, err = collection.BulkWrite(ctx, models, options.BulkWrite().SetLet(bson.M{"inTime": check}))
	if hasCode(err, codeNotNumber) && strings.Contains(err.Error(), tooLate) {
		err = fmt.Errorf("a write took more than %v to reach MongoDB", t.lease)
		t.lease = min(2*t.lease, longestLease)
	}
	return err
}

func (t *target) Marker(ctx context.Context) (sink.Marker, error) {
	r, err := t.record(ctx)
	marker := sink.Marker{Version: uint64(r.Version), Position: r.Position}
	if err == nil && t.marker == nil {
		t.marker = &marker
	}
	return marker, err
}

func (t *target) Commit(ctx context.Context, m sink.Marker) error {
	expected := bson.M{"_id": t.Owner, "session": t.session.ID()}
	if t.marker != nil {
		expected["version"], expected["position"] = int64(t.marker.Version), t.marker.Position
	}
	result, err := t.markers.UpdateOne(ctx, expected, bson.M{
		"$set": bson.M{"version": int64(m.Version), "position": m.Position},
		// No write is under way, so the next leader need not wait.
		"$unset": bson.M{"writer": "", "until": ""},
	})
	if err != nil {
		return t.explain(err, t.markerDatabase())
	}
	if result.MatchedCount == 0 {
		return errLost
	}
	t.marker = &m
	return nil
}
