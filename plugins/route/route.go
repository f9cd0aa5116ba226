// Package route sends changes to subjects made from templates.
package route

import (
	"errors"
	"slices"

	"github.com/sluice-cdc/sluice/sdk/plugin"
)

func init() { plugin.Register("route", configure) }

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
	var targets []string
	t.OnChange(func(change *plugin.Change) error {
		targets = targets[:0]
		for _, s := range subjects {
			target, err := s.Of(change, change.Latest)
			if err != nil {
				return err
			}
			targets = append(targets, target)
			// The subject that a row leaves hears of it too, or its consumers would keep a stale row.
			if change.Op == plugin.Update {
				if former, err := s.Of(change, change.Before.Get); err == nil {
					targets = append(targets, former)
				}
			}
		}
		change.Route(targets[0]) // with no template it is empty, which keeps the subject
		for i, target := range targets {
			if slices.Index(targets, target) == i && i > 0 {
				change.Copy(target)
			}
		}
		return nil
	})
	return nil
}
