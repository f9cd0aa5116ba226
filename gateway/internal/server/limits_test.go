package server

import (
	"testing"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/instance"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/broker"
)

func TestDefaultLimitsShareTheDisk(t *testing.T) {
	const gib = 1 << 30
	define := func(limits conf.Stream) definition {
		if limits.MaxBytesIsDefault = limits.MaxBytes == 0; limits.MaxBytesIsDefault {
			limits.MaxBytes = 10 * gib
		}
		return definition{Offer: instance.Offer{Config: &conf.Instance{Name: "shop", Stream: limits}}}
	}
	plain, drop, chosen := define(conf.Stream{}), define(conf.Stream{WhenFull: "drop"}), define(conf.Stream{MaxBytes: 4 * gib})
	var disk broker.Disk
	measure := func() (broker.Disk, error) { return disk, nil }
	share := &diskShare{measure: measure}
	for _, step := range []struct {
		event        string
		restart      bool
		free, stored int64
		definitions  map[string]definition
		want         conf.Size
	}{
		{"a large disk", true, 100 * gib, 0, map[string]definition{"shop": plain}, 10 * gib},
		{"a small disk", true, 8 * gib, 0, map[string]definition{"shop": plain}, 4 * gib},
		{"a restart with a full stream", true, 4 * gib, 4 * gib, map[string]definition{"shop": plain}, 4 * gib},
		{"another program fills the disk", false, 0, 4 * gib, map[string]definition{"shop": plain}, 4 * gib},
		{"a second instance", false, 4 * gib, 4 * gib, map[string]definition{"shop": plain, "other": plain}, 2 * gib},
		{"one that sets a limit", false, 8 * gib, 2 * gib, map[string]definition{"shop": plain, "other": chosen}, 3 * gib},
		{"the disk gains room", false, 18 * gib, 2 * gib, map[string]definition{"shop": plain, "other": chosen}, 8 * gib},
		{"a limit that is set", true, gib, 0, map[string]definition{"shop": chosen}, 4 * gib},
		{"a start on a full disk", true, 0, 0, map[string]definition{"shop": plain}, smallestDefault},
		{"a stream that would drop what is unread", true, gib, 95 << 26, map[string]definition{"shop": drop}, 100<<26 + 100},
	} {
		if step.restart {
			share = &diskShare{measure: measure}
		}
		stored := map[string]int64{"SLUICE_shop": step.stored / 2, "OBJ_SLUICE_shop_rows": step.stored / 2}
		disk = broker.Disk{Free: step.free, Files: stored, Messages: stored}
		share.update(step.definitions)
		if got := share.apply(step.definitions["shop"].Config).Stream.MaxBytes; got != step.want {
			t.Errorf("%s: the limit is %d, not %d", step.event, got, step.want)
		}
	}
}
