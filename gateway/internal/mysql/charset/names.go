package charset

import (
	"strings"
	"sync"

	tidb "github.com/pingcap/tidb/pkg/parser/charset"
)

// CollationNames names MySQL's collations by their ids, for a reader that has no server to ask. Callers must not change it.
var CollationNames = sync.OnceValue(func() map[uint16]string {
	names := map[uint16]string{}
	for id, set := range Collations() {
		if c, err := tidb.GetCollationByID(int(id)); err == nil {
			if name := strings.Replace(c.Name, "utf8_", "utf8mb3_", 1); strings.HasPrefix(name, set) {
				names[id] = name
			}
		}
	}
	return names
})
