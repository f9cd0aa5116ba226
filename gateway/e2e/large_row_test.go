package e2e

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/canaltest"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

// Each pattern is 16 bytes. The formats escape some of them, so that the message is larger than the row.
const (
	textPattern   = `'a "line" of it\n.'`
	binaryPattern = "X'00112233445566778899AABBCC414243'"
)

func repeated(pattern string, miB int) string { return fmt.Sprintf("REPEAT(%s, %d)", pattern, miB<<16) }

func TestRowsThatNobodyCapturesTakeNoMemory(t *testing.T) {
	needTestAll(t, "takes long")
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
			g, folder := gateway.New(t), t.TempDir()
			requireNoError(t, os.Symlink(filepath.Join(db.Dir, "binlog.000001"), filepath.Join(folder, "binlog.000001")))
			sources := []string{"url: '" + db.URL() + "', start: " + start, "url: 'file://" + folder + "', start: earliest"}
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
	name, column string
	// value is SQL in which %s stands for the pattern, repeated.
	value, pattern string
	settings       []string
	// from is "snapshot", and to is "clients" or "Kafka", unless the row goes from the binlog to NATS.
	from, to string
	// quick has it tried without SLUICE_TEST_ALL too.
	quick bool
}

const (
	largeRows = 2
	// keptMiB may stay in use afterwards, for NATS's buffers.
	keptMiB = 96
)

func TestALargeValueTakesAboutThreeTimesItsSize(t *testing.T) {
	t.Parallel()
	db := mysqld.New(t, mysqld.Options{})
	db.Exec(t, "CREATE DATABASE shop")
	const mask, canalJSON = "plugins: [{use: mask, with: {columns: {shop.big.note: redact}}}]", "outputs: [{format: canal-json}]"
	for _, v := range []largeValue{
		{name: "text", column: "LONGTEXT", pattern: textPattern},
		{name: "binary", column: "LONGBLOB", pattern: binaryPattern},
		{name: "latin1", column: "LONGTEXT CHARSET latin1", pattern: "_latin1 X'E96162636465666768696A6B6C6D6E6F'"},
		{name: "JSON as canal-json", column: "JSON", value: "JSON_ARRAY(%s)", pattern: "'0123456789abcdef'", settings: []string{canalJSON}},
		{name: "text as canal-json", column: "LONGTEXT", pattern: textPattern, settings: []string{canalJSON}},
		{name: "text through a plugin", column: "LONGTEXT", pattern: textPattern, settings: []string{mask}},
		{name: "binary through a plugin as canal-json", column: "LONGBLOB", pattern: binaryPattern, settings: []string{mask, canalJSON}, quick: true},
		{name: "binary to three outputs", column: "LONGBLOB", pattern: binaryPattern, settings: []string{"outputs: [{}, {prefix: b, format: canal-json}, {prefix: c, format: canal-proto}]"}},
		{name: "binary in a snapshot", column: "LONGBLOB", pattern: binaryPattern, from: "snapshot"},
		{name: "binary to Canal clients", column: "LONGBLOB", pattern: binaryPattern, settings: []string{"outputs: [{format: canal-proto}]"}, to: "clients"},
		{name: "text to Kafka", column: "LONGTEXT", pattern: textPattern, to: "Kafka"},
	} {
		if v.quick || os.Getenv("SLUICE_TEST_ALL") != "" {
			t.Run(v.name, func(t *testing.T) { v.require(t, db) })
		}
	}
}

