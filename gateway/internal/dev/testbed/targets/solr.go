package targets

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/sluice-cdc/sluice/schema"
)

// Solr runs standalone. Its home is the folder given to Start, and holds the configset _default.
var Solr = Kind{Name: "solr", Heavy: true, Start: func(dir string) (Server, error) { return solrStart(dir) }}

// solrSchema is as much of _default's schema as its schemaless solrconfig.xml needs. All of it would take a second to load.
const solrSchema = `<schema name="small" version="1.7">
  <uniqueKey>id</uniqueKey>
  <field name="id" type="string" required="true"/>
  <field name="_version_" type="plong" indexed="false" stored="false"/>
  <field name="_root_" type="string" stored="false"/>
  <field name="_text_" type="text_general" stored="false"/>
  <dynamicField name="*_str" type="string" multiValued="true" stored="false" indexed="false" useDocValuesAsStored="false"/>
  <fieldType name="string" class="solr.StrField"/>
  <fieldType name="plong" class="solr.LongPointField"/>
  <fieldType name="booleans" class="solr.BoolField" multiValued="true"/>
  <fieldType name="plongs" class="solr.LongPointField" multiValued="true"/>
  <fieldType name="pdoubles" class="solr.DoublePointField" multiValued="true"/>
  <fieldType name="pdates" class="solr.DatePointField" multiValued="true"/>
  <fieldType name="text_general" class="solr.TextField" multiValued="true"><analyzer><tokenizer name="standard"/></analyzer></fieldType>
</schema>`

type solrServer struct {
	searchServer
	creating sync.Mutex
}

// SolrCloud starts one node with its own ZooKeeper. It takes collections, so Provide and Wipe do not work on it.
func SolrCloud(dir string) (Server, error) {
	port, err := searchPort()
	if err != nil {
		return nil, err
	}
	config := fmt.Sprintf("tickTime=2000\nclientPort=%s\nclientPortAddress=127.0.0.1\nadmin.enableServer=false\n", port)
	if err := os.WriteFile(filepath.Join(dir, "zoo.cfg"), []byte(config), 0o600); err != nil {
		return nil, err
	}
	return solrStart(dir, "-DzkRun", "-Dhost=127.0.0.1")
}

func solrStart(dir string, options ...string) (Server, error) {
	prefix, err := searchPrefix("solr")
	port, portErr := searchPort()
	if err := errors.Join(err, portErr); err != nil {
		return nil, err
	}
	install := filepath.Join(prefix, "libexec", "apache-solr")
	server := filepath.Join(install, "server")
	defaults := filepath.Join(server, "solr", "configsets", "_default")
	const salt = "salt"
	hash := sha256.Sum256([]byte(salt + searchPassword))
	hash = sha256.Sum256(hash[:])
	security := fmt.Sprintf(`{"authentication":{"class":"solr.BasicAuthPlugin","blockUnknown":true,"credentials":{%q:"%s %s"}}}`,
		searchUser, base64.StdEncoding.EncodeToString(hash[:]), base64.StdEncoding.EncodeToString([]byte(salt)))
	if err := errors.Join(os.CopyFS(filepath.Join(dir, "configsets", "_default"), os.DirFS(defaults)),
		os.WriteFile(filepath.Join(dir, "security.json"), []byte(security), 0o600)); err != nil {
		return nil, err
	}
	s := &solrServer{}
	s.dir, s.base, s.ready = dir, "http://127.0.0.1:"+port+"/solr", s.recovered
	s.command = append([]string{filepath.Join(prefix, "lib", "jvm", "bin", "java"), "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1",
		"-Dsolr.jetty.host=127.0.0.1", "-Djetty.port=" + port, "-Djetty.home=" + server, "-Djetty.base=" + server, "-Djava.io.tmpdir=" + dir, "-Duser.timezone=UTC",
		"-Dsolr.solr.home=" + dir, "-Dsolr.install.dir=" + install, "-Dsolr.log.dir=" + filepath.Join(dir, "logs"),
		"-Dsolr.default.confdir=" + filepath.Join(defaults, "conf")}, options...)
	s.command = append(s.command, "-jar", filepath.Join(server, "start.jar"), "--module=http")
	if err := s.Restart(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// recovered succeeds once each core has loaded and replayed its log. Until then, it shows older rows.
func (s *solrServer) recovered(ctx context.Context) error {
	cores, err := filepath.Glob(filepath.Join(s.dir, "*", "core.properties")) // Solr does not list those that wait to be loaded
	if err != nil {
		return err
	}
	if _, err := s.cores(ctx); err != nil {
		return err
	}
	// The log also counts as active before its replay has begun, but the core answers only after that.
	for _, file := range cores {
		if err := s.call(ctx, http.MethodGet, "/"+filepath.Base(filepath.Dir(file))+"/select?rows=0", nil, nil); err != nil {
			return err
		}
	}
	var reply struct{ Metrics map[string]map[string]int }
	if err := s.call(ctx, http.MethodGet, "/admin/metrics?group=core&prefix=TLOG.state", nil, &reply); err != nil {
		return err
	}
	for _, file := range cores {
		const active = 3
		name := filepath.Base(filepath.Dir(file))
		if reply.Metrics["solr.core."+name]["TLOG.state"] != active {
			return fmt.Errorf("%s is not ready", name)
		}
	}
	return nil
}

func (s *solrServer) cores(ctx context.Context) (map[string]any, error) {
	var reply struct{ Status map[string]any }
	err := s.call(ctx, http.MethodGet, "/admin/cores?action=STATUS&indexInfo=false", nil, &reply)
	return reply.Status, err
}

func (s *solrServer) URL() string {
	return "solr://" + searchUser + ":" + searchPassword + "@" + strings.TrimSuffix(strings.TrimPrefix(s.base, "http://"), "/solr")
}

func (s *solrServer) Close() { s.Kill() }

func (s *solrServer) Provide(ctx context.Context, table schema.Name) error {
	s.creating.Lock()
	defer s.creating.Unlock()
	name := solrCore(table)
	cores, err := s.cores(ctx)
	if _, exists := cores[name]; exists || err != nil {
		return err
	}
	conf := filepath.Join(s.dir, name, "conf")
	config, err := os.ReadFile(filepath.Join(s.dir, "configsets", "_default", "conf", "solrconfig.xml"))
	if err := errors.Join(err, os.MkdirAll(conf, 0o700), os.WriteFile(filepath.Join(conf, "solrconfig.xml"), config, 0o600),
		os.WriteFile(filepath.Join(conf, "managed-schema.xml"), []byte(solrSchema), 0o600)); err != nil {
		return err
	}
	return s.call(ctx, http.MethodGet, "/admin/cores?action=CREATE&name="+name, nil, nil)
}

// Wipe leaves the cores, which are the user's.
func (s *solrServer) Wipe(ctx context.Context) error {
	cores, err := s.cores(ctx)
	for name := range cores {
		err = errors.Join(err, s.empty(ctx, name))
	}
	return err
}
