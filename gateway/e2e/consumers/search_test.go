package consumers

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

// startOpenSearch returns the URL of a small server that keeps all its files in a temporary folder.
func startOpenSearch(t *testing.T) string {
	cache, asRoot := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache")), os.Geteuid() == 0
	if asRoot {
		cache = "/var/cache"
	}
	prefix := filepath.Join(cache, "sluice", "opensearch")
	home := filepath.Join(prefix, "libexec", "opensearch")
	program := needs(t, filepath.Join(home, "bin", "opensearch"), "run .ci/install opensearch")
	check(t, os.MkdirAll(filepath.Join(home, "plugins"), 0o755)) // the package lacks it, and the server may be unable to create it
	address := gateway.FreeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	_, transport, _ := net.SplitHostPort(gateway.FreeAddress(t))

	dir, err := os.MkdirTemp("", "sluice-opensearch-")
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	config := filepath.Join(dir, "config")
	check(t, os.CopyFS(config, os.DirFS(filepath.Join(home, "config"))))
	options, err := os.ReadFile(filepath.Join(config, "jvm.options"))
	check(t, err)
	check(t, os.WriteFile(filepath.Join(config, "jvm.options"), bytes.ReplaceAll(options, []byte("logs/"), []byte(dir+"/")), 0o600))
	command := []string{"env", "-C", dir}
	if asRoot { // OpenSearch must run as an unprivileged user
		check(t, exec.Command("chown", "-R", "nobody", dir).Run())
		command = append(command, "setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "env")
	}
	server := start(t, append(command, "OPENSEARCH_JAVA_HOME="+filepath.Join(prefix, "lib", "jvm"), "OPENSEARCH_PATH_CONF="+config,
		"HOME="+dir, "TMPDIR="+dir, "OPENSEARCH_TMPDIR="+dir,
		"OPENSEARCH_JAVA_OPTS=-Xms256m -Xmx256m -XX:TieredStopAtLevel=1", program,
		"-Ediscovery.type=single-node", "-Enetwork.host="+host, "-Ehttp.port="+port, "-Etransport.port="+transport,
		"-Epath.data="+filepath.Join(dir, "data"), "-Epath.logs="+filepath.Join(dir, "logs"), "-Ecluster.routing.allocation.disk.threshold_enabled=false")...)
	server.await(func() string {
		var health struct{ Status string }
		err := getJSON("http://"+address+"/_cluster/health", &health)
		return unless(health.Status == "green", "OpenSearch is not up: %v", err)
	})
	return "http://" + address
}

func getJSON(url string, answer any) error {
	response, err := (&http.Client{Timeout: gateway.Patience}).Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return json.NewDecoder(response.Body).Decode(answer)
}

func TestSearchExample(t *testing.T) {
	if os.Getenv("SLUICE_TEST_ALL") != "1" {
		t.Skip("OpenSearch is started only by `make test-all`")
	}
	index := startOpenSearch(t) + "/books"
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(examples, "search", name))
		check(t, err)
		return string(text)
	}
	db, g := mysqld.New(t, mysqld.Options{}), gateway.New(t)
	db.Exec(t, read("bookshop.sql"))
	g.Env = []string{"SHOP_URL=" + db.URL()}
	g.Instance("shop", read("instances/shop.yaml"))
	g.StartReady()
	example := start(t, build(t, "search"), "-nats", g.NATS, "-index", index)

	finds := func(query, where string) func() string {
		return func() string {
			want, err := selectPairs(db, `SELECT b.id, CONCAT_WS('|', title, price, IFNULL(name, ''))
				FROM shop.book b LEFT JOIN shop.author a ON a.id = author_id WHERE `+where)
			check(t, err)
			var answer struct {
				Hits struct {
					Hits []struct {
						ID   string `json:"_id"`
						Book struct {
							Title  string
							Price  float64
							Author string `json:"author_name"`
						} `json:"_source"`
					}
				}
			}
			check(t, getJSON(index+"/_search?size=1000&q="+query, &answer))
			got := map[string]string{}
			for _, hit := range answer.Hits.Hits {
				got[hit.ID] = fmt.Sprintf("%s|%.2f|%s", hit.Book.Title, hit.Book.Price, hit.Book.Author)
			}
			return gocmp.Diff(want, got)
		}
	}
	example.await(finds("author_name:eliot", "author_id = 2"))

	stop := keepWriting(t, db, func(random *rand.Rand) string {
		return fmt.Sprintf([]string{
			"INSERT shop.book VALUES (%d, 'Sequel', 1 + %d %% 3, 5)", "UPDATE shop.book SET price = price + 1 WHERE id IN (%d, %d)",
			"UPDATE shop.book SET id = %d WHERE id = %d", "DELETE FROM shop.book WHERE id = %[1]d",
		}[random.IntN(4)], 4+random.IntN(100), 4+random.IntN(100))
	})
	js := gateway.Connect(t, g.NATS)
	for _, statement := range []string{
		"UPDATE shop.author SET name = 'Mary Ann Evans' WHERE id = 2",
		"INSERT shop.author VALUES (3, 'Latecomer'); DELETE FROM shop.author WHERE id = 1",
	} {
		db.Exec(t, statement)
		example.crash(js, "shop", "search")
	}
	stop()
	example.await(finds("*", "TRUE"))
	example.await(finds("author_name:evans", "author_id = 2"))
	db.Exec(t, "TRUNCATE shop.book; INSERT shop.book VALUES (500, 'Romola', 2, 7)")
	example.await(finds("*", "TRUE"))
}
