package mirror

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/gateway/internal/format/jsonformat"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

var awkwardText = rapid.StringOfN(rapid.RuneFrom([]rune("a\"\\{}[],:\n\x00书")), 0, 6, -1)

func drawValue(t *rapid.T, kind abi.Kind) []byte {
	float := func() []byte {
		return binary.LittleEndian.AppendUint32(nil, math.Float32bits(rapid.SampledFrom([]float32{0, 0.1, -1e30, float32(math.Inf(-1))}).Draw(t, "float")))
	}
	switch kind {
	case abi.Int, abi.Uint:
		return binary.LittleEndian.AppendUint64(nil, rapid.Uint64().Draw(t, "integer"))
	case abi.Float:
		return float()
	case abi.Vector:
		return append(float(), float()...)
	case abi.Bytes:
		return rapid.SliceOfN(rapid.Byte(), 0, 5).Draw(t, "bytes")
	default:
		return []byte(awkwardText.Draw(t, "text"))
	}
}

// A copy and a verification rely on a row being the same, whether it came by SELECT or through the stream.
func TestARowIsTheSameFromAMessageAndFromTheSource(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		shape, l := &change.Table{}, &layout{}
		for _, name := range rapid.SliceOfNDistinct(awkwardText, 1, 5, rapid.ID).Draw(t, "names") {
			c := abi.Column{Name: name, Type: "bigint", Kind: rapid.SampledFrom([]abi.Kind{abi.Int, abi.Uint, abi.Float, abi.Vector, abi.Bytes, abi.Text, abi.JSON}).Draw(t, "kind")}
			shape.Columns, l.names, l.Columns = append(shape.Columns, c), append(l.names, name), append(l.Columns, sink.NewColumn(c))
		}
		batch := change.Batch{Table: shape, Op: abi.Insert, Index: make([]uint64, rapid.IntRange(1, 3).Draw(t, "rows"))}
		for range batch.Index {
			data, start := codec.StartRow(batch.Data, len(shape.Columns))
			for i, c := range shape.Columns {
				state := rapid.SampledFrom([]abi.State{abi.Present, abi.Present, abi.Null}).Draw(t, "state")
				if state == abi.Present {
					data = append(data, drawValue(t, c.Kind)...)
				}
				codec.EndValue(data, start, i, state)
			}
			batch.Data = data
		}
		var out format.Buffer
		encoder, err := jsonformat.New(conf.Output{BigintAsString: rapid.Bool().Draw(t, "quoted")}).Table(shape, 1)
		if err == nil {
			err = encoder.Rows(&out, &change.Txn{}, &change.Routed{Batch: batch})
		}
		if err != nil {
			t.Fatal(err)
		}
		_, text, _ := strings.Cut(string(out.Messages[0].Data), `,"rows":[`)
		var streamed []sink.Row
		var flat []byte
		err = l.project(&shape.Table).eachChange(text, func(_, after sink.Row) error {
			row, err := flatten(shape.Columns, after, func(i int) int { return i })
			streamed, flat = append(streamed, after), append(flat, row...)
			return err
		})
		if selected := l.project(&shape.Table).appendRows(nil, &batch); err != nil || !slices.EqualFunc(streamed, selected, slices.Equal) {
			t.Fatalf("%s gives %q, %v; want %q", text, streamed, err, selected)
		}
		if !slices.Equal(flat, batch.Data) {
			t.Fatalf("%s is not flattened to what it was", text)
		}
	})
}

func TestRowsThatDoNotFitTheirShapeAreAnError(t *testing.T) {
	shape := &abi.Table{Columns: []abi.Column{{Name: "id", Kind: abi.Int}, {Name: "b", Kind: abi.Bytes}}}
	l := &layout{names: []string{"id", "b"}, Table: sink.Table{Columns: make([]sink.Column, 2)}}
	for _, text := range []string{``, `{}]}`, `{"after":{"other":1}}]}`, `{"after":{"id":1`, `{"after":{"id":1,"b":"!"}}]}`, `{"after":{"id":1,"b":"`} {
		if err := l.project(shape).eachChange(text, func(_, _ sink.Row) error { return nil }); err == nil {
			t.Errorf("%s was read", text)
		}
	}
}

func TestOnlyAHarmlessAlterNeedsNoCopy(t *testing.T) {
	for sql, want := range map[string]bool{
		"ALTER TABLE t ADD INDEX (a), DROP KEY b":        true,
		"ALTER TABLE t ALTER a DROP DEFAULT":             true,
		"ALTER TABLE t COMMENT 'x', RENAME INDEX a TO b": true,
		"ALTER TABLE t DROP a, ADD a INT DEFAULT 7":      false,
		"ALTER TABLE t DROP key$1, ADD key$1 INT":        false,
		"alter table t modify a int auto_increment":      false,
		"ALTER IGNORE TABLE t ADD UNIQUE (a)":            false,
		"ALTER TABLE t /*!50100CHANGE a b INT*/":         false,
		"ALTER TABLE t CONVERT TO CHARACTER SET latin1":  false,
		"": false,
	} {
		if got := keepsValues(sql); got != want {
			t.Errorf("%q: got %t", sql, got)
		}
	}
}
