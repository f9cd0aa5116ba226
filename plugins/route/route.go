// Package route sends changes to subjects made from templates.
package route

import (
	"errors"
	"slices"

	"github.com/sluice-cdc/sluice/sdk/abi"
	"github.com/sluice-cdc/sluice/sdk/plugin"
)

func init() { plugin.Register("route", configure, plugin.Secrets{}) }

type config struct {
	Tables  plugin.Tables
	Subject plugin.Template   // in place of the table's own
	Copy    []plugin.Template // as well
}

func configure(c config) (*plugin.Plugin, error) {
	if c.Subject.IsZero() && len(c.Copy) == 0 {
		return nil, errors.New("set with.subject, with.copy or both")
	}
	return &plugin.Plugin{Bind: c.bind}, nil
}

func (c config) bind(t *plugin.Table) error {
	if !c.Tables.Match(t.Name) {
		return nil
	}
	var subjects []*plugin.Subject
	for _, template := range append([]plugin.Template{c.Subject}, c.Copy...) {
		s, err := t.Subject(template)
		if err != nil {
			return err
		}
		subjects = append(subjects, s)
	}
	t.OnChange((&router{subjects: subjects}).route)
	return nil
}

// router has the subject first, then those of the copies. With no template the first is empty, which keeps the subject.
type router struct {
	subjects []*plugin.Subject
	now, was []string // reused for each change
}

func (r *router) route(c *plugin.Change) (err error) {
	if r.now, err = r.fill(r.now[:0], c, c.Latest); err != nil {
		return err
	}
	if c.Op == plugin.Update {
		if r.was, err = r.fill(r.was[:0], c, c.Before.Get); err != nil {
			return err
		}
		if !slices.Equal(r.was, r.now) {
			return r.move(c)
		}
	}
	c.Route(r.now[0])
	for i, target := range r.now {
		if slices.Index(r.now, target) == i && i > 0 {
			c.Copy(target)
		}
	}
	return nil
}

func (r *router) fill(targets []string, c *plugin.Change, get func(*plugin.Column) plugin.Value) ([]string, error) {
	for _, s := range r.subjects {
		target, err := s.Of(c, get)
		if err != nil {
			return targets, err
		}
		targets = append(targets, target)
	}
	return targets, nil
}

// move deletes a row from the subjects that it leaves, and then inserts it into those that it enters.
func (r *router) move(c *plugin.Change) error {
	c.Drop()
	for i, target := range r.was {
		if slices.Index(r.was, target) == i && !slices.Contains(r.now, target) {
			if err := copyAs(c, r.subjects[i], plugin.Delete, c.Before.Get); err != nil {
				return err
			}
		}
	}
	for i, target := range r.now {
		switch {
		case slices.Index(r.now, target) < i:
		case slices.Contains(r.was, target):
			c.Copy(target)
		default:
			if err := copyAs(c, r.subjects[i], plugin.Insert, c.Latest); err != nil {
				return err
			}
		}
	}
	return nil
}

// copyAs fills in a subject anew, since it may name the operation.
func copyAs(c *plugin.Change, s *plugin.Subject, op abi.Op, get func(*plugin.Column) plugin.Value) error {
	target, err := s.Of(&plugin.Change{Op: op, Txn: c.Txn}, get)
	c.CopyAs(target, op)
	return err
}
