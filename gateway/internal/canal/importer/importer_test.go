package importer

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/simplifiedchinese"

	"github.com/sluice-cdc/sluice/conf"
	. "github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/canaltest"
	"github.com/sluice-cdc/sluice/gateway/internal/server"
)

const (
	plainGlobal   = "canal.ip=127.0.0.1\ncanal.destinations=shop\n"
	plainInstance = "canal.instance.master.address=127.0.0.1:3306\ncanal.instance.dbUsername=cdc\n"
	savedCursor   = `{"identity":{"slaveId":-1,"sourceAddress":{"address":"127.0.0.1","port":3306}},` +
		`"postion":{"gtid":"","included":false,"journalName":"mysql-bin.000007","position":1223,"serverId":1,"timestamp":1700000000000}}`
)

type files = map[string]string

func meta(filter string, cursors ...string) string {
	var clients []string
	for i, cursor := range cursors {
		clients = append(clients, `{"clientIdentity":{"clientId":100`+string(rune('1'+i))+`,"destination":"shop","filter":"`+filter+`"},"cursor":`+cursor+`}`)
	}
	return `{"clientDatas":[` + strings.Join(clients, ",") + `],"destination":"shop"}`
}

// attempt imports a conf folder with the given files.
func attempt(t *testing.T, given files) (options Options, report string, err error) {
	t.Helper()
	dir := t.TempDir()
	options = Options{Dirs: []string{filepath.Join(dir, "conf")}, OutDir: filepath.Join(dir, "out"), Offline: true, CheckInstance: server.CheckInstance}
	for name, text := range given {
		path := filepath.Join(options.Dirs[0], name)
		Must(t, os.MkdirAll(filepath.Dir(path), 0o750))
		Must(t, os.WriteFile(path, []byte(text), 0o600))
	}
	if given[beside+adapterFile] != "" {
		options.Dirs = append(options.Dirs, filepath.Join(dir, "adapter"))
	}
	var out bytes.Buffer
	err = Run(t.Context(), options, &out)
	return options, out.String(), err
}

func imported(t *testing.T, given files) (*conf.Config, []*conf.Instance, string) {
	t.Helper()
	options, report, err := attempt(t, given)
	Must(t, err)
	path := filepath.Join(options.OutDir, gatewayFile)
	config, err := conf.Load(path, nil)
	Must(t, err)
	instances, err := options.load(path)
	Must(t, err)
	return config, instances, report
}

func same(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func says(t *testing.T, report string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(report) {
			t.Errorf("nothing matches %s in:\n%s", pattern, report)
		}
	}
}

