package stream

// A stream's sequences have no gaps but those that its checkpoints account for. A gap that opens while the writer
// is connected is an operator's doing, and is accepted. Any other is repaired or halts the sources.

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"

	"github.com/nats-io/nats.go/jetstream"
)

// maxListedHoles bounds the list of missing sequences that NATS is asked for.
const maxListedHoles = 1 << 20

// knownGaps accounts for the messages that were removed on purpose, or whose loss has been dealt with.
type knownGaps struct {
	// Count messages are missing. Each is before the sequence Before, or in one of the Repaired ranges, which come after that.
	Count    uint64          `json:"count,omitempty"`
	Before   uint64          `json:"before,omitempty"`
	Repaired []sequenceRange `json:"mended,omitempty"`
	// Removing, if set, begins the part of the last range that is still to be removed.
	Removing uint64 `json:"removing,omitempty"`
	// LostBytes is how much NATS then said that it had lost. It says so until it restarts.
	LostBytes uint64 `json:"lost_bytes,omitempty"`
}

// sequenceRange runs from a sequence up to another.
type sequenceRange struct {
	From uint64 `json:"from"`
	End  uint64 `json:"end"`
}

// next returns the first sequence from one on that is not accounted for.
func (k knownGaps) next(sequence uint64) uint64 {
	sequence = max(sequence, k.Before)
	for _, r := range k.Repaired {
		if r.From <= sequence && sequence < r.End {
			sequence = r.End
		}
	}
	return sequence
}

// acceptAllBefore gives up telling where the gaps before a sequence are, which is past them all.
func (k *knownGaps) acceptAllBefore(sequence uint64) { k.Before, k.Repaired = sequence, nil }

// addRepaired accounts for a range that ends the stream.
func (k *knownGaps) addRepaired(added sequenceRange) {
	const maxRanges = 16
	var kept []sequenceRange
	for _, r := range k.Repaired {
		if r.From < added.From {
			kept = append(kept, r)
		} else {
			k.Count -= min(k.Count, r.End-r.From)
		}
	}
	if len(kept) == maxRanges {
		k.Before, kept = kept[0].End, kept[1:]
	}
	k.Repaired, k.Count, k.Removing = append(kept, added), k.Count+added.End-added.From, added.From
}

// gap is the first run of missing messages that is not accounted for. Where that cannot be told, it is a range that holds it.
type gap struct {
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
	// Damaged is set if it is known that nobody removed them.
	Damaged bool `json:"damaged,omitempty"`
	// Missing counts all that are missing from the stream, if they were counted.
	Missing uint64 `json:"missing,omitempty"`
}

// checkGaps looks for a gap when the stream is opened, and deals with it.
func (w *Writer) checkGaps(ctx context.Context, checkpoint record) error {
	if err := w.finishRemoval(ctx); err != nil {
		return err
	}
	info, err := w.log.info(ctx)
	if err != nil {
		return err
	}
	if holes := uint64(info.State.NumDeleted); checkpoint.Format == 1 && holes > 0 { // which accounted for none
		if _, lost, err := w.log.listHoles(ctx, info); err != nil {
			return err
		} else if lost == 0 {
			w.gaps = knownGaps{Count: holes, Before: checkpoint.sequence}
		}
	}
	found, err := w.findGap(ctx, info, checkpoint.Found)
	if err != nil {
		return err
	}
	if checkpoint.Format == 1 && info.State.FirstSeq > 1 {
		if err := w.markTrimmed(ctx); err != nil {
			return err
		}
	}
	if found == nil {
		return w.acceptGaps(ctx, 0)
	}
	return w.handleGap(ctx, *found, checkpoint)
}

// findGap returns the earliest gap that can be found quickly, or nil.
func (w *Writer) findGap(ctx context.Context, info *jetstream.StreamInfo, found *gap) (*gap, error) {
	consider := func(other *gap) {
		if other != nil && (found == nil || other.First < found.First) {
			found = other
		}
	}
	limited := info.Config.MaxAge > 0 || info.Config.MaxMsgs > 0 // an operator has told NATS to remove messages
	if first := w.head.First; first > 0 && info.State.FirstSeq > first && !limited {
		consider(&gap{First: first, Last: info.State.FirstSeq - 1})
	}
	if !w.replicated { // see fold
		scanned, err := w.scanEnd(ctx, info)
		if err != nil {
			w.options.Log.Debug("the stream's end was not checked, and will be later", "reason", err)
		}
		consider(scanned)
	}
	if uint64(info.State.NumDeleted) <= w.gaps.Count {
		return found, nil
	}
	holes, _, err := w.log.listHoles(ctx, info)
	at := slices.IndexFunc(holes, func(sequence uint64) bool { return w.gaps.next(sequence) == sequence })
	if at < 0 {
		return cmp.Or(found, &gap{First: info.State.FirstSeq, Last: w.fence - 1}), err
	}
	holes = holes[at:]
	run := sort.Search(len(holes), func(i int) bool { return holes[i] != holes[0]+uint64(i) })
	consider(&gap{First: holes[0], Last: holes[run-1]})
	return found, nil
}

// listHoles returns the sequences that NATS knows to be missing, unless they are too many, and the bytes that it says it has lost.
func (l log) listHoles(ctx context.Context, info *jetstream.StreamInfo) (holes []uint64, lostBytes uint64, err error) {
	if info.State.NumDeleted == 0 || info.State.NumDeleted > maxListedHoles {
		return nil, 0, nil
	}
	s, err := l.js.Stream(ctx, info.Config.Name)
	if err == nil {
		info, err = s.Info(ctx, jetstream.WithDeletedDetails(true))
	}
	if err != nil {
		return nil, 0, fmt.Errorf("list the missing messages: %w", err)
	}
	if info.State.Lost != nil {
		lostBytes = info.State.Lost.Bytes
	}
	return info.State.Deleted, lostBytes, nil
}

// acceptGaps accounts for all that is missing now, which is at least so many messages.
func (w *Writer) acceptGaps(ctx context.Context, missing uint64) error {
	info, err := w.log.info(ctx)
	if err != nil {
		return err
	}
	w.holes = uint64(info.State.NumDeleted)
	w.gaps.Count, w.head.First = max(w.gaps.Count, missing, w.holes), max(w.head.First, info.State.FirstSeq)
	return nil
}
