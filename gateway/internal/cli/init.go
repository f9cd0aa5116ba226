package cli

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
)

//go:embed starter
var starter embed.FS

const starterConfig, starterInstance = "sluice.yaml", "instances/main.yaml"

// initialised holds the paths that init wrote.
type initialised struct {
	Config   string `json:"config,omitempty"`
	Instance string `json:"instance,omitempty"`
	Schemas  string `json:"schemas"`
}

func (i initialised) describe(w io.Writer) {
	if i.Config == "" {
		fmt.Fprintf(w, "The schemas in %s are those of this version.\n", i.Schemas)
		return
	}
	fmt.Fprintf(w, "Put your server and its password in %s, or remove that file to use the console. Then:\n\n  sluice check --config %s\n  sluice run --config %[2]s\n", i.Instance, fault.ShellQuote(i.Config))
}

func newInit() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "init [folder]",
		Short:   "Write a commented configuration to start from",
		Long:    "Write sluice.yaml, instances/main.yaml, and the JSON Schemas with which editors complete and check them.",
		Example: "  sluice init\n  sluice init /etc/sluice --schemas",
		Args:    cobra.MaximumNArgs(1),
	}
	onlySchemas := cmd.Flags().Bool("schemas", false, "write only the schemas, as after an upgrade")
	out := outputFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		dir := filepath.Join(append(args, ".")...)
		written := initialised{Schemas: filepath.Join(dir, "schema")}
		if !*onlySchemas {
			if err := writeStarter(dir); err != nil {
				return err
			}
			written.Config, written.Instance = filepath.Join(dir, starterConfig), filepath.Join(dir, starterInstance)
		}
		if err := writeSchemas(dir); err != nil {
			return err
		}
		return out.print(written, written.describe)
	}
	return cmd
}

// writeStarter's files are private, since passwords are soon typed into them.
func writeStarter(dir string) error {
	names := []string{starterConfig, starterInstance}
	for _, name := range names {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return fmt.Errorf("%s exists, so nothing was written: name another folder", filepath.Join(dir, name))
		}
	}
	for _, name := range names {
		if err := copyOut(starter, "starter/"+name, filepath.Join(dir, name), 0o600); err != nil {
			return err
		}
	}
	return nil
}

func writeSchemas(dir string) error {
	names, err := fs.Glob(conf.Schemas, "*/*")
	for _, name := range names {
		err = errors.Join(err, copyOut(conf.Schemas, name, filepath.Join(dir, name), 0o644))
	}
	return err
}

func copyOut(files embed.FS, name, to string, mode fs.FileMode) error {
	content, err := files.ReadFile(name)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	return os.WriteFile(to, content, mode)
}
