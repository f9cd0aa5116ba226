package status

import "github.com/sluice-cdc/sluice/gateway/internal/capture/cascade"

// KeyStates are those of a foreign key. The first are those that an operator most needs to see.
var KeyStates = []string{cascade.Failed, cascade.Reading, cascade.Waiting, cascade.Followed, cascade.Logged}

// CountKeys returns how many of the foreign keys are in a state.
func CountKeys(keys []cascade.Key, state string) (count uint64) {
	for _, key := range keys {
		if key.State == state {
			count++
		}
	}
	return count
}
