// Package deliver copies outputs from the stream to other systems: in order, and at least once.
package deliver

import (
	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/kafka"
)

// Check reports what is wrong with the settings of an output's relays, without connecting.
func Check(output conf.Output) error {
	if len(output.Kafka.Brokers) == 0 {
		return nil
	}
	return kafka.Check(output.Kafka)
}
