package pipeline

import (
	"context"
	"fmt"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
)

// Rendering is what one output makes of some changes. Its messages are not sealed.
type Rendering struct {
	Output   *plan.Output
	Messages []format.Message
}

// Render takes changes along an open route outside any pipeline, and publishes nothing.
// A change that a plugin fails on is an error, whatever the plugin's on_error.
func Render(ctx context.Context, p *plan.Plan, route *plan.Route, txn *change.Txn, batch change.Batch) (renderings []Rendering, err error) {
	run := func(b *plugin.Binding, input []change.Routed) ([]change.Routed, error) {
		var result plugin.Result
		output, err := process(ctx, b, txn, input, &result)
		if err == nil && len(result.Failed) > 0 {
			err = result.Failed[0].Err
		}
		return output, err
	}
	batch.Table = route.Shape
	shared, err := run(route.Shared, []change.Routed{{Batch: batch}})
	if err != nil {
		return nil, err
	}
	for _, leg := range route.Legs {
		own, err := run(leg.Binding, shared)
		output, j := p.Outputs[leg.Output], new(job)
		for i := 0; err == nil && i < len(own); i++ {
			err = j.encode(output, leg.Encoder, txn, &own[i])
		}
		if err != nil {
			return nil, fmt.Errorf("output %s: %w", output.Prefix, err)
		}
		renderings = append(renderings, Rendering{output, j.out.Messages})
	}
	return renderings, nil
}
