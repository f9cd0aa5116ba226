package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// keepAdapter is the way out for whatever no sink can do.
const keepAdapter = "Keep the adapter running for it, since Sluice can stand in for its Canal server"

// endpoint is a system that an adapter connects to.
type endpoint struct {
	// kind is the scheme of a sink's URL, without +https.
	kind, url, user, password string
	// schema holds the tables that are named without one.
	schema string
	tls    block
}

func (v endpoint) settings() block {
	return block{"url": v.url, "user": v.user, "password": v.password, "tls": maps.Clone(v.tls)}
}

func (a *adapter) readServer() (endpoint, error) {
	switch at := a.at + ".properties.jdbc."; {
	case a.kind == "rdb" || a.kind == "clickhouse":
		return readJDBC(a.scope, at, "sinks.")
	case readers[a.kind] != nil:
		return a.readSearchServer()
	}
	return endpoint{}, errors.New("Sluice has no such sink. " + keepAdapter)
}

var (
	jdbcURL   = regexp.MustCompile(`^(?i:jdbc):(\w+):(?:(\w+):)?//([^/?@]+)(?:/([^?]*))?(?:\?(.*))?$`)
	jdbcKinds = map[string]string{"mysql": "mysql", "mariadb": "mysql", "postgresql": "postgres", "clickhouse": "clickhouse", "ch": "clickhouse"}
	// tlsModes has the words of the drivers that Sluice spells in another way.
	tlsModes = map[string]string{"disable": "disabled", "allow": "preferred", "prefer": "preferred", "require": "required", "trust": "required",
		"verify-ca": "verify_ca", "verify-full": "verify_identity"}
)

// readJDBC reads the keys url, username and password that begin with at. No error quotes the URL, which may hold a password.
func readJDBC(s *scope, at, setting string) (endpoint, error) {
	text := s.text(at+"url", setting+"url and tls")
	parts := jdbcURL.FindStringSubmatch(text)
	driver, _, _ := strings.Cut(strings.TrimPrefix(strings.ToLower(text), "jdbc:"), ":")
	switch {
	case jdbcKinds[driver] == "" && strings.HasPrefix(text, "jdbc:"):
		return endpoint{}, errors.New("of JDBC's databases, Sluice has only MySQL, MariaDB, PostgreSQL and ClickHouse. " + keepAdapter)
	case parts == nil || jdbcKinds[driver] == "":
		return endpoint{}, errors.New("its URL is not like jdbc:mysql://host:3306/database. Correct it, or set the variable that holds it, and import again")
	case strings.Contains(parts[3], ","):
		return endpoint{}, errors.New("its URL has several hosts. Leave only the primary in it, and import again")
	}
	options := map[string]string{}
	for option := range strings.SplitSeq(parts[5], "&") {
		name, value, _ := strings.Cut(option, "=")
		if plain, err := url.QueryUnescape(value); err == nil {
			value = plain
		}
		options[strings.ToLower(name)] = value
	}
	isOn := func(name string) bool { return strings.EqualFold(options[name], "true") }
	mode := strings.ToLower(options["sslmode"])
	mode = cmp.Or(tlsModes[mode], mode)
	v := endpoint{kind: jdbcKinds[driver], url: jdbcKinds[driver] + "://" + parts[3], schema: parts[4],
		user: cmp.Or(s.text(at+"username", setting+"user"), options["user"]), password: cmp.Or(s.text(at+"password", setting+"password"), options["password"])}
	switch {
	case v.kind == "clickhouse":
		if v.schema, mode = cmp.Or(v.schema, "default"), ""; isOn("ssl") || strings.EqualFold(parts[2], "https") {
			v.url = "clickhouse+https://" + parts[3]
		}
	case mode != "" || strings.EqualFold(options["usessl"], "false"):
	case v.kind == "postgres" && isOn("ssl"):
		mode = "verify_identity"
	case isOn("verifyservercertificate"):
		mode = "verify_ca"
	case isOn("requiressl"):
		mode = "required"
	}
	if v.kind == "postgres" {
		first, _, _ := strings.Cut(options["currentschema"], ",")
		v.url, v.schema = v.url+"/"+cmp.Or(parts[4], v.user), cmp.Or(first, "public")
	}
	v.tls = block{"mode": mode, "ca": adapterPath(s, options["sslrootcert"])}
	if slices.ContainsFunc([]string{"trustcertificatekeystoreurl", "clientcertificatekeystoreurl", "sslcert"}, func(name string) bool { return options[name] != "" }) {
		s.warn("the certificates for %s are not imported: convert them to PEM files, and name them under tls", v.url)
	}
	return v, nil
}

// adapterPath makes a path absolute. The adapter runs in bin, beside the folder of its application.yml.
func adapterPath(s *scope, path string) string {
	if path == "" || filepath.IsAbs(path) || strings.HasPrefix(path, "${") {
		return path
	}
	path, err := filepath.Abs(filepath.Join(filepath.Dir(s.files[len(s.files)-1].path), "..", "bin", path))
	if err != nil {
		s.fail("a certificate's path", err)
	}
	return path
}

var searchHost = regexp.MustCompile(`^(?i:(https?)://)?(?:.*@)?([^/]+)/?$`)

func (a *adapter) readSearchServer() (endpoint, error) {
	at := a.at + ".properties."
	mode := strings.ToLower(a.text(at+"mode", "sinks.url, which is always HTTP"))
	scheme, hosts := "elasticsearch", list(a.text(a.at+".hosts", "sinks.url"))
	for i, host := range hosts {
		parts := searchHost.FindStringSubmatch(host)
		if parts == nil {
			return endpoint{}, errors.New("its hosts are not like host:9200 or https://host:9200. Correct them, and import again")
		}
		if hosts[i] = parts[2]; strings.EqualFold(parts[1], "https") {
			scheme = "elasticsearch+https"
		}
		if a.kind != "es8" && mode != "rest" && mode != "http" {
			hosts[i] = regexp.MustCompile(`:\d+$`).ReplaceAllString(hosts[i], ":9200")
			a.warn("the adapter used Elasticsearch's transport port, and a sink needs the HTTP port: check that %s is right", hosts[i])
		}
	}
	auth := a.text(at+"security.auth", "sinks.user and password")
	user, password, found := strings.Cut(auth, ":")
	if len(hosts) == 0 || auth != "" && !found {
		return endpoint{}, fmt.Errorf("it needs hosts, and a security.auth that is empty or user:password. Correct them in %s, or set the variables that hold them, and import again", adapterFile)
	}
	return endpoint{kind: "elasticsearch", url: scheme + "://" + strings.Join(hosts, ","), user: user, password: password,
		tls: block{"ca": adapterPath(a.scope, a.text(at+"security.ca.path", "sinks.tls.ca"))}}, nil
}
