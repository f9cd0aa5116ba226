package redis

import (
	"strconv"
	"strings"
	"sync"
)

const slotCount = 16384

// slotOf returns a key's slot in a Cluster. The client keeps its own function for this to itself.
func slotOf(key string) int {
	if _, rest, found := strings.Cut(key, "{"); found {
		if tag, _, found := strings.Cut(rest, "}"); found && tag != "" {
			key = tag
		}
	}
	// This is CRC-16/XMODEM, a byte at a time.
	var crc uint16
	for i := range len(key) {
		x := crc>>8 ^ uint16(key[i])
		x ^= x >> 4
		crc = crc<<8 ^ x<<12 ^ x<<5 ^ x
	}
	return int(crc % slotCount)
}

// slotTags holds for each slot the lowest number whose digits hash to it.
var slotTags = sync.OnceValue(func() []string {
	tags := make([]string, slotCount)
	for n, left := 0, slotCount; left > 0; n++ {
		if tag := strconv.Itoa(n); tags[slotOf(tag)] == "" {
			tags[slotOf(tag)] = tag
			left--
		}
	}
	return tags
})
