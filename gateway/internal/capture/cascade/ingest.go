package cascade

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/batchrepr"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// sectionSize is that of the start of a key which names an index and one of its references.
	sectionSize = 6
	minFileKeys = 4096
)

// write is one of many that lie back to back, as in a batch. Head is the part of its key that mostly decides its order.
type write struct {
	head   uint64
	offset int
}

func (w write) read(all batchrepr.Reader) (kind pebble.InternalKeyKind, key, value []byte) {
	all = all[w.offset:]
	kind, key, value, _, _ = all.Next() // it has been read before
	return kind, key, value
}

// ingest sorts writes, and hands them to Pebble as whole files.
func (s *store) ingest(all batchrepr.Reader) error {
	sections, err := sortWrites(all)
	// A section with growing keys gets a file of its own, which overlaps no other, and so is never rewritten.
	var files []string
	for first, i, keys := 0, 0, 0; i < len(sections) && err == nil; i++ {
		if keys += len(sections[i]); keys >= minFileKeys || i == len(sections)-1 {
			files = append(files, filepath.Join(s.dir, fmt.Sprint("ingest-", len(files))))
			err = s.writeFile(files[len(files)-1], all, sections[first:i+1])
			first, keys = i+1, 0
		}
	}
	if err != nil {
		return err
	}
	// The files will outlast a power cut, so the commits that they came from must too.
	if err := s.disk.syncing(func() error { return s.db.LogData(nil, pebble.Sync) }); err != nil {
		return err
	}
	return s.db.Ingest(context.Background(), files)
}

// sortWrites returns the sections in order, each sorted by key, with the newest write to a key first.
func sortWrites(all batchrepr.Reader) (sections [][]write, err error) {
	byName := map[uint64]*[]write{}
	for rest := all; len(rest) > 0; {
		offset := len(all) - len(rest)
		_, key, _, _, err := rest.Next()
		if err != nil {
			return nil, err
		}
		name := pebble.DefaultComparer.AbbreviatedKey(key[:sectionSize])
		section := byName[name]
		if section == nil {
			section = new([]write)
			byName[name] = section
		}
		*section = append(*section, write{pebble.DefaultComparer.AbbreviatedKey(key[sectionSize:]), offset})
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		slices.SortFunc(*byName[name], func(a, b write) int {
			if a.head != b.head {
				return cmp.Compare(a.head, b.head)
			}
			_, x, _ := a.read(all)
			_, y, _ := b.read(all)
			return cmp.Or(bytes.Compare(x, y), cmp.Compare(b.offset, a.offset))
		})
		sections = append(sections, *byName[name])
	}
	return sections, nil
}

func (s *store) writeFile(path string, all batchrepr.Reader, sections [][]write) error {
	file, err := s.disk.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	table := sstable.NewWriter(objstorageprovider.NewFileWritable(file), s.options.MakeWriterOptions(0, s.db.TableFormat()))
	var last []byte
	for _, writes := range sections {
		for i := 0; i < len(writes) && err == nil; i++ {
			switch kind, key, value := writes[i].read(all); {
			case bytes.Equal(key, last):
			case kind == pebble.InternalKeyKindDelete:
				last, err = key, table.Delete(key)
			default:
				last, err = key, table.Set(key, value)
			}
		}
	}
	return errors.Join(err, table.Close())
}
