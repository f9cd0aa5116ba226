package plugindev

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
)

// Result is the outcome of one case.
type Result struct {
	Case string `json:"case"`
	// Verdict is ok, updated or failed.
	Verdict string `json:"verdict"`
	Reason  string `json:"reason,omitempty"`
}

func (r Result) String() string {
	if r.Reason != "" {
		return "FAIL    " + r.Case + "\n    " + strings.ReplaceAll(r.Reason, "\n", "\n    ")
	}
	return fmt.Sprintf("%-8s%s", r.Verdict, r.Case)
}

// Test compares what the plugin makes of each case with the case's .expected file.
func (s *Suite) Test(ctx context.Context) ([]Result, error) { return s.each(ctx, compare) }

// Update writes what the plugin makes of each case to the case's .expected file.
func (s *Suite) Update(ctx context.Context) ([]Result, error) { return s.each(ctx, update) }

func (s *Suite) each(ctx context.Context, decide func(expected string, got []byte) (verdict string, err error)) ([]Result, error) {
	var results []Result
	failed := 0
	for _, path := range s.cases {
		result := Result{Case: path}
		got, err := s.run(ctx, path)
		if ctx.Err() != nil {
			return results, ctx.Err()
		}
		if err == nil {
			result.Verdict, err = decide(sibling(path, ".expected"), got)
		}
		if err != nil {
			failed++
			result.Verdict, result.Reason = "failed", strings.TrimSpace(err.Error())
		}
		fmt.Fprintln(s.out, result)
		if n := bytes.Count(append([]byte("\n"), got...), []byte("\n"+`{"op":"fail"`)); n > 0 && result.Verdict == "updated" {
			fmt.Fprintf(s.out, "warning: the plugin failed on %d of its changes, and %s now expects that\n", n, sibling(path, ".expected"))
		}
		results = append(results, result)
	}
	if failed > 0 {
		return results, fmt.Errorf("%d of %d cases failed", failed, len(s.cases))
	}
	return results, nil
}

func (s *Suite) run(ctx context.Context, path string) ([]byte, error) {
	counted := counters{}
	steps, err := s.load(ctx, path, plugin.Env{Log: logTo(s.out), Count: func(_, name string, n uint64) { counted[name] += n }})
	if err != nil {
		return nil, err
	}
	outcomes, err := play(ctx, s.chain, steps)
	if err != nil {
		return nil, err
	}
	if len(counted) > 0 {
		outcomes = append(outcomes, outcome{Op: "count", Counters: counted})
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	for _, o := range outcomes {
		err = cmp.Or(err, encoder.Encode(o))
	}
	return text.Bytes(), err
}

// readExpected passes over blank lines and the spaces around a line.
func readExpected(path string) (want []byte, err error) {
	text, err := readText(path)
	for line := range bytes.Lines(text) {
		if line = bytes.TrimSpace(line); len(line) > 0 {
			want = append(append(want, line...), '\n')
		}
	}
	return want, err
}

func compare(expected string, got []byte) (string, error) {
	want, err := readExpected(expected)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("there is no %s: write it with --update", expected)
	case err != nil:
		return "", err
	case !bytes.Equal(want, got):
		_, changes, _ := bytes.Cut(diff.Diff(expected, want, "the plugin's output", got), []byte("\n"))
		return "", fmt.Errorf("%sIf the output is right, accept it with --update.", changes)
	}
	return "ok", nil
}

func update(expected string, got []byte) (string, error) {
	if want, err := readExpected(expected); err == nil && bytes.Equal(want, got) {
		return "ok", nil
	}
	return "updated", os.WriteFile(expected, got, 0o666)
}
