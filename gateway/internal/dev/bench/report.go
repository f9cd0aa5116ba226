package main

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"
)

// series is one figure from each run.
type series []float64

func (s series) median() float64 { return slices.Sorted(slices.Values(s))[len(s)/2] }

func (s series) String() string {
	if len(s) == 0 {
		return ""
	}
	if len(s) == 1 {
		return fmt.Sprintf("%.2f", s[0])
	}
	return fmt.Sprintf("%.2f (%.2f-%.2f)", s.median(), slices.Min(s), slices.Max(s))
}

// result is a workload's runs.
type result struct {
	workload
	rates, ratios, microseconds, megabytes, restarts series
}

func (r *result) add(rows int, sluice, other sample) {
	r.rates = append(r.rates, float64(rows)/sluice.elapsed.Seconds())
	r.microseconds = append(r.microseconds, float64(sluice.cpu.Microseconds())/float64(rows))
	r.megabytes, r.restarts = append(r.megabytes, float64(sluice.peakBytes)/1e6), append(r.restarts, float64(sluice.restart))
	if other.elapsed > 0 {
		r.ratios = append(r.ratios, other.elapsed.Seconds()/sluice.elapsed.Seconds())
	}
}

func (r *result) verdict() string {
	switch {
	case r.target == 0:
		return ""
	case r.ratios.median() < r.target:
		return fmt.Sprintf("%.2f, missed", r.target)
	}
	return fmt.Sprintf("%.2f", r.target)
}

func printResults(w io.Writer, results []*result) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "workload\trows/s\tratio (range)\tof\ttarget\tCPU µs/row\tpeak MB (target 256)\trestart")
	for _, r := range results {
		restart := ""
		if median := time.Duration(r.restarts.median()); median > 0 {
			restart = median.Round(10 * time.Millisecond).String()
		}
		fmt.Fprintf(table, "%s\t%.0f\t%s\t%s\t%s\t%.1f\t%.0f\t%s\n", r.name, r.rates.median(), r.ratios, r.against.name, r.verdict(),
			r.microseconds.median(), slices.Max(r.megabytes), restart)
	}
	return table.Flush()
}
