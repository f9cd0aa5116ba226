// Package canal joins Canal's formats, TCP protocol, Kafka relay and ZooKeeper nodes to a gateway.
// They live in the packages below it, and the rest of Sluice knows nothing of them.
package canal

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/canal/canalformat"
	"github.com/sluice-cdc/sluice/gateway/internal/canal/rules"
	"github.com/sluice-cdc/sluice/gateway/internal/canal/tcp"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/kafka"
)

// Check reports what is wrong with the canal block of sluice.yaml.
func Check(settings conf.Canal) error {
	if settings.ZooKeeper != "" && settings.Listen == "" {
		return errors.New("canal.zookeeper has nothing to announce: set canal.listen")
	}
	return tcp.Check(settings)
}

// CheckInstance reports what is wrong with the Canal and Kafka settings of an instance's outputs.
func CheckInstance(instance *conf.Instance) error {
	for i, output := range instance.Outputs {
		if err := checkOutput(output); err != nil {
			return fmt.Errorf("instance %s: outputs[%d]: %w", instance.Name, i, err)
		}
	}
	return nil
}

func checkOutput(output conf.Output) error {
	if output.Format == canalformat.JSON || output.Format == canalformat.Proto {
		if _, err := canalformat.New(output); err != nil {
			return err
		}
	} else if output.TimeZone != "" {
		return errors.New("time_zone is for canal-json and canal-proto; json always gives UTC")
	}
	for id, filter := range output.Canal.Clients {
		if _, err := strconv.ParseInt(id, 10, 16); err != nil || output.Format != canalformat.Proto {
			return fmt.Errorf("canal.clients.%.40s: expected a 16-bit client id, such as 1001, on a canal-proto output", id)
		}
		if _, err := rules.ParseFilter(filter); err != nil {
			return fmt.Errorf("canal.clients.%s: %w", id, err)
		}
	}
	if len(output.Kafka.Brokers) > 0 {
		return kafka.Check(output.Kafka)
	}
	return nil
}
