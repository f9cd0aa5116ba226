package cli

import (
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

func leaves(cmd *cobra.Command) (all []*cobra.Command) {
	if !cmd.HasSubCommands() {
		return []*cobra.Command{cmd}
	}
	for _, sub := range cmd.Commands() {
		all = append(all, leaves(sub)...)
	}
	return all
}

func TestEveryCommandHasJSONAndIsInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, cmd := range leaves(newRoot()) {
		name := strings.TrimPrefix(cmd.CommandPath(), "sluice ")
		if cmd.Flag("json") == nil && name != "run" {
			t.Errorf("%s lacks --json", name)
		}
		if !strings.Contains(string(manual), "`"+name) && !strings.Contains(string(manual), cmd.CommandPath()) {
			t.Errorf("docs/commands.md lacks %s", name)
		}
	}
}

func TestEveryCommandHasExamplesThatItAccepts(t *testing.T) {
	word := regexp.MustCompile(`"[^"]*"|'[^']*'|\S+`)
	for _, documented := range leaves(newRoot()) {
		examples := regexp.MustCompile(documented.CommandPath()+`[^;>\n]*`).FindAllString(documented.Example, -1)
		if len(examples) == 0 {
			t.Errorf("%s has no example", documented.CommandPath())
		}
		for _, example := range examples {
			cmd, args, err := newRoot().Find(word.FindAllString(example, -1)[1:])
			if err == nil {
				err = cmd.ParseFlags(args)
			}
			if err == nil {
				err = cmd.ValidateArgs(cmd.Flags().Args())
			}
			if err != nil {
				t.Errorf("%s: %v", example, err)
			}
		}
	}
}

func TestExitStatusTellsAWrongCommandLineFromAFailure(t *testing.T) {
	t.Chdir(t.TempDir())
	for line, want := range map[string]int{
		"chek": exitUsage, "check": exitUsage, "cursor shw": exitUsage, "status --jsn": exitUsage, "schema show": exitUsage, "verify book": exitUsage,
		"snapshot start": exitUsage, "snapshot status --wait --json": exitUsage, "dead-letters replay x": exitUsage, "import canal conf": exitUsage,
		"sink pause": exitUsage, "sink pause redis://127.0.0.1": exitUsage, "sink recopy redis book": exitUsage, "sink recopy redis --wait --json": exitUsage,
		"verify a.b --sink redis --output cdc": exitUsage, "verify a.b --sink redis://127.0.0.1": exitUsage, "verify a.b --sink=": exitUsage,
		"status --api sluice.example.com": exitUsage,
		"check --config missing.yaml":     exitFailed, "token": exitFailed, "status": exitUnavailable, "status --token-file missing": exitDenied,
	} {
		root := newRoot()
		root.SetArgs(strings.Fields(line))
		root.SetOut(io.Discard)
		if err := root.Execute(); err == nil || exitStatus(err) != want {
			t.Errorf("sluice %s: %v, with status %d; want %d", line, err, exitStatus(err), want)
		}
	}
}

func TestColourIsForTerminalsThatWantIt(t *testing.T) {
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil || !term.IsTerminal(int(terminal.Fd())) {
		t.Skip("there is no pseudo-terminal")
	}
	defer terminal.Close()
	file, err := os.Create(t.TempDir() + "/out")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	t.Setenv("TERM", "xterm")
	paint := func(out *os.File, noColour string) string {
		t.Setenv("NO_COLOR", noColour)
		defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
		os.Stdout = out
		return red.paint("x")
	}
	if got := paint(terminal, "") + paint(terminal, "1") + paint(file, ""); got != "\x1b[31mx\x1b[0mxx" {
		t.Errorf("got %q", got)
	}
}
