package conf

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"reflect"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	urlExample  = "mysql://user:password@host:3306"
	fileScheme  = "file://"
	firstOffset = 4 // a binlog file's first event follows its magic number
)

// sourceFile is a source as it is written.
type sourceFile struct {
	Source `koanf:",squash"`
	URL    Secret `koanf:"url" conf:"url" secret:"url destination"`
}

// expandURL escapes what variables put in the user and password, so that they may hold any character.
func (r *reader) expandURL(text string) (string, error) {
	at := strings.LastIndex(text, "@") + 1
	if isFolderURL(text) {
		at = 0
	}
	account, err := r.expand(text[:at], url.PathEscape)
	if err != nil {
		return "", err
	}
	rest, err := r.expand(text[at:], verbatim)
	return strings.TrimSpace(account + rest), err
}

func isFolderURL(text string) bool { return strings.HasPrefix(strings.ToLower(text), fileScheme) }

// source reads a source and moves the account out of its url. It sets password and password_file together, so that
// layers override each other's user and password however each was given.
func (r *reader) source(node *yaml.Node, key string) (map[string]any, error) {
	if node.Kind == yaml.ScalarNode {
		node = &yaml.Node{Kind: yaml.MappingNode, Line: node.Line, Content: []*yaml.Node{scalarNode("url"), node}}
	}
	values, err := r.block(node, key, reflect.TypeFor[sourceFile]())
	if err != nil {
		return nil, err
	}
	path, _ := values["password_file"].(string)
	if path != "" {
		if values["password"] != nil {
			return nil, r.fail(node, key, errors.New("set password or password_file, not both"))
		}
		if _, err := (Source{PasswordFile: path}).CurrentPassword(); err != nil {
			return nil, r.fail(node, join(key, "password_file"), err)
		}
		values["password"] = ""
	}
	if err := r.splitURL(values); err != nil {
		return nil, r.fail(node, join(key, "url"), err)
	}
	if values["password"] != nil {
		values["password_file"] = path
	}
	return values, nil
}

// splitURL leaves host:port, or file:// and an absolute path, in values["url"].
// Its errors never quote the URL, where a misplaced password could be anywhere.
func (r *reader) splitURL(values map[string]any) error {
	secret, _ := values["url"].(Secret)
	text := string(secret)
	if text == "" {
		return nil
	}
	if isFolderURL(text) {
		dir, err := r.path(text[len(fileScheme):])
		values["url"] = fileScheme + dir
		return err
	}
	scheme, rest, _ := strings.Cut(text, "://")
	if _, ok := match(scheme, []string{"mysql", "mariadb"}); !ok {
		return errors.New("expected " + urlExample + " or file:///folder/of/binlogs")
	}
	at := strings.LastIndex(rest, "@")
	user, password, _ := strings.Cut(rest[:max(at, 0)], ":")
	for key, escaped := range map[string]string{"user": user, "password": password} {
		value, err := url.PathUnescape(escaped)
		if err != nil {
			return fmt.Errorf("the %s has a %% that is not an escape; write it as %%25, or use the %[1]s key", key)
		}
		if value != "" && values[key] == nil {
			values[key] = value
		}
	}
	address, err := parseAddress(rest[at+1:])
	values["url"] = address
	return err
}

func parseAddress(text string) (string, error) {
	u, err := url.Parse("mysql://" + text)
	if err != nil || u.Hostname() == "" || strings.Contains(u.Host, ",") {
		return "", errors.New("the host or port is not valid; expected " + urlExample)
	}
	port := cmp.Or(u.Port(), defaultPort)
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return "", errors.New("the port must be from 1 to 65535")
	}
	if strings.Trim(u.Path, "/") != "" {
		return "", errors.New(`a binlog covers the whole server, so end the URL at the port; choose databases with tables.include, as in ['shop\..*']`)
	}
	if u.RawQuery != "" || u.Fragment != "" {
		return "", errors.New("the URL takes no options; use the keys beside it, such as tls.mode and timeout")
	}
	return net.JoinHostPort(u.Hostname(), port), nil
}

const startChoices = `oneof:"now earliest snapshot"`

// start returns a whole Start, not a map, so that one layer's start replaces another's.
func (r *reader) start(node *yaml.Node, key string) (start Start, err error) {
	if node.Kind == yaml.ScalarNode {
		at, err := r.scalar(node, reflect.TypeFor[string](), startChoices)
		if err != nil {
			return start, r.fail(node, key, fmt.Errorf("%w, {file, offset}, {gtid} or {time}", err))
		}
		start.At, _ = at.(string)
		return start, nil
	}
	values, err := r.block(node, key, reflect.TypeFor[Start]())
	if err != nil {
		return start, err
	}
	if err := unmarshal(&start, values); err != nil {
		return start, err
	}
	if start.File != "" {
		fill(&start.Offset, firstOffset)
	}
	switch start {
	case Start{}:
	case Start{GTID: start.GTID}, Start{Time: start.Time}:
		return start, nil
	case Start{File: start.File, Offset: start.Offset}:
		if start.File != "" && start.Offset >= firstOffset {
			return start, nil
		}
	}
	return start, r.fail(node, key, errors.New("give exactly one of: file with an offset of 4 or more, gtid, time"))
}

func (f sourceFile) resolve() (Source, error) {
	source := f.Source
	if dir, ok := strings.CutPrefix(string(f.URL), fileScheme); ok {
		source.Dir = dir
	} else {
		source.Address = string(f.URL)
	}
	source.fillDefaults()
	switch {
	case f.URL == "":
		return source, errors.New("url: this key is required, as in " + urlExample)
	case source.Dir != "" && source.Start.At == "snapshot":
		return source, errors.New("start: a folder of binlog files has no tables to snapshot; use earliest")
	case source.Dir == "" && source.User == "":
		return source, errors.New("url: no user is given; expected " + urlExample + ", or the user key")
	}
	if err := source.resolveFailover(); err != nil {
		return source, err
	}
	return source, source.TLS.validate()
}
