package check

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
)

func testCascades(t *testing.T, s *mysqld.Server) {
	host, err := plugin.NewHost("")
	if err != nil {
		t.Fatal(err)
	}
	defer host.Close()
	findings := func(setting, include string) []Finding {
		in := &conf.Instance{
			Name: "shop", Cascades: setting, Tables: conf.Tables{Include: []string{include}}, Outputs: []conf.Output{{}},
			Sources: map[string]conf.Source{"shop": {Address: s.Addr, User: mysqld.User, Password: mysqld.Password, Timeout: time.Minute}},
		}
		return keyFindings(t, host, in)
	}
	isUpgrade := func(f Finding) bool { return f.Level == Warning && strings.Contains(f.Fix, "upgrade to MySQL 5.7.21") }
	warnings := func(include string) []Finding {
		return slices.DeleteFunc(findings("publish", include), func(f Finding) bool { return f.Level == OK || isUpgrade(f) })
	}
	s.Exec(t, `CREATE DATABASE crm; CREATE DATABASE shop; USE shop; CREATE TABLE crm.customer (id INT PRIMARY KEY);
		CREATE TABLE plain (customer INT, FOREIGN KEY (customer) REFERENCES crm.customer (id));
		CREATE TABLE sale (id INT PRIMARY KEY, customer INT, FOREIGN KEY (customer) REFERENCES crm.customer (id) ON DELETE CASCADE);
		CREATE TABLE line (id INT PRIMARY KEY, sale INT, FOREIGN KEY (sale) REFERENCES sale (id) ON DELETE CASCADE);
		CREATE TABLE note (sale INT, FOREIGN KEY (sale) REFERENCES sale (id) ON DELETE SET NULL);
		INSERT sale (id) VALUES (1), (2), (3); INSERT line (id) VALUES (1), (2); ANALYZE TABLE sale, line`)
	if found := append(problems(t, s), findings("ignore", `shop\.plain`)...); len(found) > 0 {
		t.Errorf("at the start, or where no cascade reaches: %v", found)
	}
	const keys = "2 cascading foreign keys (shop.sale → crm.customer, shop.line → shop.sale)"
	if s.Version == "9" {
		wantOne(t, findings("ignore", `shop\.line`), OK, "the server itself logs the rows of "+keys)
		return
	}
	var version string
	if err := s.DB().QueryRow("SELECT VERSION()").Scan(&version); err != nil {
		t.Fatal(err)
	}
	published := findings("publish", `shop\.line`)
	if slices.ContainsFunc(published, isUpgrade) != strings.HasPrefix(version, "5.7.20") {
		t.Errorf("on %s: %v", version, published)
	}
	wantOne(t, slices.DeleteFunc(published, isUpgrade), OK, keys+" will be followed, with an index of about 5 rows")
	wantOne(t, findings("ignore", `shop\.line`), Warning, "will miss the rows of "+keys)
	wantOne(t, warnings(`shop\..*`), Warning, "stored: shop.note: add a primary key")

	s.Exec(t, "REVOKE SELECT ON *.* FROM cdc; GRANT SELECT ON shop.* TO cdc")
	finding := wantOne(t, warnings(`shop\.line`), Warning, "cannot read crm.customer,")
	s.Exec(t, strings.TrimPrefix(finding.Fix, "run "))
	if left := warnings(`shop\.line`); len(left) > 0 {
		t.Errorf("after %q: %v", finding.Fix, left)
	}
}

func keyFindings(t *testing.T, host *plugin.Host, in *conf.Instance) []Finding {
	server, _ := reach(t.Context(), in.Sources["shop"], in)
	found := newTrial(Options{}, map[string]int{}).tables(t.Context(), host, in, "shop", server)
	return slices.DeleteFunc(found, func(f Finding) bool { return strings.HasPrefix(f.What, "there is room") })
}
