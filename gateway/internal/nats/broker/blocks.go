package broker

import (
	"context"
	"reflect"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
)

// The server keeps a full 8 MB block in memory for ten seconds if anyone read it while it was being
// written. Catching up beside a live consumer, that is gigabytes. No option shortens the time, so this
// file reaches into the server and tells it that the blocks which nobody is reading have gone stale.
// It depends on the server's field names, which its tests hold to the version in go.mod.

const (
	quietSweep, busySweep = 100 * time.Millisecond, 25 * time.Millisecond
	// Below this rate of allocation, in bytes a second, ten seconds of blocks are few enough to keep.
	busyRate = 8 << 20
	// unread stands in a block's time of last reading from one sweep until someone reads it.
	unread = 1
)

// releaseBlocks frees the memory of idle blocks while the process is busy, until ctx ends.
func releaseBlocks(ctx context.Context, s *server.Server) {
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var before uint64
	var busyUntil time.Time
	for pause := quietSweep; wait.For(ctx, pause); {
		metrics.Read(allocated)
		now := allocated[0].Value.Uint64()
		if float64(now-before) > busyRate*pause.Seconds() {
			busyUntil = time.Now().Add(time.Second)
		}
		before, pause = now, quietSweep
		if time.Now().Before(busyUntil) {
			pause = busySweep
			sweepBlocks(s)
		}
	}
}

// sweepBlocks expires each full block that has not been read since the sweep before.
func sweepBlocks(s *server.Server) {
	for _, block := range fullBlocks(s) {
		sweep(block)
	}
}

func fullBlocks(s *server.Server) (full []reflect.Value) {
	js := field(reflect.ValueOf(s), "js").Addr().MethodByName("Load").Call(nil)[0]
	if js.IsNil() {
		return nil
	}
	for _, account := range members(js, "accounts") {
		for _, stream := range members(account, "streams") {
			lock, held := mutex(stream).RLocker(), field(stream, "store")
			lock.Lock()
			store := held.Elem()
			lock.Unlock()
			if store.IsValid() && store.Elem().FieldByName("blks").IsValid() {
				blocks := members(store, "blks")
				full = append(full, blocks[:max(0, len(blocks)-1)]...)
			}
		}
	}
	return full
}

// recentBlocks bounds a sweep. Older blocks are in memory only for readers, and the collector may take those.
const recentBlocks = 64

func sweep(block reflect.Value) {
	// A block is locked for as long as the disk takes to sync it, and newer ones would pile up meanwhile.
	lock := mutex(block)
	if !lock.TryLock() {
		return
	}
	defer lock.Unlock()
	read, expiry := field(block, "llts"), field(block, "ctmr").Interface().(*time.Timer)
	if read.Int() > unread {
		read.SetInt(unread)
	} else if read.Int() == unread && expiry != nil {
		read.SetInt(0)
		field(block, "lwts").SetInt(0)
		expiry.Reset(0)
	}
}

// members copies, under its owner's lock, the values of a map or the most recent of a slice.
func members(owner reflect.Value, name string) (values []reflect.Value) {
	lock := mutex(owner).RLocker()
	lock.Lock()
	defer lock.Unlock()
	all := field(owner, name)
	if all.Kind() == reflect.Slice {
		all = all.Slice(max(0, all.Len()-recentBlocks), all.Len())
	}
	for _, value := range all.Seq2() {
		values = append(values, value.Elem().Addr())
	}
	return values
}

func mutex(owner reflect.Value) *sync.RWMutex {
	return field(owner, "mu").Addr().Interface().(*sync.RWMutex)
}

// field gives a field of the struct that owner points to, exported or not.
func field(owner reflect.Value, name string) reflect.Value {
	f := owner.Elem().FieldByName(name)
	return reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Elem()
}
