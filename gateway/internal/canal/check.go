// Package canal joins Canal's formats, TCP protocol and ZooKeeper nodes to a gateway.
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
)

// Check reports what is wrong with the canal block of sluice.yaml.
func Check(settings conf.Canal) error {
	if settings.ZooKeeper != "" && settings.Listen == "" {
		return errors.New("canal.zookeeper has nothing to announce: set canal.listen")
	}
	return tcp.Check(settings)
}

// CheckClients reports what is wrong with the TCP clients that an output lists.
func CheckClients(output conf.Output) error {
	for id, filter := range output.Canal.Clients {
		if _, err := strconv.ParseInt(id, 10, 16); err != nil || output.Format != canalformat.Proto {
			return fmt.Errorf("canal.clients.%.40s: expected a 16-bit client id, such as 1001, on a canal-proto output", id)
		}
		if _, err := rules.ParseFilter(filter); err != nil {
			return fmt.Errorf("canal.clients.%s: %w", id, err)
		}
	}
	return nil
}