func TestAShopAsItIsSaved(t *testing.T) {
	global := strings.ReplaceAll("\ufeff"+`# 服务端配置
canal.port = 11119  
canal.user = canal
canal.passwd = E3619321C1A937C46A0D8BD1DAC39F93B27D4458
canal.metrics.pull.port = 11112
canal.conf.dir = ../conf
canal.file.data.dir = ${canal.conf.dir}
canal.instance.global.manager.address = ${canal.admin.manager}
canal.instance.tsdb.dir = ${canal.file.data.dir:../conf}/${canal.instance.destination:}
canal.instance.memory.batch.mode = ITEMSIZE 
canal.instance.filter.dml.delete = TRUE
canal.instance.gtidon = true
canal.aliyun.secretKey = hush
canal.invented = 1
canal.destinations = shop, gone
db.host = 127.0.0.1
`, "\n", "\r\n")
	comments, err := simplifiedchinese.GBK.NewEncoder().String("# 数据库\r\n  ! 乗") // the last byte is a backslash
	Must(t, err)
	own := comments + strings.ReplaceAll(`
canal.instance.master.address=${db.host}:${db.port:${other:3306}}
canal.instance.master.journal.name=mysql-bin.000001
canal.instance.standby.address=127.0.0.2:3306
canal.instance.dbUsername=cdc
canal.instance.dbPassword=p@ss:#%w
canal.instance.gtidon=false
canal.instance.filter.regex=shop\\.(?!tmp).*,\
    店\\.t_\\d{1,2}, crm\\.lead
canal.instance.filter.black.regex=shop\\.log
canal.instance.filter.field=shop.a:id/名,shop.b:id/名
canal.instance.filter.black.field=shop.A:id,shop.c:secret
`, "\n", "\r\n")
	config, instances, report := imported(t, files{globalFile: global, "shop/" + instanceFile: own, "../bin/startup.sh": "java -Duser.timezone=Asia/Shanghai",
		"shop/meta.dat": meta(`erp\\..*`, strings.Replace(savedCursor, "1223", "9000", 1), savedCursor)})

	same(t, config.Canal, conf.Canal{Listen: "0.0.0.0:11119", User: "canal", PasswordHash: "E3619321C1A937C46A0D8BD1DAC39F93B27D4458", Metrics: true})
	shop := instances[0]
	source := shop.Sources["shop"]
	same(t, []any{source.Address, source.User, string(source.Password), source.Standby, source.Start},
		[]any{"127.0.0.1:3306", "cdc", "p@ss:#%w", []string{"127.0.0.2:3306"}, conf.Start{File: "mysql-bin.000007", Offset: 1223}})
	same(t, shop.Outputs[0].Canal, conf.CanalOutput{BatchMode: "itemsize", Clients: map[string]string{"1001": `erp\..*`, "1002": `erp\..*`}})
	same(t, shop.Outputs[0].TimeZone, "Asia/Shanghai")
	matcher, err := shop.Tables.Matcher()
	Must(t, err)
	for name, want := range map[string]bool{"shop.book": true, "shop.tmp1": false, "shop.log": false, "店.t_12": true, "crm.lead": false, "erp.x": true} {
		if schema, table, _ := strings.Cut(name, "."); matcher.Match(schema, table) != want {
			t.Errorf("%s: not %v", name, want)
		}
	}
	same(t, []any{shop.Plugins[0].With, shop.Plugins[1].With, shop.Plugins[2].With, len(shop.Plugins)}, []any{
		Object{"ops": []any{"snapshot", "insert", "update"}},
		Object{"tables": []any{`shop\.a`, `shop\.b`}, "keep": []any{"id", "名"}},
		Object{"tables": []any{`shop\.c`}, "drop": []any{"secret"}}, 3})

	says(t, report, `mapped +canal.port`, `no longer needed +canal.instance.tsdb.dir`, `not supported +canal.invented`, `not supported +canal.aliyun.secretKey`,
		`Asia/Shanghai, assumed`, `gone is not imported`, `' crm\\.lead' has a space|'crm\\.lead' has a space`, `mysql-bin.000007:1223`)
	for _, key := range regexp.MustCompile(`(?m)^[\w.]+`).FindAllString(global+own, -1) {
		says(t, report, `(mapped|needed|supported) +`+key+` `)
	}
	if strings.Contains(report, "hush") || strings.Contains(report, "p@ss") || strings.Contains(report, "E36193") {
		t.Error("the report has a secret")
	}
}

