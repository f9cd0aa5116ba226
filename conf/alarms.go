package conf

import (
	"errors"
	"net/url"
	"time"
)

const defaultAlarmLag = 5 * time.Minute

// Alarms says where alarms go besides the log and NATS, and when lag is one.
type Alarms struct {
	// Webhook is a URL to which each alarm is posted.
	Webhook Secret        `koanf:"webhook"`
	Lag     time.Duration `koanf:"lag"`
}

func (a *Alarms) complete() error {
	fill(&a.Lag, defaultAlarmLag)
	if u, err := url.Parse(string(a.Webhook)); a.Webhook != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return errors.New("alarms.webhook: expected an http:// or https:// URL")
	}
	return nil
}
