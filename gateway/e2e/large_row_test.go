package e2e

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/canal/canaltest"
	"github.com/sluice-cdc/sluice/gateway/internal/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/testbed/mysqld"
)

// Each pattern is 16 bytes. The formats escape some of them, so that the message is larger than the row.
const (
	textPattern   = `'a "line" of it\n.'`
	binaryPattern = "X'00112233445566778899AABBCC414243'"
)

func repeated(pattern string, miB int) string { return fmt.Sprintf("REPEAT(%s, %d)", pattern, miB<<16) }

func TestRowsThatNobodyCapturesTakeNoMemory(t *testing.T) {
	t.Parallel()
	const instances = 8
	miB := scaled(24, 50)
	for _, version := range mysqld.Versions() {
		t.Run(version, func(t *testing.T) {
			db := mysqld.New(t, mysqld.Options{Version: version})
			db.Exec(t, "CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY); CREATE TABLE d.other (body LONGBLOB)")
			large := "INSERT d.other VALUES (" + repeated(binaryPattern, miB) + ");"
			script := "BEGIN;" + large + "INSERT d.t VALUES (1); COMMIT;" + prepareXA("x", large+"INSERT d.t VALUES (2)") + "XA COMMIT 'x';"
			// What does not compress stays large inside a compressed transaction.
			noise := fmt.Sprintf(`INSERT d.other SELECT AES_ENCRYPT(%s, 'key', '0123456789abcdef');`, repeated(binaryPattern, miB))
			switch version {
			case mysqld.MariaDB:
				script += "SET GLOBAL log_bin_compress = ON;" + large + "INSERT d.t VALUES (3)"
			case "5.7":
				script += "INSERT d.t VALUES (3)"
			default:
				script += "SET binlog_transaction_compression = ON, block_encryption_mode = 'aes-128-cbc'; BEGIN;" + noise + "INSERT d.t VALUES (3); COMMIT"
			}
			start, _ := binlogTip(t, db)
			ownSession(t, db)(script)

			// Besides reading the rows, each instance scans past them: for its start, or for the DDL since then.
			g := gateway.New(t)
			sources := []string{"url: '" + db.URL() + "', start: " + start, "url: 'file://" + db.Dir + "', start: earliest"}
			for i := range instances {
				g.Instance(fmt.Sprint("i", i), "source: {"+sources[i%2]+"}", `tables: {exclude: ['d\.other']}`)
			}
			g.StartReady()
			for i := range instances {
				lines := changeLines(t, g, db, fmt.Sprint("i", i))
				requireLines(t, lines[max(0, len(lines)-3):], `insert t {"id":1}`, `insert t {"id":2}`, `insert t {"id":3}`)
			}
			requirePeakWithin(t, g, memoryLimit)
		})
	}
}

// largeValue is one column of a large row, and the way that it takes.
type largeValue struct {
	name, column, value string
	settings            []string
	snapshot, client    bool
	// always has it tried in the quick run too.
	always bool
}

const maskNote = "plugins: [{use: mask, with: {columns: {shop.big.note: redact}}}]"

func TestALargeValueTakesAboutThreeTimesItsSize(t *testing.T) {
	t.Parallel()
	db := mysqld.New(t, mysqld.Options{})
	db.Exec(t, "CREATE DATABASE shop")
	miB := scaled(32, 200)
	text, binary := repeated(textPattern, miB), repeated(binaryPattern, miB)
	canalJSON, canalProto := "outputs: [{format: canal-json}]", "outputs: [{format: canal-proto}]"
	for _, v := range []largeValue{
		{name: "text", column: "LONGTEXT", value: text},
		{name: "binary", column: "LONGBLOB", value: binary},
		{name: "latin1", column: "LONGTEXT CHARSET latin1", value: repeated("_latin1 X'E96162636465666768696A6B6C6D6E6F'", miB)},
		{name: "JSON", column: "JSON", value: "JSON_ARRAY(" + repeated("'0123456789abcdef'", miB) + ")", settings: []string{canalJSON}},
		{name: "text as canal-json", column: "LONGTEXT", value: text, settings: []string{canalJSON}},
		{name: "binary through a plugin as canal-json", column: "LONGBLOB", value: binary, settings: []string{maskNote, canalJSON}, always: true},
		{name: "text through a plugin", column: "LONGTEXT", value: text, settings: []string{maskNote}},
		{name: "binary to three outputs", column: "LONGBLOB", value: binary, settings: []string{"outputs: [{}, {prefix: b, format: canal-json}, {prefix: c, format: canal-proto}]"}},
		{name: "binary in a snapshot", column: "LONGBLOB", value: binary, snapshot: true, always: true},
		{name: "binary to a Canal client", column: "LONGBLOB", value: binary, settings: []string{canalProto}, client: true},
	} {
		if v.always || scaled(0, 1) == 1 {
			t.Run(v.name, func(t *testing.T) { v.require(t, db, miB) })
		}
	}
}

