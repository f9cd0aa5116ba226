package stream

import (
	"encoding/json"
	"errors"

	"github.com/nats-io/nats.go"
)

var errElected = errors.New("another NATS server leads the stream now")

// failOnElection spares the writer from waiting out requests that the stream's last leader took with it.
func (w *Writer) failOnElection(leader string) error {
	_, err := w.conn.Subscribe("$JS.EVENT.ADVISORY.STREAM.LEADER_ELECTED."+Name(w.options.Instance), func(msg *nats.Msg) {
		var elected struct{ Leader string }
		if json.Unmarshal(msg.Data, &elected) == nil && elected.Leader != leader {
			w.fail(errElected)
		}
	})
	return err
}
