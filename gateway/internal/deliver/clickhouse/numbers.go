package clickhouse

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

func appendInteger(dst []byte, n int64, size int) []byte {
	return binary.LittleEndian.AppendUint64(dst, uint64(n))[:len(dst)+size]
}

func toInteger(raw []byte, signed bool) int64 {
	var whole [8]byte
	copy(whole[:], raw)
	n, unused := int64(binary.LittleEndian.Uint64(whole[:])), 64-8*len(raw)
	if signed {
		return n << unused >> unused
	}
	return n
}

// parseInteger refuses text such as 007 and +7, which would not come back as it is.
func parseInteger(value string, size int, signed bool) (int64, bool) {
	if digits := strings.TrimPrefix(value, "-"); value != "0" && (digits == "" || digits[0] < '1') {
		return 0, false
	}
	if signed {
		n, err := strconv.ParseInt(value, 10, 8*size)
		return n, err == nil
	}
	n, err := strconv.ParseUint(value, 10, 8*size)
	return int64(n), err == nil
}

func appendFloat(dst []byte, value string, kind abi.Kind, size int) ([]byte, bool) {
	precision := 32
	if kind == abi.Double {
		precision = 64
	}
	number, err := strconv.ParseFloat(value, precision)
	if size == 4 {
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(number))), err == nil
	}
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(number)), err == nil
}

func toFloat(raw []byte) float64 {
	if len(raw) == 4 {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(raw)))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(raw))
}

func formatFloat(raw []byte, kind abi.Kind) string {
	number := toFloat(raw)
	if narrow := float32(number); kind == abi.Float && float64(narrow) == number {
		return strings.Trim(string(format.AppendFloat(nil, binary.LittleEndian.AppendUint32(nil, math.Float32bits(narrow)))), `"`)
	}
	return strings.Trim(string(format.AppendDouble(nil, binary.LittleEndian.AppendUint64(nil, math.Float64bits(number)))), `"`)
}

// appendVector does not hold an empty vector, since an empty array stands for NULL.
func appendVector(dst []byte, value string) (_ []byte, held bool) {
	numbers := strings.Trim(value, "[]")
	if numbers == "" {
		return append(dst, 0), false
	}
	dst, held = binary.AppendUvarint(dst, uint64(strings.Count(numbers, ",")+1)), true
	for number := range strings.SplitSeq(numbers, ",") {
		var ok bool
		dst, ok = appendFloat(dst, strings.Trim(number, `"`), abi.Float, 4)
		held = held && ok
	}
	return dst, held
}

func formatVector(raw []byte) sink.Value {
	if len(raw) == 0 {
		return sink.Null
	}
	var list []byte
	for number := range slices.Chunk(raw, 4) {
		list = format.AppendFloat(append(list, ','), number)
	}
	return sink.Value{Text: "[" + string(list[1:]) + "]"}
}

// appendDecimal adds the number's digits as one integer of up to 256 bits. It avoids math/big, which allocates.
func (f *field) appendDecimal(dst []byte, value string) ([]byte, bool) {
	digits, negative := strings.CutPrefix(value, "-")
	whole, fraction, _ := strings.Cut(digits, ".")
	whole, fraction = strings.TrimLeft(whole, "0"), strings.TrimRight(fraction, "0")
	held := digits != "" && len(whole) <= f.digits-f.scale && len(fraction) <= f.scale
	var room [4]uint64
	words := room[:(f.size+7)/8]
	for i := range len(whole) + f.scale {
		var carry uint64
		if i < len(whole) {
			carry = uint64(whole[i] - '0')
		} else if i-len(whole) < len(fraction) {
			carry = uint64(fraction[i-len(whole)] - '0')
		}
		held = held && carry <= 9
		for w := range words {
			high, low := bits.Mul64(words[w], 10)
			words[w], carry = bits.Add64(low, carry, 0)
			carry += high
		}
	}
	var borrow uint64
	for _, word := range words {
		if negative {
			word, borrow = bits.Sub64(0, word, borrow)
		}
		dst = appendInteger(dst, int64(word), min(f.size, 8))
	}
	return dst, held
}

func (f *field) formatDecimal(raw []byte) string {
	slices.Reverse(raw)
	n := new(big.Int).SetBytes(raw)
	if raw[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
	}
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(f.scale)), nil)
	whole, fraction, _ := strings.Cut(new(big.Rat).SetFrac(n, unit).FloatString(f.scale), ".")
	return whole + f.formatFraction(fraction)
}

// formatFraction gives the point and the source's number of digits, or more if they are not zero.
func (f *field) formatFraction(digits string) string {
	digits = strings.TrimRight(digits, "0")
	return strings.TrimSuffix("."+digits+strings.Repeat("0", max(f.source.Scale-len(digits), 0)), ".")
}
