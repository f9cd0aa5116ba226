package conf

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const sinkExample = "redis://127.0.0.1:6379"

// Sink keeps a target equal to some tables of an output.
type Sink struct {
	URL Secret `koanf:"url" conf:"url" secret:"url destination"`
	// Endpoint is URL without its account. User and Password beat those in the URL.
	Endpoint Endpoint `koanf:"-"`
	User     string   `koanf:"user"`
	Password Secret   `koanf:"password"`
	// PasswordFile, if set, stands in place of Password. CurrentPassword reads it.
	PasswordFile string `koanf:"password_file" conf:"path"`
	TLS          TLS    `koanf:"tls" secret:"destination"`
	// Output is the prefix of a json output, and Tables chooses among its tables by their published names.
	Output string `koanf:"output"`
	Tables Tables `koanf:"tables"`
	// Target names a table in the target, with {schema} and {table}. Each kind has its own default.
	Target string `koanf:"target"`
	// Key names the columns that identify a row in the tables that have no key.
	Key      []string  `koanf:"key"`
	Mappings []Mapping `koanf:"mappings"`
	// OnError is what to do with a row that the target refuses.
	OnError string `koanf:"on_error" oneof:"halt dead_letter skip" default:"halt"`
	// TakeOver lets the sink overwrite and delete rows that its tables in the target already hold.
	TakeOver bool      `koanf:"take_over"`
	Redis    RedisSink `koanf:"redis"`
}

// Endpoint is the parts of a sink's URL.
type Endpoint struct {
	// Scheme is in lower case.
	Scheme string
	// Hosts has at least one host, with its port if the URL gave one.
	Hosts []string
	// Path has no slash at either end.
	Path  string
	Query url.Values
}

// String leaves out the query, which may hold secrets.
func (e Endpoint) String() string {
	return strings.TrimSuffix(e.Scheme+"://"+strings.Join(e.Hosts, ",")+"/"+e.Path, "/")
}

// Mapping holds a sink's settings for one table.
type Mapping struct {
	// Table is schema.table as published, in any letter case.
	Table  string   `koanf:"table"`
	Target string   `koanf:"target"`
	Key    []string `koanf:"key"`
	// Columns, if set, lists the only columns to write besides the key.
	Columns []string `koanf:"columns"`
	// Rename gives columns other names in the target.
	Rename map[string]string `koanf:"rename"`
}

// RedisSink holds the settings that only Redis has.
type RedisSink struct {
	// As is what a row becomes: its JSON, which is the default, a hash, or only the deletion of its key.
	As string `koanf:"as" oneof:"json hash delete"`
	// Expire is how long a key lasts after its last write, or 0 for ever.
	Expire time.Duration `koanf:"expire"`
	// Master is the name that Sentinel knows the server by. The URL's hosts are then the sentinels.
	Master           string `koanf:"master" secret:"destination"`
	SentinelUser     string `koanf:"sentinel_user"`
	SentinelPassword Secret `koanf:"sentinel_password"`
}

// CurrentPassword returns Password, or what PasswordFile holds now.
func (s Sink) CurrentPassword() (Secret, error) { return currentPassword(s.Password, s.PasswordFile) }

// sinksByKind names each URL after its scheme: redis, redis-2 and so on.
func sinksByKind(urls []string) map[string]any {
	sinks := map[string]any{}
	for _, text := range urls {
		scheme, _, found := strings.Cut(strings.ToLower(strings.TrimSpace(text)), "://")
		kind, _, _ := strings.Cut(scheme, "+")
		if !found || checkName(kind) != nil {
			kind = "sink"
		}
		name := kind
		for n := 2; sinks[name] != nil; n++ {
			name = kind + "-" + strconv.Itoa(n)
		}
		sinks[name] = map[string]any{"url": text}
	}
	return sinks
}

