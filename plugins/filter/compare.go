package filter

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/sluice-cdc/sluice/sdk/abi"
	"github.com/sluice-cdc/sluice/sdk/plugin"
)

// ordering returns the way to compare values of two kinds, or nil if there is none.
func ordering(a, b abi.Kind) func(a, b plugin.Value) int {
	numeric := func(k abi.Kind) bool { return k <= abi.Decimal }
	dated := func(k abi.Kind) bool { return k == abi.Date || k == abi.DateTime || k == abi.Timestamp }
	switch {
	case a == abi.Int && b == abi.Int:
		return func(a, b plugin.Value) int { return cmp.Compare(a.Int(), b.Int()) }
	case numeric(a) && numeric(b):
		return func(a, b plugin.Value) int { return compareDecimals(a.String(), b.String()) }
	case numeric(a) || numeric(b):
		return nil
	case a == abi.Time || b == abi.Time:
		return func(a, b plugin.Value) int {
			return compareDecimals(strings.ReplaceAll(a.String(), ":", ""), strings.ReplaceAll(b.String(), ":", ""))
		}
	case dated(a) || dated(b):
		return func(a, b plugin.Value) int { return strings.Compare(instant(a.String()), instant(b.String())) }
	}
	return func(a, b plugin.Value) int { return bytes.Compare(a.Data, b.Data) }
}

// compareDecimals compares the digits themselves, since a float64 would round BIGINT and DECIMAL.
func compareDecimals(a, b string) int {
	signA, wholeA, fractionA := split(a)
	signB, wholeB, fractionB := split(b)
	return cmp.Or(cmp.Compare(signA, signB),
		signA*cmp.Or(cmp.Compare(len(wholeA), len(wholeB)), strings.Compare(wholeA, wholeB), strings.Compare(fractionA, fractionB)))
}

func split(decimal string) (sign int, whole, fraction string) {
	digits, negative := strings.CutPrefix(decimal, "-")
	whole, fraction, _ = strings.Cut(digits, ".")
	whole, fraction = strings.TrimLeft(whole, "0"), strings.TrimRight(fraction, "0")
	switch {
	case whole == "" && fraction == "":
		return 0, "", ""
	case negative:
		return -1, whole, fraction
	}
	return 1, whole, fraction
}

// instant spells a date or a time of day without what adds nothing, so that text order is time order.
func instant(text string) string {
	const date = len("2026-12-25")
	if len(text) <= date {
		return text
	}
	return text[:date] + strings.TrimRight(text[date+1:], "0:.Z")
}
