package conf

import (
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"
)

// scalar reads a value by the type that its key has, so quotes make no difference.
func (r *reader) scalar(node *yaml.Node, t reflect.Type, tag reflect.StructTag) (any, error) {
	if node.Kind != yaml.ScalarNode {
		return nil, fmt.Errorf("expected a single value, found %s; put a value that begins with { or [ in 'single quotes'", describe(node))
	}
	if tag.Get("conf") == "url" {
		text, err := r.expandURL(strings.TrimSpace(node.Value))
		return Secret(text), err
	}
	text, err := r.expand(node.Value, verbatim)
	if err != nil || t == reflect.TypeFor[Secret]() {
		return Secret(text), err
	}
	text = strings.TrimSpace(text)
	switch value := reflect.New(t).Elem(); {
	case t == reflect.TypeFor[Size]():
		return parseSize(text)
	case t == reflect.TypeFor[time.Duration]():
		return parseDuration(text)
	case t == reflect.TypeFor[time.Time]():
		return parseTime(text)
	case t.Kind() == reflect.Bool:
		return parseBool(text)
	case value.CanInt():
		return parseCount(text, t.Bits()-1)
	case value.CanUint():
		return parseCount(text, t.Bits())
	case value.CanFloat():
		return strconv.ParseFloat(text, t.Bits())
	}
	return r.text(text, tag)
}

func (r *reader) text(text string, tag reflect.StructTag) (string, error) {
	switch role, choices := tag.Get("conf"), strings.Fields(tag.Get("oneof")); {
	case text == "":
	case len(choices) > 0:
		return oneOf(text, choices)
	case role == "format" && len(r.formats) > 0:
		return oneOf(text, r.formats)
	case role == "listen":
		return text, checkListen(text)
	case role == "path", role == "module" && isModulePath(text):
		return r.path(text)
	case role == "module" && !strings.Contains(text, ":"): // a stock plugin
		return strings.ToLower(text), nil
	}
	return text, nil
}

func isModulePath(use string) bool {
	return !strings.HasPrefix(use, "store:") && (strings.ContainsAny(use, `/\`) || strings.EqualFold(filepath.Ext(use), ".wasm"))
}

func (r *reader) path(path string) (string, error) {
	if r.trust == remote {
		return "", errors.New("a definition sent over the API cannot name a file on the host")
	}
	if path == "~" || strings.HasPrefix(path, "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("%w, so write the whole path in place of ~", err)
		}
		path = home + path[1:]
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(r.dir, path)
	}
	return filepath.Abs(path)
}

var variable = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_]\w*)(:-[^}]*)?\}`)

func verbatim(text string) string { return text }

// expand replaces ${VAR} and ${VAR:-fallback}, passing each value through escape.
func (r *reader) expand(text string, escape func(string) string) (string, error) {
	if r.trust == commandLine {
		return text, nil
	}
	var err error
	text = variable.ReplaceAllStringFunc(text, func(reference string) string {
		parts := variable.FindStringSubmatch(reference)
		name, fallback := parts[1], parts[2]
		value, set := os.LookupEnv(name)
		switch {
		case name == "":
			return "${"
		case r.trust == remote:
			err = fmt.Errorf("a definition sent over the API cannot read ${%s}; write $${ for a literal ${", name)
		case value == "" && fallback != "":
			return escape(strings.TrimPrefix(fallback, ":-"))
		case !set:
			err = fmt.Errorf("the variable %s is not set; export it, or write $${ for a literal ${", name)
		}
		return escape(value)
	})
	if err != nil {
		return "", err
	}
	return text, nil
}

func oneOf(text string, choices []string) (string, error) {
	if choice, ok := match(text, choices); ok {
		return choice, nil
	}
	return "", fmt.Errorf("%.40q is not one of %s", text, strings.Join(choices, ", "))
}

func checkListen(address string) error {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return errors.New("expected host:port with a port up to 65535, such as 127.0.0.1:8089")
	}
	return nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("expected true or false, found %.40q", text)
}

func parseCount(text string, bits int) (uint64, error) {
	n, err := strconv.ParseUint(text, 10, bits)
	if errors.Is(err, strconv.ErrRange) {
		return 0, fmt.Errorf("%.40s is more than the limit of %d", text, n)
	}
	if err != nil {
		return 0, fmt.Errorf("expected a whole number, 0 or more, found %.40q", text)
	}
	return n, nil
}

func parseSize(text string) (Size, error) {
	// The library drops commas, which would read 1,5GB as 15 GB.
	n, err := humanize.ParseBytes(text)
	if err != nil || n == 0 || n > math.MaxInt64 || strings.Contains(text, ",") {
		return 0, fmt.Errorf("expected a size above zero, such as 512KiB or 1.5GB, found %.40q", text)
	}
	return Size(n), nil
}

var days = regexp.MustCompile(`[\d.]+d`)

func parseDuration(text string) (time.Duration, error) {
	inHours := days.ReplaceAllStringFunc(strings.ReplaceAll(strings.ToLower(text), " ", ""), func(part string) string {
		n, err := strconv.ParseFloat(strings.TrimSuffix(part, "d"), 64)
		if err != nil {
			return part
		}
		return strconv.FormatFloat(n*24, 'f', -1, 64) + "h"
	})
	d, err := time.ParseDuration(inHours)
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("expected a duration above zero with its unit, such as 500ms, 15s, 2h or 7d, found %.40q", text)
	}
	return d, nil
}

var zoneWithoutColon = regexp.MustCompile(`([+-]\d\d)(\d\d)$`)

func parseTime(text string) (time.Time, error) {
	compact := strings.ReplaceAll(strings.Replace(strings.ToUpper(text), " ", "T", 1), " ", "")
	t, err := time.Parse(time.RFC3339, zoneWithoutColon.ReplaceAllString(compact, "$1:$2"))
	if err != nil {
		return t, fmt.Errorf("expected a time with its zone, such as 2026-12-25T10:00:00Z or 2026-12-25 18:00:00+08:00, found %.40q", text)
	}
	return t.UTC(), nil
}
