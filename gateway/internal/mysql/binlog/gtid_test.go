package binlog

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
)

const uuid = "3e11fa47-71ca-11e1-9e33-c80aa9429562"

func TestGTIDSetsAgreeWithTheLibraryAndWithAPlainSet(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var universe []string
	for _, series := range []string{uuid, uuid + ":batch", "00000000-0000-0000-0000-000000000001"} {
		for number := range 12 {
			universe = append(universe, fmt.Sprint(series, ":", number+1))
		}
	}
	draw := func() (set GTIDSet, plain map[string]bool) {
		plain = map[string]bool{}
		library, _ := mysql.ParseMysqlGTIDSet("")
		for range random.IntN(50) {
			gtid := universe[random.IntN(len(universe))]
			set.Add(gtid)
			plain[gtid] = true
			if err := library.Update(gtid); err != nil {
				t.Fatal(err)
			}
		}
		encoded, err := set.Encode()
		if err != nil {
			t.Fatal(err)
		}
		if decoded, err := mysql.DecodeMysqlGTIDSet(encoded); err != nil || !decoded.Equal(library) {
			t.Fatalf("%s encodes as %v, %v; want %s", set, decoded, err, library)
		}
		if parsed, err := ParseGTIDSet(library.String()); err != nil || parsed.String() != set.String() {
			t.Fatalf("%s parses as %s, %v", library, parsed, err)
		}
		return set, plain
	}
	for range 300 {
		a, inA := draw()
		b, inB := draw()
		union, rest := a.Clone(), a.Without(b)
		union.Merge(b)
		for _, gtid := range universe {
			if a.Has(gtid) != inA[gtid] || union.Has(gtid) != (inA[gtid] || inB[gtid]) || rest.Has(gtid) != (inA[gtid] && !inB[gtid]) {
				t.Fatalf("wrong about %s: a %s, b %s, union %s, a without b %s", gtid, a, b, union, rest)
			}
		}
	}
}

func TestMariaDBSetsKeepTheNewestOfEachDomain(t *testing.T) {
	set, err := ParseGTIDSet(" 0-1-5,\r\n7-2-9223372036854775808 ")
	if err != nil {
		t.Fatal(err)
	}
	set.Add("0-2-6")
	for gtid, want := range map[string]bool{
		"0-1-5": true, "0-9-6": true, "0-1-7": false, "1-1-1": false, "7-2-1": true, "7-2-9223372036854775809": false,
	} {
		if set.Has(gtid) != want {
			t.Errorf("%s has %s: want %t", set, gtid, want)
		}
	}
	other, _ := ParseGTIDSet("0-1-6,7-2-3")
	if got := set.Without(other).String(); got != "7-2-9223372036854775808" {
		t.Errorf("the rest is %s", got)
	}
}

func TestWhatIsNoGTIDSetIsRefused(t *testing.T) {
	for _, text := range []string{"binlog.000001", "0-1", "0-1-2,", "0-1-x", "nonsense:1", uuid + ":5-1", uuid + ":1,0-1-2"} {
		if set, err := ParseGTIDSet(text); err == nil {
			t.Errorf("%q is read as %q", text, set)
		}
	}
}
