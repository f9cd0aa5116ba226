package collation_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/collation"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/mysqlconn"
)

// families holds pieces of text that some collation takes for the same.
var families = [][]string{
	{"a", "A", "á", "Á", "a\u0301", "ä", "ae", "AE", "æ", "å", "aa", "Aa", "aA", "AA", "ａ", "ª", "a\x00a", "a\u0323\u0302", "ậ"},
	{"ss", "SS", "ß", "ẞ", "s", "ſ", "š", "sz", "ssz", "szsz", "s\u030C"},
	{"ch", "Ch", "cH", "CH", "c\x01h", "c\u00ADh", "c", "č", "cs", "ccs", "cscs", "ĉh", "h"},
	{"ll", "LL", "Ll", "lL", "l·", "ŀ", "l", "l\u0387", "lj", "ǉ", "ł", "l\x01l"},
	{"dz", "dž", "ǆ", "DŽ", "dzs", "ddzs", "DZS", "d\x01zs", "dz\x01s", "ǳ", "đ", "d"},
	{"i", "I", "ı", "İ", "i\u0307", "y", "Y", "ü", "ue", "u", "v", "w", "j", "ij", "ĳ", "ö", "oe", "œ", "ø", "o"},
	{"", " ", "  ", "\u00A0", "\u3000", "\u2003", "\t", "\n", "\x00", "\x01", "\x7F", "\u200B", "\u00AD", "\u0301", " \u0301", "-", "_", "\uFEFF"},
	{"и", "й", "и\u0306", "Й", "е", "ё", "Ё", "е\u0308", "ї", "і\u0308", "σ", "ς", "Σ", "ά", "α"},
	{"か", "カ", "ｶ", "が", "か\u3099", "ｶﾞ", "かあ", "かー", "カー", "かか", "かゝ", "ゕ", "は", "ぱ"},
	{"重", "重庆", "虫庆", "沈阳", "弞", "一", "⼀", "㈠", "豈", "\uF900", "𠀀", "𠀁", "가", "\u1100\u1161", "ㄱ", "中", "文"},
	{"เก", "กเ", "ก", "ก่", "ก้", "กำ", "กํา", "เ", "ເກ", "ກເ", "ো", "\u09C7\u09BE", "آ", "ا\u0653", "ا", "ﷺ", "ﷻ", "㌀"},
	{"😀", "😁", "\uFFFD", "\uFFFF", "?", "1", "１", "¹", "①", "01", "½", "1⁄2", "ﬃ", "ffi", "\\", "¥", "~", "[", "{", "`", "@", "'", "%"},
}

// trickyTexts makes groups of texts whose pieces come from the same families.
func trickyTexts(random *rand.Rand) (texts []string) {
	for _, family := range families {
		texts = append(texts, family...)
	}
	for range 40 {
		chosen := random.Perm(len(families))[:1+random.IntN(3)]
		pieces := make([]string, len(chosen)+1)
		for i, f := range chosen {
			pieces[i] = families[f][random.IntN(len(families[f]))]
		}
		chosen = append(chosen, 6) // spaces and what is ignored
		for range 8 {
			i := random.IntN(len(chosen))
			pieces[i] = families[chosen[i]][random.IntN(len(families[chosen[i]]))]
			texts = append(texts, strings.Join(pieces, ""))
		}
	}
	return texts
}

// connect counts the statements of a session of the replication account.
func connect(tb testing.TB, server *mysqld.Server) (collation.Query, *int) {
	conn, err := mysqlconn.Dial(tb.Context(), conf.Source{Address: server.Addr, User: mysqld.User, Password: mysqld.Password})
	must(tb, err)
	tb.Cleanup(func() { _ = conn.Close() })
	count := new(int)
	return func(sql string) ([][]string, error) {
		*count++
		return mysqlconn.Query(conn, sql)
	}, count
}

func key(tb testing.TB, c *collation.Collation, text string) string {
	key, err := c.AppendKey([]byte("prefix "), []byte(text))
	must(tb, err)
	return strings.TrimPrefix(string(key), "prefix ")
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

var sample = regexp.MustCompile(`^(utf8mb4_(0900_a._c.|.*bin|general_ci|unicode_ci|danish_ci|hu_0900_as_cs|ja_0900_as_cs_ks)|latin1_(swedish|german2)_ci|gbk_chinese_ci)$`)

func TestKeysAreEqualWhenTheServerSaysSo(t *testing.T) {
	for _, version := range mysqld.Versions() {
		t.Run(version, func(t *testing.T) {
			server := mysqld.New(t, mysqld.Options{Version: version})
			query, _ := connect(t, server)
			list := "SELECT collation_name, character_set_name FROM information_schema.collations ORDER BY 1"
			if server.IsMariaDB() {
				list = "SELECT full_collation_name, character_set_name FROM information_schema.collation_character_set_applicability ORDER BY 1"
			}
			all, err := query(list)
			must(t, err)
			server.Exec(t, "CREATE DATABASE d")
			for seed, row := range all {
				if name := row[0]; os.Getenv("SLUICE_TEST_ALL") != "" || sample.MatchString(name) {
					t.Run(name, func(t *testing.T) {
						compare(t, server, query, name, row[1], trickyTexts(rand.New(rand.NewPCG(1, uint64(seed)))))
					})
				}
			}
		})
	}
}

// compare stores the texts that a character set can hold, and asks for the first that is equal to each.
func compare(t *testing.T, server *mysqld.Server, query collation.Query, name, charset string, texts []string) {
	var values []string
	for i, text := range texts {
		values = append(values, fmt.Sprintf("(%d, _utf8mb4 X'%x', CONVERT(_utf8mb4 X'%[2]x' USING %s))", i, text, charset))
	}
	server.Exec(t, fmt.Sprintf("DROP TABLE IF EXISTS d.t; CREATE TABLE d.t (id INT, sent VARBINARY(200), v VARCHAR(100) COLLATE %s) ENGINE=MEMORY;"+
		"INSERT IGNORE INTO d.t VALUES %s; DELETE FROM d.t WHERE HEX(CONVERT(v USING utf8mb4)) <> HEX(sent)", name, strings.Join(values, ",")))
	// STRCMP compares as = does, but keeps the server from joining by a hash.
	rows, err := query("SELECT a.sent, b.sent FROM (SELECT a.id, MIN(b.id) first FROM d.t a JOIN d.t b ON a.id >= b.id AND STRCMP(a.v, b.v) = 0 GROUP BY a.id) p" +
		" JOIN d.t a ON a.id = p.id JOIN d.t b ON b.id = p.first")
	must(t, err)
	if len(rows) < 40 {
		t.Fatalf("only %d texts were stored", len(rows))
	}
	c, err := collation.New(name, query)
	must(t, err)
	var stored [][]byte
	for _, row := range rows {
		stored = append(stored, []byte(row[0]))
	}
	must(t, c.Prepare(stored))
	firsts := map[string]string{}
	for _, row := range rows {
		k := key(t, c, row[0])
		if other := key(t, c, row[1]); k != other {
			t.Fatalf("%+q and %+q are equal, but have the keys %x and %x", row[0], row[1], k, other)
		}
		if first, seen := firsts[k]; seen && first != row[1] {
			t.Fatalf("%+q and %+q differ, but have the key %x", row[0], first, k)
		}
		firsts[k] = row[1]
	}
}
