// Package outbox turns the rows inserted into an outbox table into application events.
package outbox

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/sluice-cdc/sluice/sdk/plugin"
)

func init() { plugin.Register("outbox", configure, plugin.Secrets{}) }

type config struct {
	Tables  plugin.Tables
	Subject plugin.Template
	Payload string // the column that holds the message
}

func configure(c config) (*plugin.Plugin, error) {
	if len(c.Tables) == 0 || c.Subject.IsZero() {
		return nil, errors.New("set with.tables to the outbox table, and with.subject to a template such as events.{row.type}")
	}
	c.Payload = cmp.Or(c.Payload, "payload")
	return &plugin.Plugin{Bind: c.bind, DDL: c.ddl}, nil
}

func (c config) ddl(d *plugin.DDL) error {
	if c.Tables.Match(d.Name) && d.Kind != "statement" {
		d.Drop()
	}
	return nil
}

func (c config) bind(t *plugin.Table) error {
	if !c.Tables.Match(t.Name) {
		return nil
	}
	payload := t.Column(c.Payload)
	if payload == nil {
		return fmt.Errorf("there is no column %s: set with.payload to the column that holds the message", c.Payload)
	}
	subject, err := t.Subject(c.Subject)
	if err != nil {
		return err
	}
	t.OnChange(func(change *plugin.Change) error {
		// Updates and deletes are housekeeping, and a snapshot would send old events again.
		if change.Drop(); change.Op != plugin.Insert {
			return nil
		}
		message := change.After.Get(payload)
		if !message.Present() {
			return fmt.Errorf("column %s is NULL, or the binlog left it out", payload.Name)
		}
		target, err := subject.Of(change, change.After.Get)
		if err == nil {
			change.Emit(target, []byte(message.String()))
		}
		return err
	})
	return nil
}