func (in *Instance) resolveSinks() error {
	for _, name := range slices.Sorted(maps.Keys(in.Sinks)) {
		if err := checkName(name); err != nil {
			return under("sinks", err)
		}
		s := in.Sinks[name]
		if err := cmp.Or(s.splitURL(), s.chooseOutput(in), s.validate()); err != nil {
			return under("sinks."+name, err)
		}
		in.Sinks[name] = s
	}
	return nil
}

// splitURL never quotes the URL in an error, since a misplaced password could be anywhere in it.
func (s *Sink) splitURL() error {
	scheme, rest, found := strings.Cut(strings.TrimSpace(string(s.URL)), "://")
	if !found {
		return keyError("url", "expected a URL such as %s", sinkExample)
	}
	at := strings.LastIndex(rest, "@")
	user, password, hasColon := strings.Cut(rest[:max(at, 0)], ":")
	if !hasColon && strings.HasPrefix(strings.ToLower(scheme), "redis") { // as redis-cli reads it
		user, password = "", user
	}
	user, userErr := url.PathUnescape(user)
	password, passwordErr := url.PathUnescape(password)
	if userErr != nil || passwordErr != nil {
		return keyError("url", "the account has a %% that is not an escape; write it as %%25, or use the user and password keys")
	}
	s.User, s.Password = cmp.Or(s.User, user), cmp.Or(s.Password, Secret(password))

	rest, query, _ := strings.Cut(rest[at+1:], "?")
	hosts, path, _ := strings.Cut(rest, "/")
	e := Endpoint{Scheme: strings.ToLower(scheme), Hosts: strings.Split(hosts, ",")}
	var pathErr, queryErr error
	e.Path, pathErr = url.PathUnescape(strings.Trim(path, "/"))
	e.Query, queryErr = url.ParseQuery(query)
	if pathErr != nil || queryErr != nil || slices.ContainsFunc(e.Hosts, isBadHost) {
		return keyError("url", "the host, port, path or options are not valid; expected a URL such as %s", sinkExample)
	}
	for option := range e.Query {
		if option = strings.ToLower(option); strings.Contains(option, "password") || strings.Contains(option, "token") {
			return keyError("url", "a password does not belong among the URL's options; use the password key")
		}
	}
	s.Endpoint = e
	return nil
}

func isBadHost(host string) bool {
	_, err := parseAddress(host)
	return err != nil
}

func (s *Sink) chooseOutput(in *Instance) error {
	// With nested_json, JSON's null and SQL's NULL look the same.
	i := slices.IndexFunc(in.Outputs, func(o Output) bool {
		return o.Format == "json" && !o.NestedJSON && (s.Output == "" || s.Output == o.Prefix)
	})
	if i < 0 {
		return keyError("output", "a sink reads a json output without nested_json: name the prefix of one here, or add one to outputs, such as {prefix: sinks.%s}", in.Name)
	}
	s.Output = in.Outputs[i].Prefix
	for _, source := range in.Sources {
		if source.Dir != "" {
			return errors.New("a sink starts with a copy of the tables, which a folder of binlog files does not have: read a server")
		}
	}
	return nil
}

func (s *Sink) validate() error {
	switch _, err := s.CurrentPassword(); {
	case s.Password != "" && s.PasswordFile != "":
		return keyError("password_file", "set a password or password_file, not both")
	case err != nil:
		return under("password_file", err)
	case s.Redis != RedisSink{} && !strings.HasPrefix(s.Endpoint.Scheme, "redis"):
		return keyError("redis", "these settings are only for a redis URL; remove them")
	}
	for i, m := range s.Mappings {
		key := fmt.Sprintf("mappings[%d].table", i)
		if !strings.Contains(m.Table, ".") {
			return keyError(key, "expected schema.table, such as shop.book")
		}
		if slices.ContainsFunc(s.Mappings[:i], func(earlier Mapping) bool { return strings.EqualFold(earlier.Table, m.Table) }) {
			return keyError(key, "%s has a mapping already; merge the two", m.Table)
		}
	}
	return cmp.Or(s.Tables.validate(), s.TLS.validate())
}
