package decode

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binjson"
)

func jsonSample() sample {
	return of("JSON",
		`'null'`, `'"text"'`, `'{}'`, `'[]'`, `'false'`, `'-1'`, `'1.0'`, `'{"bb":1,"a":{"":[true]},"é\\"":3}'`,
		`'[32767,32768,-32769,65536,2147483648,9007199254740993,-9223372036854775808,18446744073709551615]'`,
		`'[0.0,-0.0,0.1,1e14,1e15,1e21,1e-7,1e-15,1e-16,1.5e300,5e-324,123456789012345678.0,1234567890123456.5]'`,
		`JSON_ARRAY('<a&b>/','q"\\','\b\f\n\r\t\0😀',CONVERT(X'010B0C1E7FC280E280A8' USING utf8mb4))`,
		`JSON_ARRAY(19.90, -0.5, 0.000, 12345678901234567890.123456789, CAST(5 AS DECIMAL(30,0)), CAST(1 AS UNSIGNED))`,
		`JSON_ARRAY(DATE'2024-02-29', TIME'-838:02:03.5', TIME'-00:00:00.000001', TIMESTAMP'2024-02-29 01:02:03.000004', CAST('0000-00-00' AS DATE))`,
		`JSON_ARRAY(X'00FF10', CAST('abc' AS BINARY), b'101', CAST('' AS BINARY), POINT(1,2))`,
		`JSON_ARRAY(REPEAT(X'FF',56), REPEAT(X'FF',57), REPEAT(X'FF',58), REPEAT(X'FF',114))`,
	)
}

func (s source) testJSON(t *testing.T) {
	documents, random := jsonSample(), rand.New(rand.NewPCG(2, 2))
	documents.values = append(documents.values,
		`JSON_OBJECT('pad',REPEAT('x',70000),'n',70000,'u',CAST(4000000000 AS UNSIGNED),'in',JSON_ARRAY(1,NULL,JSON_OBJECT('k',-70000)))`,
		`CONCAT(REPEAT('[',99),REPEAT(']',99))`)
	for range 500 {
		anyBits := math.Float64frombits(random.Uint64N(math.Float64bits(math.MaxFloat64)))
		documents.values = append(documents.values,
			fmt.Sprintf("JSON_ARRAY(%.17e, -1%se%d)", anyBits, digits(random, random.IntN(18)), random.IntN(60)-40))
	}
	s.check(t, "documents", fill("documents", []sample{documents})+
		`CREATE TEMPORARY TABLE typed (ts TIMESTAMP(3) NULL, y YEAR, b BIT(9), bl BLOB, vb VARBINARY(9), e ENUM('a')); SET @id = 20000;
		 INSERT INTO typed VALUES ('2024-01-02 03:04:05.678', 2024, 5, 'x', 'y', 'a');
		 INSERT INTO documents SELECT @id, JSON_ARRAY(ts, y, b, bl, vb, e) FROM typed;`)
	s.check(t, "forced", "CREATE TABLE forced (id INT PRIMARY KEY, j JSON NOT NULL); INSERT IGNORE INTO forced VALUES (1, NULL);")
}

// randomEdit returns a call that may change a document in place.
func randomEdit(random *rand.Rand, document string) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	function := pick("JSON_SET", "JSON_SET", "JSON_REPLACE", "JSON_REMOVE")
	for range 1 + random.IntN(3) {
		path := "$"
		for range 1 + random.IntN(3) {
			path += pick(".a", ".a", ".list", ".list", ".new", ".é", `."odd \\"key\\".[\\n"`, `.""`, "[0]", "[1]", "[9]", "[last]", "[last-1]", "[last-9]")
		}
		if document += ",'" + path + "'"; function != "JSON_REMOVE" {
			document += "," + pick("1", "-70000", "1.50", "2e0", "NULL", "TRUE", "'x'", "DATE'2024-01-01'", "JSON_ARRAY(1,'y')", "JSON_OBJECT('a',JSON_ARRAY())")
		}
	}
	return function + "(" + document + ")"
}

func (s source) testPartialJSON(t *testing.T) {
	const rows = 150
	script := `CREATE TABLE partial (id INT PRIMARY KEY, a JSON, n INT, b JSON, c JSON);
		SET @inner = JSON_OBJECT('a', 'some text', 'list', JSON_ARRAY(1, 'two', JSON_OBJECT('a', 3)), 'odd "key".[\n', 4, '', 5, 'é', 6);
		SET @doc = JSON_OBJECT('a', CAST(@inner AS JSON), 'list', JSON_ARRAY(CAST(@inner AS JSON), JSON_ARRAY(1, 2)), 'pad', REPEAT('p', 500));
		SET binlog_row_value_options = PARTIAL_JSON; BEGIN;`
	random := rand.New(rand.NewPCG(3, 3))
	for id := range rows {
		script += fmt.Sprintf("INSERT INTO partial VALUES (%d, @doc, 0, @doc, IF(%[1]d %% 2, NULL, @doc));", id)
		for range 4 {
			script += fmt.Sprintf("UPDATE partial SET n = n + 1, a = %s, c = %s WHERE id = %d;",
				randomEdit(random, randomEdit(random, "a")), randomEdit(random, "c"), id)
		}
	}
	table, events := s.check(t, "partial", script+"UPDATE partial SET b = JSON_SET(b, '$.a.a', id); COMMIT;")
	if !slices.ContainsFunc(events, func(e event) bool { return e.kind == byte(replication.PARTIAL_UPDATE_ROWS_EVENT) }) {
		t.Fatal("the server logged no partial update")
	}

	batches, err := decodeAll(table, events, Options{BinaryJSON: true})
	must(t, err)
	for i := range batches {
		for _, c := range changesOf(batches[i : i+1]) {
			if text, err := binjson.MySQL.Append(nil, batches[i].BinaryJSON[c.after[1]]); err != nil || string(text) != c.after[1] {
				t.Fatalf("the binary form of %s prints as %s (%v)", c.after[1], text, err)
			}
		}
	}

	events = s.record(t, `SET binlog_row_value_options = PARTIAL_JSON, binlog_row_image = MINIMAL;
		UPDATE partial SET b = JSON_SET(b, '$.a.a', 'secret') WHERE id = 1;`)
	if _, err = decodeAll(table, events, s.options()); !errors.Is(err, errPartialJSON) || strings.Contains(err.Error(), "secret") {
		t.Errorf("a partial update with no value before it gives %v", err)
	}
}
