package mysqld

import (
	"os"
	"slices"
	"testing"
)

var allVersions = []string{"5.7", "8.0", DefaultVersion, "9", MariaDB}

// Versions lists the servers to test against: the default one, or all five when SLUICE_TEST_ALL=1.
func Versions() []string {
	if os.Getenv("SLUICE_TEST_ALL") == "1" {
		return slices.Clone(allVersions)
	}
	return []string{defaultVersion()}
}

// New starts a server that is closed when the test ends.
func New(tb testing.TB, options Options) *Server {
	tb.Helper()
	s, err := Start(tb.Context(), options)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := s.Close(); err != nil {
			tb.Error(err)
		}
	})
	return s
}

// Exec runs statements as root and fails the test if one is refused.
func (s *Server) Exec(tb testing.TB, statements string, args ...any) {
	tb.Helper()
	if _, err := s.db.Exec(statements, args...); err != nil {
		tb.Fatalf("%.200s: %v", statements, err)
	}
}
