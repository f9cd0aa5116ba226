package main

import (
	"fmt"
	"html"
	"os"
	"slices"
	"strings"
)

// writeChart draws as SVG the workloads that have a target against the baseline.
func writeChart(path string, results []*result) error {
	const left, top, rowHeight, unit, width = 220, 44, 30, 260, 780
	results = slices.DeleteFunc(slices.Clone(results), func(r *result) bool { return r.target == 0 || r.against.name != baseline.name })
	bottom := top + rowHeight*len(results)
	var svg strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	line(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="#222">`, width, bottom+30)
	line(`<rect width="100%%" height="100%%" fill="#fff"/>`)
	line(`<text x="%d" y="22">Rate as a share of go-mysql decoding alone. The mark is the target.</text>`, left)
	for tick := 0.0; tick <= 2; tick += 0.5 {
		line(`<path d="M%.0f %dV%d" stroke="#ddd"/><text x="%[1]f" y="%[4]d" text-anchor="middle">%.1f</text>`, left+tick*unit, top-6, bottom, bottom+18, tick)
	}
	for i, r := range results {
		y, ratio := top+i*rowHeight, r.ratios.median()
		line(`<text x="%d" y="%d" text-anchor="end">%s</text>`, left-10, y+14, html.EscapeString(r.name))
		line(`<rect x="%d" y="%d" width="%.0f" height="20" fill="#3b82c4"/>`, left, y, ratio*unit)
		line(`<path d="M%.0f %dv26" stroke="#222" stroke-width="2"/>`, left+r.target*unit, y-3)
		line(`<text x="%.0f" y="%d">%.2f</text>`, left+max(ratio, r.target)*unit+8, y+14, ratio)
	}
	line(`</svg>`)
	return os.WriteFile(path, []byte(svg.String()), 0o644)
}
