package check

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/selectrow"
)

var (
	grantLine = regexp.MustCompile(`^GRANT (.+?) ON (.+?) TO `)
	needed    = []string{"SELECT", "REPLICATION SLAVE", "REPLICATION CLIENT"}
	// implied gives the needed privileges that go by other names, mostly MariaDB's.
	implied = map[string][]string{
		"ALL PRIVILEGES":      needed,
		"REPLICATION REPLICA": {"REPLICATION SLAVE"},
		"BINLOG MONITOR":      {"REPLICATION CLIENT"},
		"SUPER":               {"REPLICATION CLIENT"},
	}
)

func (f *facts) privileges() Finding {
	var global, narrow []string
	hasRoles := false
	for _, line := range f.grants {
		parts := grantLine.FindStringSubmatch(line)
		if parts == nil {
			hasRoles = hasRoles || strings.HasPrefix(line, "GRANT ")
			continue
		}
		for name := range strings.SplitSeq(parts[1], ",") {
			name = strings.TrimSpace(name)
			if parts[2] == "*.*" {
				global = append(append(global, name), implied[name]...)
			} else if name == "SELECT" || name == "ALL PRIVILEGES" {
				narrow = append(narrow, parts[2])
			}
		}
	}
	missing := slices.DeleteFunc(slices.Clone(needed), func(name string) bool { return slices.Contains(global, name) })
	if len(missing) == 0 {
		return passed("%s has %s", f.account, strings.Join(needed, ", "))
	}
	list := strings.Join(missing, ", ")
	fix := fmt.Sprintf("run GRANT %s ON *.* TO %s;", list, f.quotedAccount())
	if hasRoles && f.isMariaDB() {
		fix += " or, if a role has it, SET DEFAULT ROLE that_role FOR " + f.quotedAccount() + ";"
	} else if hasRoles {
		fix += " or, if a role has it, SET DEFAULT ROLE ALL TO " + f.quotedAccount() + ";"
	}
	if list == "SELECT" && len(narrow) > 0 {
		return warning(fmt.Sprintf("%s can read the definitions only of %s", f.account, strings.Join(narrow, ", ")), "to capture other tables, "+fix)
	}
	return failure(f.account+" lacks "+list, fix)
}

func (f *facts) quotedAccount() string {
	at := strings.LastIndex(f.account, "@")
	return selectrow.Quote(f.account[:max(at, 0)]) + "@" + selectrow.Quote(f.account[at+1:])
}
