package mongodb

import (
	"encoding/binary"
	"math"
	"math/big"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

func appendInteger(dst []byte, field string, n int64, narrow bool) []byte {
	if narrow && n == int64(int32(n)) {
		return bsoncore.AppendInt32Element(dst, field, int32(n))
	}
	return bsoncore.AppendInt64Element(dst, field, n)
}

// parseDecimal fails for a number that 34 digits cannot hold. Zeros at its end need no room.
func parseDecimal(text string) (d bson.Decimal128, ok bool) {
	unsigned, negative := strings.CutPrefix(text, "-")
	whole, fraction, _ := strings.Cut(unsigned, ".")
	// The driver's parser is slow, and most numbers are short.
	if digits, err := strconv.ParseUint(whole+fraction, 10, 64); err == nil && len(fraction) < 100 {
		const bias, shift = 6176, 49
		high := uint64(bias-len(fraction)) << shift
		if negative && digits != 0 {
			high |= 1 << 63
		}
		return bson.NewDecimal128(high, digits), true
	}
	d, err := bson.ParseDecimal128(text)
	return d, err == nil && significant(d.String()) == significant(text)
}

// significant returns a number's digits without the zeros at either end. Rounding changes them.
func significant(number string) string {
	if i := strings.IndexAny(number, "eE"); i >= 0 {
		number = number[:i]
	}
	return strings.Trim(strings.Replace(number, ".", "", 1), "-0")
}

// exactNumber returns nil for what is not a finite number.
func exactNumber(v bson.RawValue) *big.Rat {
	switch v.Type {
	case bson.TypeInt32, bson.TypeInt64:
		return big.NewRat(v.AsInt64(), 1)
	case bson.TypeDouble:
		return new(big.Rat).SetFloat64(v.Double())
	case bson.TypeDecimal128:
		exact, _ := new(big.Rat).SetString(v.Decimal128().String())
		return exact
	}
	return nil
}

// spellFloat writes a FLOAT or a DOUBLE as a json message does.
func spellFloat(f float64, kind abi.Kind) string {
	if kind != abi.Float {
		return string(format.AppendDouble(nil, binary.LittleEndian.AppendUint64(nil, math.Float64bits(f))))
	}
	// Going through the text keeps the number from being rounded twice.
	f, _ = strconv.ParseFloat(strconv.FormatFloat(f, 'e', -1, 64), 32)
	return string(format.AppendFloat(nil, binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(f)))))
}
