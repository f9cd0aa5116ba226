package cli

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/inspect/plugindev"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin/script"
)

func newPluginNew() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "new NAME",
		Short:   "Make a folder with an example plugin, its test and a copy of the SDK",
		Example: "  sluice plugin new tidy --lang ts\n  sluice plugin new tidy --lang rust",
		Args:    cobra.ExactArgs(1),
	}
	language := cmd.Flags().String("lang", "go", "the `language`: ts, go or rust")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("lang", cobra.FixedCompletions([]string{"ts", "go", "rust"}, cobra.ShellCompDirectiveNoFileComp)))
	out := outputFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		next, err := plugindev.Create(args[0], *language)
		if errors.Is(err, plugindev.ErrLanguage) {
			return usageErrorf("%w", err)
		} else if err != nil {
			return err
		}
		return out.print(map[string]string{"folder": args[0]}, func(w io.Writer) {
			fmt.Fprintf(w, "made %s. Next:\n", args[0])
			for _, command := range next {
				fmt.Fprintln(w, "  sluice plugin", command, fault.ShellQuote(args[0]))
			}
		})
	}
	return cmd
}

func newPluginBuild() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "build [DIR|SCRIPT]",
		Example: "  sluice plugin build tidy",
		Short:   "Compile a Go or Rust plugin to DIR/NAME.wasm, or check that a script compiles",
		Args:    cobra.MaximumNArgs(1),
	}
	out := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		module, wasm, err := plugindev.Build(cmd.Context(), pluginDir(args), cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		digest := store.Digest(wasm)
		return out.print(map[string]string{"module": module, "sha256": digest}, func(w io.Writer) {
			if script.IsFile(module) {
				fmt.Fprintf(w, "%s is a script, and needs no build. It compiles, and its sha256 is %s\n", module, digest)
			} else {
				fmt.Fprintln(w, "built", module)
			}
		})
	}
	return cmd
}

func newPluginTest() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "test [DIR|SCRIPT]",
		Example: "  sluice plugin test tidy\n  sluice plugin test tidy.ts --update",
		Short:   "Run a script or a built plugin on files of changes, and compare with the expected output",
		Long: `Run a script or DIR/NAME.wasm, as a gateway would, on each case in the folder testdata beside it:

  CASE.jsonl      changes, as ` + "`sluice tail --json`" + ` prints them
  CASE.expected   what the plugin should make of them; --update writes it
  CASE.yaml       with, limits, types and lookups; settings.yaml serves the cases that have none`,
	}
	update := cmd.Flags().Bool("update", false, "write each case's output to its .expected file")
	out := outputFlag(cmd)
	return withSuite(cmd, out, func(suite *plugindev.Suite) error {
		run := suite.Test
		if *update {
			run = suite.Update
		}
		results, err := run(cmd.Context())
		return errors.Join(err, out.print(results, func(io.Writer) {})) // the suite has printed each as it came
	})
}

func newPluginBench() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "bench [DIR|SCRIPT]",
		Example: "  sluice plugin bench tidy --for 5s",
		Short:   "Print the cost per row of a script or a built plugin",
		Long: `Run the rows of each case in testdata through one copy of the script or of DIR/NAME.wasm, repeated to 500 a batch.
The cost includes handing the rows over and applying the edits. An update counts as one row.`,
	}
	duration := cmd.Flags().Duration("for", time.Second, "how long to run each case")
	out := outputFlag(cmd)
	return withSuite(cmd, out, func(suite *plugindev.Suite) error {
		costs, err := suite.Bench(cmd.Context(), *duration)
		return errors.Join(err, out.print(costs, func(w io.Writer) {
			for _, cost := range costs {
				if cost.SecondsPerRow == 0 {
					fmt.Fprintf(w, "%s\tno cost: the plugin asks for none of these rows\n", cost.Case)
				} else {
					fmt.Fprintf(w, "%s\t%.2f µs per row\t%s rows/s\n", cost.Case, cost.SecondsPerRow*1e6, commas(cost.RowsPerSecond))
				}
			}
		}))
	})
}

func withSuite(cmd *cobra.Command, out *output, run func(*plugindev.Suite) error) *cobra.Command {
	cases := cmd.Flags().String("cases", "", "read the cases from this `folder` (default testdata, beside the plugin)")
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		report := cmd.OutOrStdout()
		if out.json {
			report = cmd.ErrOrStderr()
		}
		suite, err := plugindev.Open(pluginDir(args), *cases, report)
		if err != nil {
			return err
		}
		return errors.Join(run(suite), suite.Close())
	}
	return cmd
}

func pluginDir(args []string) string { return append(args, ".")[0] }
