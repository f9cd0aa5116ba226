package spill

import (
	"os"
	"strconv"
	"testing"
)

func TestGroupsAreSmallAndKeepKeysTogetherInOrder(t *testing.T) {
	const keys, rounds, groupBytes = 3000, 3, 1000
	dir := t.TempDir()
	g := NewGroups(dir)
	g.groupBytes = groupBytes
	for round := range rounds {
		for key := range keys {
			g.Add(strconv.Itoa(key), []byte(strconv.Itoa(round)))
		}
	}
	for round := range keys { // no split can make this key's group small
		g.Add("hot", []byte(strconv.Itoa(round)))
	}
	found := 0
	err := g.Each(t.Context(), func(records Group) error {
		counts := map[string]int{}
		err := records(func(key string, value []byte) {
			if string(value) != strconv.Itoa(counts[key]) {
				t.Errorf("record %d of key %s is %s", counts[key], key, value)
			}
			counts[key]++
		})
		if found += len(counts); len(counts)*rounds*headerBytes > groupBytes {
			t.Errorf("a group has %d keys", len(counts))
		}
		return err
	})
	g.Close()
	if left, _ := os.ReadDir(dir); err != nil || found != keys+1 || len(left) > 0 {
		t.Errorf("found %d keys, left %d files: %v", found, len(left), err)
	}
}
