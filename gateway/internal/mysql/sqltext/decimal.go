// Package sqltext prints MySQL's decimals and times, which rows and JSON documents both hold.
package sqltext

import "errors"

// errDecimal reports bytes that are not a DECIMAL of the stated precision and scale.
var errDecimal = errors.New("a DECIMAL is malformed")

// A DECIMAL is stored in groups of nine digits, counted outwards from the point.
const groupDigits = 9

var (
	groupSize = [groupDigits + 1]int{0, 1, 1, 2, 2, 3, 3, 4, 4, 4}
	powers    = [groupDigits + 1]uint32{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}
)

// DecimalSize returns the bytes that a DECIMAL takes, or 0 if there is no such type.
func DecimalSize(precision, scale int) int {
	if scale < 0 || scale > precision {
		return 0
	}
	size := func(digits int) int { return digits/groupDigits*4 + groupSize[digits%groupDigits] }
	return size(precision-scale) + size(scale)
}

// AppendDecimal appends a stored DECIMAL with all the digits of its scale.
func AppendDecimal(dst, stored []byte, precision, scale int) ([]byte, error) {
	if len(stored) == 0 || len(stored) != DecimalSize(precision, scale) {
		return dst, errDecimal
	}
	groups := groupReader{rest: stored, sign: 0x80}
	if stored[0]&0x80 == 0 {
		groups.invert = 0xff
		dst = append(dst, '-')
	}
	start := len(dst)
	for left := precision - scale; left > 0; {
		digits := (left-1)%groupDigits + 1
		left -= digits
		if group := groups.next(digits); len(dst) > start {
			dst = appendPadded(dst, group, digits)
		} else if group > 0 {
			dst = appendPadded(dst, group, width(group))
		}
	}
	if len(dst) == start {
		dst = append(dst, '0')
	}
	if scale > 0 {
		dst = append(dst, '.')
	}
	for left := scale; left > 0; left -= groupDigits {
		digits := min(left, groupDigits)
		dst = appendPadded(dst, groups.next(digits), digits)
	}
	if groups.overflow {
		return dst, errDecimal
	}
	return dst, nil
}

type groupReader struct {
	rest     []byte
	sign     byte // to take off the next byte
	invert   byte // a negative number has every bit inverted
	overflow bool
}

func (r *groupReader) next(digits int) uint32 {
	var group uint32
	for _, b := range r.rest[:groupSize[digits]] {
		group = group<<8 | uint32(b^r.sign^r.invert)
		r.sign = 0
	}
	r.rest = r.rest[groupSize[digits]:]
	r.overflow = r.overflow || group >= powers[digits]
	return group
}

func width(n uint32) int {
	digits := 1
	for digits < groupDigits && n >= powers[digits] {
		digits++
	}
	return digits
}

// appendPadded appends the last digits of n, with leading zeros.
func appendPadded(dst []byte, n uint32, digits int) []byte {
	dst = append(dst, "000000000"[:digits]...)
	for i := len(dst) - 1; i >= len(dst)-digits; i-- {
		dst[i] += byte(n % 10)
		n /= 10
	}
	return dst
}
