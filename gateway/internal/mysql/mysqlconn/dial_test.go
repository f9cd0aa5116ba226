package mysqlconn_test

import (
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/mysqlconn"
)

func source(address string, settings conf.TLS) conf.Source {
	return conf.Source{Address: address, User: mysqld.User, Password: mysqld.Password, TLS: settings, Timeout: time.Minute}
}

// encrypted dials, checks the session and reports whether it uses TLS.
func encrypted(t *testing.T, src conf.Source) bool {
	t.Helper()
	conn, err := mysqlconn.Dial(t.Context(), src)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	result, err := conn.Execute("SELECT CONCAT(@@time_zone, @@character_set_results)")
	if err != nil {
		t.Fatal(err)
	}
	if session, _ := result.GetString(0, 0); session != "+00:00utf8mb4" {
		t.Errorf("the session is %s", session)
	}
	if result, err = conn.Execute("SHOW SESSION STATUS LIKE 'Ssl_cipher'"); err != nil {
		t.Fatal(err)
	}
	cipher, _ := result.GetString(0, 1)
	return cipher != ""
}

func wantRefusal(t *testing.T, src conf.Source, want string, permanent bool) {
	t.Helper()
	_, err := mysqlconn.Dial(t.Context(), src)
	if err == nil || !strings.Contains(err.Error(), want) || mysqlconn.Permanent(err) != permanent {
		t.Errorf("got %v (permanent: %v), want %q", err, mysqlconn.Permanent(err), want)
	}
}

func TestLogin(t *testing.T) {
	for _, version := range mysqld.Versions() {
		t.Run(version, func(t *testing.T) {
			s := mysqld.New(t, mysqld.Options{Version: version})
			// First, while caching_sha2_password has nothing cached and must use its RSA exchange.
			if encrypted(t, source(s.Addr, conf.TLS{Mode: "disabled"})) {
				t.Error("disabled used TLS")
			}
			hasTLS := version != "5.7" && !s.IsMariaDB()
			if got := encrypted(t, source(s.Addr, conf.TLS{Mode: "preferred"})); hasTLS && !got {
				t.Error("preferred did not use TLS")
			} else if !got {
				wantRefusal(t, source(s.Addr, conf.TLS{Mode: "required"}), "does not offer TLS", true)
			}
			if ca := filepath.Join(s.Dir, "ca.pem"); hasTLS {
				if !encrypted(t, source(s.Addr, conf.TLS{Mode: "verify_ca", CA: ca})) {
					t.Error("verify_ca did not use TLS")
				}
				wantRefusal(t, source(s.Addr, conf.TLS{Mode: "verify_ca"}), "not trusted", true)
				wantRefusal(t, source(s.Addr, conf.TLS{Mode: "verify_identity", CA: ca}), "not trusted", true)
			}

			requireSessionOutlastsServerLimits(t, s)
			requireRefusalsInTheGreeting(t, s)

			wrong := source(s.Addr, conf.TLS{})
			wrong.Password = "wrong"
			wantRefusal(t, wrong, "check the user and password", true)
			s.Exec(t, "ALTER USER cdc ACCOUNT LOCK")
			wantRefusal(t, source(s.Addr, conf.TLS{}), "ACCOUNT UNLOCK", true)
			if err := s.Kill(); err != nil {
				t.Fatal(err)
			}
			wantRefusal(t, source(s.Addr, conf.TLS{}), "cannot reach", false)
		})
	}
}

func requireSessionOutlastsServerLimits(t *testing.T, s *mysqld.Server) {
	s.Exec(t, "SET GLOBAL wait_timeout = 5, GLOBAL sql_select_limit = 1")
	defer s.Exec(t, "SET GLOBAL wait_timeout = DEFAULT, GLOBAL sql_select_limit = DEFAULT")
	conn, err := mysqlconn.Dial(t.Context(), source(s.Addr, conf.TLS{}))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	result, err := conn.Execute("SELECT @@wait_timeout FROM information_schema.COLLATIONS")
	if err != nil {
		t.Fatal(err)
	}
	if seconds, _ := result.GetUint(0, 0); seconds < 3600 || result.RowNumber() == 1 {
		t.Errorf("the session may idle for %d s, and gets %d rows", seconds, result.RowNumber())
	}
}

// A full server refuses in place of its greeting, in a packet that lacks the usual SQL state.
func requireRefusalsInTheGreeting(t *testing.T, s *mysqld.Server) {
	s.Exec(t, "SET GLOBAL max_connections = 10")
	defer s.Exec(t, "SET GLOBAL max_connections = DEFAULT")
	for range 12 {
		socket, err := net.Dial("tcp", s.Addr)
		if err != nil {
			t.Fatal(err)
		}
		defer socket.Close()
		_, _ = socket.Read(make([]byte, 1)) // it counts once it is greeted
	}
	wantRefusal(t, source(s.Addr, conf.TLS{}), "ERROR 1040", false)
}

func TestAnAccountWhosePluginIsOff(t *testing.T) {
	if !slices.Contains(mysqld.Versions(), "8.4") {
		t.Skip("needs MySQL 8.4, which has mysql_native_password but turns it off")
	}
	s := mysqld.New(t, mysqld.Options{Version: "8.4"})
	s.Exec(t, "UPDATE mysql.user SET plugin = 'mysql_native_password', authentication_string = '' WHERE user = 'cdc'; FLUSH PRIVILEGES")
	wantRefusal(t, source(s.Addr, conf.TLS{}), "IDENTIFIED WITH caching_sha2_password", true)
}

func TestSomethingElseOnThePort(t *testing.T) {
	for greeting, want := range map[string]string{
		"":                         "did not answer",
		"SSH-2.0-OpenSSH\r\n":      "classic protocol",
		"\x02\x00\x00\x00\x0a\x00": "classic protocol",
	} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { listener.Close() })
		go func() {
			if conn, err := listener.Accept(); err == nil {
				defer conn.Close()
				_, _ = conn.Write([]byte(greeting))
				<-t.Context().Done()
			}
		}()
		src := source(listener.Addr().String(), conf.TLS{})
		if greeting == "" {
			src.Timeout = 100 * time.Millisecond
		}
		wantRefusal(t, src, want, greeting != "")
	}
}
