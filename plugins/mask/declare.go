package mask

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sluice-cdc/sluice/sdk/abi"
	"github.com/sluice-cdc/sluice/sdk/plugin"
)

// declare gives Sluice the rules to check against the sources.
func (all rules) declare(c config) (declared []plugin.Rule, err error) {
	for _, r := range all {
		own := r.as(abi.Required)
		own.Hides, own.InPart, own.InEachTable = true, r.path != nil, r.strict
		declared = append(declared, own)
	}
	for _, text := range c.Reveal {
		r, err := parseRule(strings.TrimSpace(text))
		if err == nil && r.path != nil {
			err = errors.New("it takes whole columns, so leave the path out")
		}
		if err != nil {
			return nil, fmt.Errorf("with.reveal: %s: %w", text, err)
		}
		declared = append(declared, r.as(abi.Reveal))
	}
	return declared, nil
}

func (r rule) as(kind abi.RuleKind) plugin.Rule {
	return plugin.Rule{Text: r.text, Kind: kind, Tables: plugin.Tables{r.table}, Column: r.column.String()}
}