func (v largeValue) require(t *testing.T, db *mysqld.Server) {
	db.Exec(t, "DROP TABLE IF EXISTS shop.big; CREATE TABLE shop.big (id INT PRIMARY KEY, body "+v.column+", note TEXT); FLUSH BINARY LOGS")
	miB, canal := scaled(32, 200), gateway.FreeAddress(t)
	var brokers []string
	if v.to == "Kafka" {
		cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "shop"), kfake.BrokerConfigs(map[string]string{"message.max.bytes": "100000000"}))
		requireNoError(t, err)
		t.Cleanup(cluster.Close)
		miB, brokers = 64, cluster.ListenAddrs() // the relay takes no more than 96 MiB
		v.settings = []string{"outputs: [{kafka: {brokers: ['" + brokers[0] + "'], max_message_bytes: 90MiB}}]"}
	}
	g := gateway.New(t, "canal: {listen: '"+canal+"'}")
	shareCompiled(t, g)
	g.Instance("shop", append(v.settings, "source: {url: '"+db.URL()+"'}")...)
	g.StartReady()
	g.Stop() // compiling a plugin is not what is measured
	g.StartReady()
	base := peakMemoryKiB(t, g) >> 10

	insert := fmt.Sprintf("INSERT shop.big VALUES (1, %s, REPEAT('n', 20000)), (2, %[1]s, '')", fmt.Sprintf(cmp.Or(v.value, "%s"), repeated(v.pattern, miB)))
	if v.from == "snapshot" {
		ownSession(t, db)("SET sql_log_bin = 0;" + insert)
		mustRun(t, g, "snapshot", "start", "shop.big", "--wait")
	} else {
		db.Exec(t, insert)
	}
	var want []byte
	requireNoError(t, db.DB().QueryRow("SELECT UNHEX(SHA2("+v.asPublished()+", 256)) FROM shop.big WHERE id = 1").Scan(&want))
	check := func(body []byte) {
		if sum := sha256.Sum256(body); !bytes.Equal(sum[:], want) {
			t.Errorf("the value arrived changed, with %d bytes", len(body))
		}
	}
	switch v.to {
	case "clients":
		v.readAsClients(t, canal, check)
	case "Kafka":
		v.readFromKafka(t, brokers, check)
	default:
		// Later, since a consumer's reading is not what is measured.
		defer v.readFromNATS(t, g, check)
	}
	awaitCursor(t, g, db, "shop")
	requirePeakWithin(t, g, memoryLimit+3*miB)
	g.Await("the memory to be given back", func() bool { return memoryKiB(t, g, "VmRSS")>>10 < base+keptMiB || gateway.DetectsRaces() })
}

// readAsClients has two clients take turns, so that each finds the other holding the memory.
func (v largeValue) readAsClients(t *testing.T, address string, check func([]byte)) {
	first, second := canaltest.Dial(t, address, "shop"), canaltest.Dial(t, address, "shop")
	second.ID = "1002"
	clients := []*canaltest.Client{first.Subscribe(""), second.Subscribe("")}
	for turn, found := 0, 0; found < largeRows*len(clients); turn++ {
		c := clients[turn%len(clients)]
		batch, entries := c.Get(1, 0)
		for _, entry := range entries {
			for _, row := range canaltest.List(entry, "storeValue", "rowDatas") {
				check(v.fromCanal(fmt.Sprint(canaltest.At(row, "afterColumns", 1, "value"))))
				found++
			}
		}
		c.Ack(batch)
	}
}

func (v largeValue) readFromKafka(t *testing.T, brokers []string, check func([]byte)) {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.ConsumeTopics("shop"))
	requireNoError(t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), gateway.Patience)
	defer cancel()
	for found := 0; found < largeRows; {
		fetches := client.PollFetches(ctx)
		requireNoError(t, fetches.Err())
		for _, record := range fetches.Records() {
			check(v.bodyOf(t, record.Value))
			found++
		}
	}
}

func (v largeValue) readFromNATS(t *testing.T, g *gateway.Gateway, check func([]byte)) {
	found := 0
	gateway.Consume(t, gateway.Connect(t, g.NATS), "shop", "cdc.shop.shop.big", func(m gateway.Message) bool {
		if m.Header.Get("Sluice-Object") != "" {
			check(v.bodyOf(t, m.Data))
			found++
		}
		return found < largeRows
	})
}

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
