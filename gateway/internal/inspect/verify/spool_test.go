package verify

import (
	"os"
	"strconv"
	"testing"
)

func TestSpoolKeepsGroupsSmallAndKeysTogetherInOrder(t *testing.T) {
	const keys, rounds, groupBytes = 3000, 3, 2000
	dir := t.TempDir()
	s, err := newSpool(dir)
	if err != nil {
		t.Fatal(err)
	}
	s.groupBytes = groupBytes
	for round := range uint64(rounds) {
		for key := range keys {
			s.add(record{kind: written, document: round, key: strconv.Itoa(key), values: []uint64{round}})
		}
	}
	for round := range uint64(keys) { // no split can make this key's group small
		s.add(record{kind: written, document: round, key: "hot", values: []uint64{round}})
	}
	found := 0
	err = s.eachGroup(t.Context(), func(records group) error {
		counts := map[string]uint64{}
		err := records(func(r *record) {
			if r.document != counts[r.key] || r.values[0] != r.document {
				t.Errorf("record %d of key %s is %+v", counts[r.key], r.key, r)
			}
			counts[r.key]++
		})
		if found += len(counts); len(counts)*rounds*headerBytes > groupBytes {
			t.Errorf("a group has %d keys", len(counts))
		}
		return err
	})
	s.close()
	if left, _ := os.ReadDir(dir); err != nil || found != keys+1 || len(left) > 0 {
		t.Errorf("found %d keys, left %d files: %v", found, len(left), err)
	}
}
