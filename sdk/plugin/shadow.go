package plugin

import (
	"slices"
	"strings"
)

// Aliases lists a table's names, such as its Name and its Origin, and those of the tables that it may be a shadow copy of.
func Aliases(names ...Name) (aliases []string) {
	for _, name := range slices.Compact(names) {
		aliases = append(aliases, name.String())
		for _, original := range name.Originals() {
			aliases = append(aliases, original.String())
		}
	}
	return aliases
}

// Originals returns the tables that n may be a shadow copy of. gh-ost copies t to _t_gho, and retires
// it as _t_del or _t_20261225100000_del. pt-online-schema-change uses _t_new and _t_old, with more
// underscores in front if those are taken.
func (n Name) Originals() (originals []Name) {
	stem, ending := cutLast(n.Table)
	switch strings.ToLower(ending) {
	case "del":
		const timestampSize = len("20261225100000")
		if rest, stamp := cutLast(stem); len(stamp) == timestampSize && strings.Trim(stamp, "0123456789") == "" && len(rest) > 1 {
			stem = rest
		}
	case "gho", "new", "old":
	default:
		return nil
	}
	for len(stem) > 1 && stem[0] == '_' {
		stem = stem[1:]
		originals = append(originals, Name{n.Schema, stem})
	}
	return originals
}

func cutLast(name string) (stem, ending string) {
	at := strings.LastIndexByte(name, '_')
	return name[:max(at, 0)], name[at+1:]
}