func TestValueThatIsNotUTF8IsRefusedByItsLine(t *testing.T) {
	const gbk = "\xc3\xfb"
	for text, line := range map[string]string{
		"# " + gbk + "\r\na=1\r\nb=" + gbk + "\r\n": ":3: ",
		"# " + gbk + "\r\r\n#" + gbk + "\rb=" + gbk: ":3: ",
		"a=1,\\\n#" + gbk:                      ":2: ",
		"a=1\\\\\n#" + gbk + "\n" + gbk + "=1": ":3: ",
	} {
		path := filepath.Join(t.TempDir(), instanceFile)
		Must(t, os.WriteFile(path, []byte(text), 0o600))
		if _, err := loadFile(path); err == nil || !strings.Contains(err.Error(), path+line+"this line is not UTF-8") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestStartPositions(t *testing.T) {
	const gtid = "3e11fa47-71ca-11e1-9e33-c80aa9429562:1-23"
	for _, c := range []struct {
		keys, cursor string
		want         conf.Start
	}{
		{"", "", conf.Start{At: "now"}},
		{"master.journal.name=b.000002", "", conf.Start{File: "b.000002", Offset: 4}},
		{"master.journal.name=b.000002 master.position=90 master.timestamp=1000 master.gtid=" + gtid, "", conf.Start{File: "b.000002", Offset: 90}},
		{"master.journal.name=b.000002 master.timestamp=1000", "", conf.Start{Time: time.Unix(1, 0)}},
		{"gtidon=true master.gtid=" + gtid, "", conf.Start{GTID: gtid}},
		{"gtidon=true", strings.Replace(savedCursor, `"gtid":""`, `"gtid":"`+gtid+`"`, 1), conf.Start{GTID: gtid}},
		{"", strings.Replace(savedCursor, "127.0.0.1", "localhost", 1), conf.Start{File: "mysql-bin.000007", Offset: 1223}},
		{"fallbackIntervalInSeconds=10", strings.Replace(savedCursor, "127.0.0.1", "127.0.0.2", 1), conf.Start{Time: time.Unix(1699999990, 0)}},
		{"global.spring.xml=classpath:spring/memory-instance.xml", savedCursor, conf.Start{At: "now"}},
	} {
		given := files{globalFile: plainGlobal, "shop/" + instanceFile: plainInstance}
		for key := range strings.FieldsSeq(c.keys) {
			given["shop/"+instanceFile] += in + key + "\n"
		}
		if c.cursor != "" {
			given["shop/meta.dat"] = meta("", c.cursor)
		}
		_, instances, _ := imported(t, given)
		same(t, instances[0].Sources["shop"].Start, c.want)
	}
}

func TestKafkaAndGroups(t *testing.T) {
	config, instances, report := imported(t, files{globalFile: `canal.serverMode = kafka
canal.port = 11111
canal.destinations.expr = db{1-2}
canal.mq.database.hash = false
canal.instance.dbUsername = cdc
kafka.bootstrap.servers = 127.0.0.1:1, 127.0.0.1:2
kafka.compression.type = lz4
kafka.security.protocol = SASL_SSL
kafka.sasl.mechanism = SCRAM-SHA-512
kafka.sasl.jaas.config = org.apache.kafka.common.security.scram.ScramLoginModule required \\n username=\"alice\" \\npassword="a b";
kafka.interceptor.classes = x
rabbitmq.host = x
`, "db1/" + instanceFile: plainInstance + `canal.mq.topic=all
canal.mq.dynamicTopic=t:shop\\..*
canal.mq.partitionsNum=3
canal.mq.partitionHash=.*\\..*:$pk$
`, "db2/" + instanceFile: "canal.mq.flatMessage=false\ncanal.instance.master1.address=127.0.0.1:1\ncanal.instance.master2.address=127.0.0.1:2\n"})
	output := instances[0].Outputs[0]
	same(t, []any{config.Canal, output.Format, instances[1].Outputs[0].Format, instances[1].Sources["master2"].Address}, []any{conf.Canal{}, "canal-json", "canal-proto", "127.0.0.1:2"})
	same(t, output.Canal, conf.CanalOutput{Topic: "all", DynamicTopic: `t:shop\..*`, Partitions: 3, PartitionHash: `.*\..*:$pk$`, HashWithoutDatabase: true})
	same(t, output.Kafka, conf.Kafka{Brokers: []string{"127.0.0.1:1", "127.0.0.1:2"}, Compression: "lz4", UseTLS: true, SASL: "scram-sha-512", User: "alice", Password: "a b"})
	says(t, report, `not supported +kafka.interceptor.classes`, `no longer needed +rabbitmq.host`, `no longer needed +canal.port`)
}

func TestTheSpringFileChoosesBetweenOneSourceAndAGroup(t *testing.T) {
	const both = plainInstance + in + "master1.address=127.0.0.1:1\n" + in + "master2.address=127.0.0.1:2\n"
	for spring, want := range map[string][3]string{
		"file-instance.xml":  {"shop", "127.0.0.1:3306", `no longer needed +canal.instance.master1.address`},
		"group-instance.xml": {"master2", "127.0.0.1:2", `no longer needed +canal.instance.master.address`},
		"ours.xml":           {"shop", "127.0.0.1:3306", `ours.xml is not one of Canal's own`},
	} {
		_, instances, report := imported(t, files{globalFile: plainGlobal + in + "global.spring.xml=classpath:spring/" + spring, "shop/" + instanceFile: both})
		same(t, instances[0].Sources[want[0]].Address, want[1])
		if says(t, report, want[2]); strings.Count(report, "has no saved cursor") != 1 {
			t.Errorf("%s: a note is missing or repeated in:\n%s", spring, report)
		}
	}
}

func TestEncryptedPassword(t *testing.T) {
	t.Setenv("GODEBUG", "rsa1024min=0")
	key, err := rsa.GenerateKey(rand.Reader, 512) // Druid's size
	Must(t, err)
	sealed, err := rsa.SignPKCS1v15(nil, key, 0, []byte("密码${x}"))
	Must(t, err)
	public, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
	Must(t, err)
	_, instances, _ := imported(t, files{globalFile: plainGlobal, "shop/" + instanceFile: plainInstance + in + "enableDruid=true\n" +
		in + "pwdPublicKey=" + base64.StdEncoding.EncodeToString(public) + "\n" + in + "dbPassword=" + base64.StdEncoding.EncodeToString(sealed)})
	same(t, string(instances[0].Sources["shop"].Password), "密码${x}")
	if _, err := decrypt("cGxhaW4=", base64.StdEncoding.EncodeToString(public)); err == nil {
		t.Error("a plain password was decrypted")
	}
}

func TestUnsetVariablesAreLeftForSluice(t *testing.T) {
	options, report, err := attempt(t, files{globalFile: plainGlobal, "shop/" + instanceFile: plainInstance + in + "dbPassword=${SHOP_PASSWORD}"})
	Must(t, err)
	says(t, report, "set the variable SHOP_PASSWORD")
	t.Setenv("SHOP_PASSWORD", "later")
	instances, err := options.load(filepath.Join(options.OutDir, gatewayFile))
	Must(t, err)
	same(t, string(instances[0].Sources["shop"].Password), "later")
	if err := Run(t.Context(), options, &bytes.Buffer{}); err == nil || !strings.Contains(err.Error(), "--force") {
		t.Errorf("a second import: %v", err)
	}
}

func TestForceKeepsThePlaceOfTheStreams(t *testing.T) {
	options, _, err := attempt(t, files{globalFile: plainGlobal, "shop/" + instanceFile: plainInstance})
	Must(t, err)
	path := filepath.Join(options.OutDir, gatewayFile)
	t.Setenv("NATS_HOST", "a")
	Must(t, os.WriteFile(path, []byte("\ufeffData-Dir: /var/lib/sluice\r\nnats: {url: 'nats://${NATS_HOST}'}\r\ncanal: {listen: '127.0.0.1:1'}\r\n"), 0o600))
	Must(t, os.Chmod(path, 0o644))
	options.Force = true
	Must(t, Run(t.Context(), options, &bytes.Buffer{}))

	t.Setenv("NATS_HOST", "b")
	config, err := conf.Load(path, nil)
	Must(t, err)
	same(t, []string{config.DataDir, config.NATS.URL, config.Canal.Listen}, []string{"/var/lib/sluice", "nats://b", "127.0.0.1:11111"})
	info, err := os.Stat(path)
	Must(t, err)
	same(t, info.Mode().Perm(), os.FileMode(0o600))
}

func TestCursorInZooKeeper(t *testing.T) {
	servers, conn := ZooKeeper(t)
	node := ""
	for _, part := range []string{"otter", "canal", "destinations", "shop", "1001"} {
		node += "/" + part
		_, err := conn.Create(node, nil, 0, zk.WorldACL(zk.PermAll))
		Must(t, err)
	}
	for name, data := range (files{"/filter": `shop\.a`, "/cursor": `{"@type":"com.alibaba.otter.canal.protocol.position.LogPosition",` + savedCursor[1:]}) {
		_, err := conn.Create(node+name, []byte(data), 0, zk.WorldACL(zk.PermAll))
		Must(t, err)
	}
	config, instances, _ := imported(t, files{"shop/" + instanceFile: plainInstance,
		globalFile: plainGlobal + "canal.zkServers=" + servers + "\n" + in + "global.spring.xml=classpath:spring/default-instance.xml"})
	same(t, []any{config.Canal.ZooKeeper, instances[0].Sources["shop"].Start, instances[0].Outputs[0].Canal.Clients},
		[]any{servers, conf.Start{File: "mysql-bin.000007", Offset: 1223}, map[string]string{"1001": `shop\.a`}})
}

func TestBadInputIsRefusedAndWritesNothing(t *testing.T) {
	with := func(line string) files {
		return files{globalFile: plainGlobal, "shop/" + instanceFile: plainInstance + in + line}
	}
	for want, given := range map[string]files{
		"has no canal.properties": {"other": ""},
		"no destination":          {globalFile: plainGlobal},
		"cannot name an instance": {globalFile: "canal.destinations=../up"},
		"at most":                 {globalFile: "canal.destinations.expr=d{1-999999999}"},
		"meta.dat is damaged":     {globalFile: plainGlobal, "shop/" + instanceFile: plainInstance, "shop/meta.dat": `{"clientDatas":[`},
		"refers to itself":        with("dbPassword=${canal.instance.dbPassword}${canal.instance.dbPassword}"),
		"which is not set":        with("dbPassword=${no.such}"),
		"no account":              with("dbUsername="),
		"whole number":            with("master.position=far"),
		"true or false":           with("gtidon=maybe"),
		"filter.regex":            with("filter.regex=(a"),
		"not an RSA public key":   with("enableDruid=true"),
	} {
		options, _, err := attempt(t, given)
		if _, missing := os.Stat(options.OutDir); err == nil || !strings.Contains(err.Error(), want) || missing == nil {
			t.Errorf("%s: %v", want, err)
		}
	}
}
