package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
)

// Place says where a candidate stands. With no choice but Output, it replaces the plugin with its name, or else ends the chain.
type Place struct {
	// Replace, Before and After name a plugin. Of several with one name, the second is NAME:2.
	Replace string `json:"replace,omitempty"`
	Before  string `json:"before,omitempty"`
	After   string `json:"after,omitempty"`
	First   bool   `json:"first,omitempty"`
	Last    bool   `json:"last,omitempty"`
	// Output is the prefix of the output whose own chain is meant. Without it, a name is looked for in every chain.
	Output string `json:"output,omitempty"`
}

// Check refuses choices that contradict each other.
func (p Place) Check() error {
	var given []string
	choices := []string{"replace", "before", "after", "first", "last"}
	for i, set := range []bool{p.Replace != "", p.Before != "", p.After != "", p.First, p.Last} {
		if set {
			given = append(given, choices[i])
		}
	}
	if len(given) > 1 {
		return fmt.Errorf("%s contradict each other: give only one of %s", strings.Join(given, " and "), strings.Join(choices, ", "))
	}
	return nil
}

// Amend returns a copy of d with candidate at a place, and says where that is. A candidate that replaces a plugin
// has that plugin's settings, unless it has its own. module is the candidate's, unless that is a stock plugin.
func (d *Definition) Amend(ctx context.Context, host *plugin.Host, at Place, candidate conf.Plugin, module []byte) (amended *Definition, where string, err error) {
	amended = new(*d)
	amended.Plugins, amended.Outputs = cloneChains(d.Plugins, d.Outputs)
	amended.modules = maps.Clone(d.modules)
	if !plugin.IsStock(candidate.Use) {
		candidate.SHA256 = store.Digest(module)
		amended.modules[candidate.SHA256] = module
	}
	chains := []*chain{{"the instance's chain", &amended.Plugins}}
	for i := range amended.Outputs {
		o := &amended.Outputs[i]
		chains = append(chains, &chain{"the chain of output " + o.Prefix, &o.Plugins})
	}
	if at.Output != "" {
		i := slices.Index(d.Prefixes(), at.Output)
		if i < 0 {
			return nil, "", fmt.Errorf("there is no output %.64q: choose one of %s", at.Output, strings.Join(d.Prefixes(), ", "))
		}
		chains = chains[i+1 : i+2]
	}
	all, named := linksOf(chains), cmp.Or(at.Replace, at.Before, at.After)
	name := plugin.Name(cmp.Or(named, candidate.Use))
	found := slices.DeleteFunc(slices.Clone(all), func(l link) bool { return l.name != name && l.numbered != name })
	switch {
	case at.First:
		return amended, chains[0].insert(0, candidate, "first"), nil
	case at.Last || named == "" && len(found) == 0:
		return amended, chains[0].insert(len(*chains[0].plugins), candidate, "last"), nil
	case len(all) == 0:
		return nil, "", fmt.Errorf("there is no plugin named %.64q, and %s is empty: name no plugin", name, chains[0].title)
	case len(found) == 0:
		return nil, "", fmt.Errorf("there is no plugin named %.64q: choose one of %s", name, listLinks(all))
	// A module alone can replace them all, as a push would. One place or one set of settings cannot stand for several.
	case len(found) > 1 && (at.Before != "" || at.After != "" || candidate.With != nil):
		return nil, "", fmt.Errorf("several plugins are named %s: for replace, before or after, choose one of %s", name, listLinks(found))
	case at.Before != "":
		return amended, found[0].insert(found[0].index, candidate, "before "+found[0].label), nil
	case at.After != "":
		return amended, found[0].insert(found[0].index+1, candidate, "after "+found[0].label), nil
	}
	var places []string
	for _, l := range found {
		if err := d.replace(ctx, host, &(*l.plugins)[l.index], candidate); err != nil {
			return nil, "", err
		}
		places = append(places, l.describe(l.index, "in place of "+l.label))
	}
	return amended, strings.Join(places, "; and "), nil
}

func (d *Definition) replace(ctx context.Context, host *plugin.Host, p *conf.Plugin, candidate conf.Plugin) error {
	// The candidate could print them. Whoever may preview a stored plugin may push it too.
	trusted := p.Use == candidate.Use && plugin.IsStock(p.Use) || strings.HasPrefix(p.Use, StoredPrefix)
	if candidate.With == nil && !trusted && d.holdsSecret(ctx, host, *p) {
		return fmt.Errorf("the settings of %s may hold a secret, which a candidate is not given: give it its own, with --with", plugin.Name(p.Use))
	}
	if p.Use, p.SHA256 = candidate.Use, candidate.SHA256; candidate.With != nil {
		p.With = candidate.With
	}
	return nil
}

// chain is the instance's plugins, or an output's own.
type chain struct {
	title   string
	plugins *[]conf.Plugin
}

func (c *chain) insert(index int, candidate conf.Plugin, relation string) (where string) {
	*c.plugins = slices.Insert(*c.plugins, index, candidate)
	return c.describe(index, relation)
}

// describe lists the chain, with the plugin at index in brackets.
func (c *chain) describe(index int, relation string) string {
	names := convert(*c.plugins, func(p conf.Plugin) string { return plugin.Name(p.Use) })
	names[index] = "[" + names[index] + "]"
	return fmt.Sprintf("%s in %s: %s", relation, c.title, strings.Join(names, " → "))
}

// link is one plugin of a chain. Its label is its name, or numbered if others have that name too.
type link struct {
	*chain
	index                 int
	name, numbered, label string
}

func linksOf(chains []*chain) (links []link) {
	count := map[string]int{}
	for _, c := range chains {
		for i, p := range *c.plugins {
			name := plugin.Name(p.Use)
			count[name]++
			links = append(links, link{c, i, name, fmt.Sprint(name, ":", count[name]), name})
		}
	}
	for i, l := range links {
		if count[l.name] > 1 {
			links[i].label = l.numbered
		}
	}
	return links
}

func listLinks(links []link) string {
	return strings.Join(convert(links, func(l link) string { return l.label + " (in " + l.title + ")" }), ", ")
}