func (v largeValue) require(t *testing.T, db *mysqld.Server, miB int) {
	const rows = 2
	canal := gateway.FreeAddress(t)
	db.Exec(t, "DROP TABLE IF EXISTS shop.big; CREATE TABLE shop.big (id INT PRIMARY KEY, body "+v.column+", note TEXT); FLUSH BINARY LOGS")
	g := gateway.New(t, "canal: {listen: '"+canal+"'}")
	shareCompiled(t, g)
	g.Instance("shop", append(v.settings, "source: {url: '"+db.URL()+"'}")...)
	g.StartReady()
	g.Stop() // compiling a plugin is not what is measured
	g.StartReady()
	base := peakMemoryKiB(t, g) >> 10
	insert := fmt.Sprintf("INSERT shop.big VALUES (1, %s, REPEAT('n', 20000)), (2, %[1]s, '')", v.value)
	if v.snapshot {
		ownSession(t, db)("SET sql_log_bin = 0;" + insert)
		mustRun(t, g, "snapshot", "start", "shop.big", "--wait")
	} else {
		db.Exec(t, insert)
	}
	var want []byte
	requireNoError(t, db.DB().QueryRow("SELECT UNHEX(SHA2("+v.asPublished()+", 256)) FROM shop.big WHERE id = 1").Scan(&want))
	found := 0
	check := func(body []byte) {
		if sum := sha256.Sum256(body); !bytes.Equal(sum[:], want) {
			t.Errorf("the value arrived changed, with %d bytes", len(body))
		}
		found++
	}
	if v.client {
		for c := canaltest.Dial(t, canal, "shop").Subscribe(""); found < rows; {
			batch, entries := c.Get(1, 0)
			for _, entry := range entries {
				for _, row := range canaltest.List(entry, "storeValue", "rowDatas") {
					check(v.fromCanal(canaltest.At(row, "afterColumns", 1, "value").(string)))
				}
			}
			c.Ack(batch)
		}
	}
	awaitCursor(t, g, db, "shop")
	requirePeakWithin(t, g, base+busyMiB+3*miB+miB/4)
	g.Await("the memory to be given back", func() bool { return memoryKiB(t, g, "VmRSS")>>10 < base+busyMiB || gateway.DetectsRaces() })
	if v.client {
		return
	}
	gateway.Consume(t, gateway.Connect(t, g.NATS), "shop", "cdc.shop.shop.big", func(m gateway.Message) bool {
		if m.Header.Get("Sluice-Object") != "" {
			check(v.bodyOf(t, m.Data))
		}
		return found < rows
	})
}

// busyMiB is allowed for NATS's buffers.
const busyMiB = 64

func (v largeValue) asPublished() string {
	if v.column == "LONGBLOB" {
		return "body"
	}
	return "CONVERT(body USING utf8mb4)"
}

// fromCanal undoes Canal's spelling of bytes as code points.
func (v largeValue) fromCanal(text string) (body []byte) {
	if v.column != "LONGBLOB" {
		return []byte(text)
	}
	for _, r := range text {
		body = append(body, byte(r))
	}
	return body
}

func (v largeValue) bodyOf(t *testing.T, data []byte) []byte {
	var message struct {
		Data []struct{ Body string }
		Rows []struct{ After struct{ Body string } }
	}
	requireNoError(t, json.Unmarshal(data, &message))
	if message.Rows == nil {
		return v.fromCanal(message.Data[0].Body)
	}
	body := message.Rows[0].After.Body
	if v.column != "LONGBLOB" {
		return []byte(body)
	}
	decoded, err := base64.StdEncoding.DecodeString(body)
	requireNoError(t, err)
	return decoded
}
