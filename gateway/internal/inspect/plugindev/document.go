package plugindev

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/inspect/jsonrow"
	"github.com/sluice-cdc/sluice/internal/textfile"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

const maxFileSize = 64 << 20

var rowOps = map[string]abi.Op{"insert": abi.Insert, "update": abi.Update, "delete": abi.Delete, "snapshot": abi.Snapshot}

// document is a message of the json format. Only op, the name and the rows are required.
type document struct {
	line int

	Op string
	schema.Name
	Origin  schema.Name
	Key     []string
	Version int
	TS      time.Time
	Source  struct{ Name string }
	Txn     struct{ ID string }
	SQL     string
	Rows    []struct{ Before, After *jsonrow.Row }
	Phase   string

	Kind        string
	RenamedFrom schema.Name `json:"renamed_from"`
	Columns     []column
}

type column struct {
	Name, Type string
	Nullable   bool
	// ComputedFrom is written by hand, for a generated column.
	ComputedFrom []string `json:"computed_from"`
}

func (d *document) txn() *change.Txn {
	return &change.Txn{Source: cmp.Or(d.Source.Name, "test"), ID: cmp.Or(d.Txn.ID, "test:1"), Time: cmp.Or(d.TS, time.Unix(0, 0))}
}

// images lists the rows of a document in the order of a batch.
func (d *document) images() (images []jsonrow.Row) {
	for _, row := range d.Rows {
		for _, image := range []*jsonrow.Row{row.Before, row.After} {
			if image != nil {
				images = append(images, *image)
			}
		}
	}
	return images
}

func (d *document) check() error {
	op := rowOps[d.Op]
	switch {
	case op == 0 && d.Op != "ddl" && d.Op != change.Statement:
		return fmt.Errorf("op is %.32q: use insert, update, delete, snapshot, ddl or statement", d.Op)
	case d.Op == "ddl" && d.Kind == "":
		return errors.New("a ddl message needs kind: create, alter, rename, truncate or drop")
	case op == 0:
		return nil
	case d.Schema == "" || d.Table == "":
		return errors.New("a change needs schema and table")
	case len(d.Rows) == 0 && d.Phase == "":
		return errors.New(`a change needs rows, such as [{"after":{"id":1}}]`)
	}
	for _, row := range d.Rows {
		if (row.Before != nil) != op.Has(abi.Before) || (row.After != nil) != op.Has(abi.After) {
			images := map[abi.Op]string{abi.Update: "before and after", abi.Delete: "before alone"}[op]
			return fmt.Errorf("each row of this %s needs %s", op, cmp.Or(images, "after alone"))
		}
	}
	return nil
}

// readDocuments reads messages one after another, each on one line or on several.
func readDocuments(text []byte) (documents []*document, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	for line, counted := 1, 0; ; {
		start := len(text) - len(bytes.TrimLeft(text[decoder.InputOffset():], " \t\n"))
		line, counted = line+bytes.Count(text[counted:start], []byte("\n")), start
		d := &document{line: line}
		err := decoder.Decode(d)
		if err == io.EOF {
			return documents, nil
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: expected a message as `sluice tail --json` prints it: %w", line, err)
		}
		if d.Op == "emit" { // no plugin is given another's message
			continue
		}
		if err := d.check(); err != nil {
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		documents = append(documents, d)
	}
}

// readText reads a file as an editor may have saved it.
func readText(path string) ([]byte, error) {
	text, err := textfile.Read(path, maxFileSize>>20)
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), err
}
