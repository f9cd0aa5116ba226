package server

import (
	"context"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/broker"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

const (
	// smallestDefault lets a gateway start on a disk that is nearly full.
	smallestDefault = 4 << 20
	diskPoll        = 10 * time.Second
)

// diskShare is the stream.max_bytes of each instance that sets none, so that all fit the disk.
type diskShare struct {
	// measure is nil with an external server, which refuses a limit that it has no room for.
	measure func() (broker.Disk, error)
	bytes   conf.Size
	// claims are those for which bytes was worked out.
	claims claims
	// held has, for each instance, the lowest limit that its stream fitted when bytes was worked out.
	held map[string]conf.Size
}

// claims is what the instances ask of the disk.
type claims struct {
	// defaults counts the instances that set no limit, and chosen is the sum of the others' limits.
	defaults int
	chosen   conf.Size
}

// update measures the disk, and reports whether the share has changed. It shrinks only when the claims change,
// since a disk that another program fills for a while should not cost the streams their messages.
func (d *diskShare) update(definitions map[string]definition) bool {
	if d.measure == nil {
		return false
	}
	disk, err := d.measure()
	if err != nil {
		return false
	}
	// What the streams hold is theirs to use again, so the share stays the same as they fill.
	room, now, held := conf.Size(disk.Free), claims{}, map[string]conf.Size{}
	for name, def := range definitions {
		changes, payloads := stream.Name(name), "OBJ_"+stream.RowsBucket(name)
		room += conf.Size(disk.Files[changes] + disk.Files[payloads])
		held[name] = stream.LimitToHold(conf.Size(disk.Messages[changes] + disk.Messages[payloads]))
		if def.Config == nil || def.Config.Stream.MaxBytesIsDefault {
			now.defaults++
		} else {
			now.chosen += def.Config.Stream.MaxBytes
		}
	}
	// Half is left for large transactions, Sluice's other files and other programs. Chosen limits may not fit at all.
	share := max(room-now.chosen, room/8) / 2 / conf.Size(max(now.defaults, 1))
	share = max(share&^(1<<20-1), smallestDefault)
	if now == d.claims && share < d.bytes+d.bytes/4 {
		return false
	}
	d.bytes, d.claims, d.held = share, now, held
	return true
}

// apply returns the configuration with a default limit that is no more than the share.
func (d *diskShare) apply(c *conf.Instance) *conf.Instance {
	if c == nil || d.bytes == 0 || !c.Stream.MaxBytesIsDefault {
		return c
	}
	fitted, share := *c, d.bytes
	if c.Stream.WhenFull == "drop" { // a lower limit would trim at once what consumers have yet to read
		share = max(share, d.held[c.Name])
	}
	fitted.Stream.MaxBytes = min(c.Stream.MaxBytes, share)
	return &fitted
}

// followDisk raises the default limits when the disk has gained room.
func (s *supervisor) followDisk(ctx context.Context) {
	for wait.For(ctx, diskPoll) {
		s.mu.Lock()
		if s.share.update(s.definitions) {
			s.configure()
		}
		s.mu.Unlock()
	}
}
