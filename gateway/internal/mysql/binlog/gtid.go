package binlog

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// GTIDSet is a set of MySQL GTIDs, or MariaDB's newest GTID in each domain. The zero value is empty.
// It works on GTIDs as text, so that adding the next one allocates nothing.
type GTIDSet struct {
	ranges  map[string]mysql.IntervalSlice // by "uuid" or "uuid:tag"
	domains map[string]string
}

// ParseGTIDSet reads either server's notation.
func ParseGTIDSet(text string) (GTIDSet, error) {
	var s GTIDSet
	text = strings.Join(strings.Fields(text), "")
	if text == "" {
		return s, nil
	}
	if !strings.Contains(text, ":") {
		for gtid := range strings.SplitSeq(text, ",") {
			if _, err := mysql.ParseMariadbGTID(gtid); err != nil || gtid == "" {
				return s, fmt.Errorf("%q is not a GTID set such as UUID:1-23 or 0-1-23", text)
			}
			s.Add(gtid)
		}
		return s, nil
	}
	parsed, err := mysql.ParseMysqlGTIDSet(text)
	if err != nil {
		return s, fmt.Errorf("%q is not a GTID set such as UUID:1-23: %w", text, err)
	}
	return fromLibrary(parsed.(*mysql.MysqlGTIDSet)), nil
}

func fromLibrary(set *mysql.MysqlGTIDSet) GTIDSet {
	s := GTIDSet{ranges: map[string]mysql.IntervalSlice{}}
	for id, tags := range *set {
		for tag, ranges := range tags {
			s.ranges[strings.TrimSuffix(id.String()+":"+tag.String(), ":")] = ranges
		}
	}
	return s
}

// split cuts a GTID into the name of its series and its number there.
func split(gtid string) (series string, number int64, mariaDB bool) {
	cut := strings.LastIndexByte(gtid, ':')
	if cut >= 0 {
		series = gtid[:cut]
	} else {
		series, _, mariaDB = strings.Cut(gtid, "-")
		cut = strings.LastIndexByte(gtid, '-')
	}
	// MariaDB's numbers are unsigned, so those are compared as such.
	unsigned, _ := strconv.ParseUint(gtid[cut+1:], 10, 64)
	return series, int64(unsigned), mariaDB
}

// Add adds one GTID. An empty one is ignored.
func (s *GTIDSet) Add(gtid string) {
	if gtid == "" {
		return
	}
	series, number, mariaDB := split(gtid)
	if mariaDB {
		s.setDomain(series, gtid)
		return
	}
	ranges := s.ranges[series]
	if last := len(ranges) - 1; last >= 0 && ranges[last].Stop == number {
		ranges[last].Stop++
		return
	}
	s.addRanges(series, mysql.Interval{Start: number, Stop: number + 1})
}

func (s *GTIDSet) setDomain(domain, gtid string) {
	if s.domains == nil {
		s.domains = map[string]string{}
	}
	s.domains[domain] = gtid
}

func (s *GTIDSet) addRanges(series string, ranges ...mysql.Interval) {
	if s.ranges == nil {
		s.ranges = map[string]mysql.IntervalSlice{}
	}
	s.ranges[series] = append(s.ranges[series], ranges...).Normalize()
}

// Merge adds all of other.
func (s *GTIDSet) Merge(other GTIDSet) {
	for series, ranges := range other.ranges {
		s.addRanges(series, ranges...)
	}
	for domain, gtid := range other.domains {
		if !s.Has(gtid) {
			s.setDomain(domain, gtid)
		}
	}
}

// Has reports whether the set holds gtid.
func (s GTIDSet) Has(gtid string) bool {
	if gtid == "" {
		return false
	}
	series, number, mariaDB := split(gtid)
	if mariaDB {
		newest, ok := s.domains[series]
		_, reached, _ := split(newest)
		return ok && uint64(number) <= uint64(reached)
	}
	return slices.ContainsFunc(s.ranges[series], func(r mysql.Interval) bool {
		return r.Start <= number && number < r.Stop
	})
}

// Without returns what s holds and other lacks.
func (s GTIDSet) Without(other GTIDSet) GTIDSet {
	var rest GTIDSet
	for domain, gtid := range s.domains {
		if !other.Has(gtid) {
			rest.setDomain(domain, gtid)
		}
	}
	for series, ranges := range s.ranges {
		for _, r := range ranges {
			for _, taken := range other.ranges[series] {
				if taken.Stop <= r.Start || taken.Start >= r.Stop {
					continue
				}
				if taken.Start > r.Start {
					rest.addRanges(series, mysql.Interval{Start: r.Start, Stop: taken.Start})
				}
				r.Start = taken.Stop
			}
			if r.Start < r.Stop {
				rest.addRanges(series, r)
			}
		}
	}
	return rest
}

// IsZero reports whether the set is empty.
func (s GTIDSet) IsZero() bool { return len(s.ranges)+len(s.domains) == 0 }

// Clone returns a set that shares no memory with s.
func (s GTIDSet) Clone() GTIDSet {
	var clone GTIDSet
	clone.Merge(s)
	return clone
}

func (s GTIDSet) String() string {
	parts := slices.Sorted(maps.Values(s.domains))
	for _, series := range slices.Sorted(maps.Keys(s.ranges)) {
		part := []string{series}
		for _, r := range s.ranges[series] {
			part = append(part, r.String())
		}
		parts = append(parts, strings.Join(part, ":"))
	}
	return strings.Join(parts, ",")
}

// MarshalText writes the server's notation.
func (s GTIDSet) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads the server's notation.
func (s *GTIDSet) UnmarshalText(text []byte) (err error) {
	*s, err = ParseGTIDSet(string(text))
	return err
}

// Encode returns a MySQL set as COM_BINLOG_DUMP_GTID takes it.
func (s GTIDSet) Encode() ([]byte, error) {
	set, err := mysql.ParseMysqlGTIDSet(s.String())
	if err != nil {
		return nil, err
	}
	return set.Encode(), nil
}
