package conf

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

const (
	defaultFailoverAttempts = 3
	defaultFailoverInterval = time.Second
	defaultFailoverWait     = 30 * time.Second
	defaultFailoverRewind   = time.Minute
	defaultOnPurged         = "halt"
)

// Failover says when and how a source moves to another server.
type Failover struct {
	// Attempts is how many connections, Interval apart, must fail before a standby is tried.
	Attempts int           `koanf:"attempts"`
	Interval time.Duration `koanf:"interval"`
	// Wait is how long a server that is behind may gain no ground before the source halts.
	Wait time.Duration `koanf:"wait"`
	// Rewind is how far to go back on a server without GTIDs.
	Rewind time.Duration `koanf:"rewind"`
}

func (s *Source) resolveFailover() (err error) {
	fill(&s.OnPurged, defaultOnPurged)
	fill(&s.Failover.Attempts, defaultFailoverAttempts)
	fill(&s.Failover.Interval, defaultFailoverInterval)
	fill(&s.Failover.Wait, defaultFailoverWait)
	fill(&s.Failover.Rewind, defaultFailoverRewind)
	if s.Dir != "" && len(s.Standby) > 0 {
		return errors.New("standby: a folder of binlog files has no standby")
	}
	for i, address := range s.Standby {
		address = strings.TrimPrefix(strings.TrimSpace(address), "mysql://")
		if strings.Contains(address, "@") {
			return fmt.Errorf("standby[%d]: write only host:port; a standby is read with the source's own account", i)
		}
		if s.Standby[i], err = parseAddress(address); err != nil {
			return fmt.Errorf("standby[%d]: expected host:port", i)
		}
	}
	return nil
}
