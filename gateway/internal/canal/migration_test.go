package canal_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	. "github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/canaltest"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

// lastEvent returns where the newest event of a type begins, which is what Canal's cursor holds.
func lastEvent(t *testing.T, source *mysqld.Server, eventType string) (offset int) {
	rows, err := source.DB().QueryContext(t.Context(), "SHOW BINLOG EVENTS")
	Must(t, err)
	defer rows.Close()
	for rows.Next() {
		var position int
		var kind, other string
		if Must(t, rows.Scan(&other, &position, &kind, &other, &other, &other)); kind == eventType {
			offset = position
		}
	}
	Must(t, rows.Err())
	return offset
}

// importCanal imports a Canal whose client stopped at an offset into g's folder, and returns the report.
func importCanal(t *testing.T, g *gateway.Gateway, source *mysqld.Server, offset int, global, own string) string {
	dir := t.TempDir()
	Must(t, os.Mkdir(filepath.Join(dir, "example"), 0o750))
	_, port, _ := net.SplitHostPort(g.HTTP)
	for name, text := range map[string]string{
		"canal.properties": "canal.destinations=example\ncanal.metrics.pull.port=" + port + "\n" + global,
		"example/instance.properties": fmt.Sprintf("canal.instance.master.address=%s\ncanal.instance.dbUsername=%s\ncanal.instance.dbPassword=%s\n%s",
			source.Addr, mysqld.User, mysqld.Password, own),
		"example/meta.dat": fmt.Sprintf(`{"clientDatas":[{"clientIdentity":{"clientId":1001,"filter":""},"cursor":{"identity":{"sourceAddress":`+
			`{"address":"localhost","port":%d}},"postion":{"journalName":"binlog.000001","position":%d}}}]}`, source.Port, offset),
	} {
		Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	report, err := exec.CommandContext(t.Context(), gateway.Binary(), "import", "canal", dir, "--out", g.Dir, "--force").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, report)
	}
	g.Env = []string{"SLUICE_NATS_LISTEN=" + g.NATS}
	return string(report)
}

// nextRows gets and acks until it has the given number of rows, and returns their values.
func nextRows(client *Client, count int) string {
	var rows []string
	for len(rows) < count {
		id, entries := client.Get(1, 0)
		for _, row := range List(entries[0], "storeValue", "rowDatas") {
			var values []any
			for _, column := range List(row, "afterColumns") {
				values = append(values, column["index"], "=", column["value"])
			}
			rows = append(rows, fmt.Sprint(values))
		}
		client.Ack(id)
	}
	return strings.ReplaceAll(strings.Join(rows, ""), " = ", "=")
}

func TestAShopMovesOver(t *testing.T) {
	t.Parallel()
	source := mysqld.New(t, mysqld.Options{})
	source.Exec(t, `CREATE DATABASE shop; USE shop; CREATE TABLE book (id INT PRIMARY KEY, secret INT, title TEXT); CREATE TABLE tmp1 (id INT);
		INSERT INTO book VALUES (1, 0, 'read')`)
	cursor := lastEvent(t, source, "Xid")
	source.Exec(t, "USE shop; INSERT INTO book VALUES (2, 0, 'waiting'); INSERT INTO tmp1 VALUES (1); ALTER TABLE tmp1 ADD b INT;"+
		"CREATE TABLE fresh (id INT); DELETE FROM book WHERE id = 1")

	t.Run("over TCP", func(t *testing.T) {
		zooKeeper, observer := ZooKeeper(t)
		g, address := gateway.New(t), gateway.FreeAddress(t)
		_, port, _ := net.SplitHostPort(address)
		report := importCanal(t, g, source, cursor, "canal.ip=127.0.0.1\ncanal.port="+port+"\ncanal.zkServers="+zooKeeper+
			"\ncanal.user=canal\ncanal.passwd=E3619321C1A937C46A0D8BD1DAC39F93B27D4458\ncanal.instance.memory.batch.mode=ITEMSIZE",
			"canal.instance.filter.regex=shop\\\\.(?!tmp).*\ncanal.instance.filter.black.field=shop.book:secret\ncanal.instance.filter.dml.delete=true")
		if !strings.Contains(report, "no DDL is in the way") {
			t.Error(report)
		}
		g.StartReady()
		g.Await("the gateway is announced", func() bool {
			claim, _, _ := observer.Get("/otter/canal/destinations/example/running")
			return strings.Contains(string(claim), address)
		})
		client := Dial(t, address, "example").Subscribe("")
		source.Exec(t, "INSERT INTO shop.book VALUES (3, 0, 'new')")
		if got := nextRows(client, 2); got != "[0=2 2=waiting][0=3 2=new]" {
			t.Errorf("got %s", got)
		}
		client.Get(1, -1) // its answer shows that the last ack has arrived
		_, metrics := g.Get("/metrics")
		for _, want := range []string{`canal_instance{destination="example",mode="spring"} 1`, `canal_instance_ack_rows{destination="example"} 2`,
			`canal_instance_publish_blocking_time{destination="example",parser="0"}`} {
			if !strings.Contains(metrics, want) {
				t.Errorf("/metrics lacks %s", want)
			}
		}
		g.Stop()
		source.Exec(t, "INSERT INTO shop.book VALUES (4, 0, 'later')")
		g.StartReady()
		if got := nextRows(Dial(t, address, "example").Subscribe(""), 1); got != "[0=4 2=later]" {
			t.Errorf("got %s after a restart", got)
		}
	})

	t.Run("through Kafka", func(t *testing.T) {
		cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(7, "shop_book"))
		Must(t, err)
		defer cluster.Close()
		g := gateway.New(t)
		importCanal(t, g, source, cursor, "canal.serverMode=kafka\nkafka.bootstrap.servers="+cluster.ListenAddrs()[0],
			"canal.instance.filter.regex=shop.book\ncanal.mq.dynamicTopic=.*\\\\..*\ncanal.mq.partitionsNum=7\ncanal.mq.partitionHash=shop.book:id\ncanal.mq.database.hash=false")
		g.StartReady()
		const partition = '2' % 7
		reader, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...),
			kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{"shop_book": {partition: kgo.NewOffset().AtStart()}}))
		Must(t, err)
		defer reader.Close()
		record := reader.PollRecords(t.Context(), 1).Records()[0]
		if At(Lines[Object](t, string(record.Value))[0], "data", 0, "title") != "waiting" {
			t.Errorf("got %s", record.Value)
		}
	})

	t.Run("with DDL in the way", func(t *testing.T) {
		if report := importCanal(t, gateway.New(t), source, cursor, "", ""); !strings.Contains(report, "in the way: shop.tmp1 at binlog.000001:") {
			t.Error(report)
		}
	})
}
