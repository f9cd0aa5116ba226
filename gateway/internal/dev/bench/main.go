// Command bench drains prepared backlogs through the sluice binary and through go-mysql alone, and
// prints their ratios. Both run against one server in one run, so the ratios hold where the rates do not.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/testbed/mysqld"
)

// workload is one line of the report.
type workload struct {
	name    string
	backlog *backlog
	// settings are the lines of the instance's file besides its source.
	settings string
	target   float64
	// snapshot reads the backlog's table and not its binlog, against a bare SELECT.
	snapshot bool
}

func main() {
	rows := flag.Int("rows", 1_000_000, "rows in the backlog of large transactions; the other has a fifth as many")
	runs := flag.Int("runs", 5, "runs of each workload")
	only := flag.String("only", "", "run only the workloads that match this `regexp`")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := bench(ctx, flag.Arg(0), *rows, *runs, *only)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func bench(ctx context.Context, binary string, rows, runs int, only string) error {
	selected, err := regexp.Compile(only)
	if err != nil || binary == "" || runs < 1 {
		return errors.Join(errors.New("usage: bench [-rows N] [-runs N] [-only REGEXP] SLUICE_BINARY"), err)
	}
	db, err := mysqld.Start(ctx, mysqld.Options{})
	if err != nil {
		return err
	}
	defer db.Close()
	large, single := &backlog{db: db, rows: rows, perTransaction: 100}, &backlog{db: db, rows: rows / 5, perTransaction: 1}
	const mask = "plugins: [{use: mask, with: {columns: {'bench.*.pad': redact}}}]"
	workloads := []workload{
		{"100 rows a transaction", large, "", 1.0, false},
		{"the same through mask", large, mask, 0.7, false},
		{"1 row a transaction", single, "", 0.35, false},
		{"the same with pack", single, "outputs: [{format: json, pack: true}]", 1.0, false},
		{"snapshot against SELECT", large, `tables: {include: ['bench\.t100']}`, 0.5, true},
	}
	report := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer report.Flush()
	fmt.Fprintf(report, "MySQL %s, median of %d runs\tbaseline rows/s\tSluice rows/s\tratio (range)\ttarget\tpeak MB\trestart\n", db.Version, runs)
	for _, w := range slices.DeleteFunc(workloads, func(w workload) bool { return !selected.MatchString(w.name) }) {
		fmt.Fprintln(os.Stderr, "measuring:", w.name)
		line, err := w.measure(ctx, binary, runs)
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		fmt.Fprintln(report, line)
	}
	return nil
}

// measure alternates the two readers, so that both meet the same weather.
func (w workload) measure(ctx context.Context, binary string, runs int) (string, error) {
	var baselines, rates, ratios, peaks, restarts []float64
	bare := w.backlog.baseline
	if w.snapshot {
		bare = w.backlog.bareSelect
	}
	for range runs {
		baseline, err := bare(ctx)
		if err != nil {
			return "", err
		}
		r, err := drain(ctx, binary, w)
		if err != nil {
			return "", err
		}
		baselines = append(baselines, float64(w.backlog.rows)/baseline.Seconds())
		rates = append(rates, float64(w.backlog.rows)/r.elapsed.Seconds())
		ratios = append(ratios, baseline.Seconds()/r.elapsed.Seconds())
		peaks, restarts = append(peaks, float64(r.peakBytes)/1e6), append(restarts, float64(r.restart))
	}
	return fmt.Sprintf("%s\t%.0f\t%.0f\t%.2f (%.2f-%.2f)\t%.2f\t%.0f\t%s", w.name, median(baselines), median(rates),
		median(ratios), slices.Min(ratios), slices.Max(ratios), w.target, slices.Max(peaks),
		time.Duration(median(restarts)).Round(time.Millisecond)), nil
}

func median(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
