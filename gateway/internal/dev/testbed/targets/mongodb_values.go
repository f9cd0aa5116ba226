package targets

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"net/url"
	"strconv"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/sluice-cdc/sluice/sdk/abi"
)

// mongoScale returns the last number of a type such as decimal(10,2) or datetime(3).
func mongoScale(c abi.Column) int {
	before, _, _ := strings.Cut(c.Type, ")")
	if c.Kind == abi.Decimal && !strings.Contains(before, ",") {
		return 0
	}
	scale, _ := strconv.Atoi(before[strings.LastIndexAny(before, "(,")+1:])
	return scale
}

func mongoLayout(c abi.Column) string {
	fraction := strings.TrimSuffix("."+strings.Repeat("0", mongoScale(c)), ".")
	switch c.Kind {
	case abi.Date:
		return time.DateOnly
	case abi.Timestamp:
		return "2006-01-02T15:04:05" + fraction + "Z"
	}
	return time.DateTime + fraction
}

// mongoText spells a stored value as a json message does.
func mongoText(c abi.Column, value any) string {
	if c.Kind == abi.JSON || c.Kind == abi.Vector {
		value = mongoPlain(value)
	}
	switch v := value.(type) {
	case string:
		if c.Kind != abi.JSON {
			return v
		}
	case float64:
		// As 32 bits, this one is just below the limit from which a message has no exponent.
		if c.Kind == abi.Float && math.Abs(v) == 1e-6 {
			return strings.Replace(fmt.Sprint(v), "e-0", "e-", 1)
		}
	case bson.Binary:
		return string(v.Data)
	case bson.DateTime:
		return v.Time().UTC().Format(mongoLayout(c))
	case bson.Decimal128:
		if exact, ok := new(big.Rat).SetString(v.String()); ok && c.Kind == abi.Decimal {
			return exact.FloatString(mongoScale(c))
		}
		return v.String()
	}
	text, err := json.Marshal(value)
	if err != nil {
		return fmt.Sprint(value)
	}
	return string(text)
}

// mongoPlain turns nested BSON into what encoding/json writes as the original document.
func mongoPlain(value any) any {
	switch v := value.(type) {
	case bson.D:
		object := map[string]any{}
		for _, e := range v {
			if text, ok := e.Value.(string); ok && e.Key == "%json" {
				return json.RawMessage(text)
			}
			key, _ := url.PathUnescape(e.Key)
			object[key] = mongoPlain(e.Value)
		}
		return object
	case bson.A:
		for i := range v {
			v[i] = mongoPlain(v[i])
		}
	case bson.Decimal128:
		return json.Number(v.String())
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return strings.TrimPrefix(strings.Replace(fmt.Sprint(v), "Inf", "Infinity", 1), "+")
		}
	}
	return value
}

// mongoValue gives a value its BSON type. What does not parse stays text.
func mongoValue(c abi.Column, text string) (value any) {
	var err error
	switch value = text; c.Kind {
	case abi.Int, abi.Uint:
		value, err = strconv.ParseInt(text, 10, 64)
	case abi.Float, abi.Double:
		value, err = strconv.ParseFloat(text, 64)
	case abi.Decimal:
		value, err = bson.ParseDecimal128(text)
	case abi.Bytes:
		value = []byte(text)
	case abi.Date, abi.DateTime, abi.Timestamp:
		if mongoScale(c) <= 3 {
			value, err = time.Parse(mongoLayout(c), text)
		}
	case abi.JSON, abi.Vector:
		err = json.Unmarshal([]byte(text), &value)
	}
	if err != nil {
		return text
	}
	return value
}
