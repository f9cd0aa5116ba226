package cli

import (
	"cmp"
	"encoding/json"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/term"
)

type colour string

const red, green, yellow colour = "\x1b[31m", "\x1b[32m", "\x1b[33m"

func wantsColour() bool {
	return term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

func (c colour) paint(text string) string {
	if c == "" || !wantsColour() {
		return text
	}
	return string(c) + text + "\x1b[0m"
}

// output prints a command's data, as text or as JSON.
type output struct {
	cmd  *cobra.Command
	json bool
}

func outputFlag(cmd *cobra.Command) *output {
	o := &output{cmd: cmd}
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON")
	return o
}

// print writes data as one line of JSON, or else what text writes, with its tabs lined up.
func (o *output) print(data any, text func(w io.Writer)) error {
	if o.json {
		encoder := json.NewEncoder(o.cmd.OutOrStdout())
		encoder.SetEscapeHTML(false)
		return encoder.Encode(data)
	}
	w := tabwriter.NewWriter(o.cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	text(w)
	return w.Flush()
}

// oneLine keeps a user's text from breaking a table or steering the terminal.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}

func commas(n uint64) string { return humanize.Comma(int64(n)) }

func rowCount(n uint64) string { return cmp.Or(counted(n, "rows"), "0 rows") }
