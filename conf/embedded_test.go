package conf_test

import (
	"path/filepath"
	"testing"

	"github.com/sluice-cdc/sluice/conf"
)

func TestTheEmbeddedServerNeedsALoginBeyondLoopback(t *testing.T) {
	const own = "user: own, password: a"
	for block, refusal := range map[string]string{
		"listen: '127.0.0.2:1'": "", "listen: '[::1]:1'": "", "listen: 'LocalHost:1'": "", "url: 'nats://far'": "",
		"listen: ':1', token: t": "", "listen: '0.0.0.0:1', " + own + ", consumer: {user: app, password: b}": "",
		"listen: ':1'":                                     "set nats.consumer.user",
		"listen: '[::]:1'":                                 "set nats.consumer.user",
		"listen: 'gateway.example:1'":                      "set nats.consumer.user",
		"listen: '0.0.0.0:1', user: own":                   "together",
		"listen: ':1', consumer: {user: app, password: b}": "",
		own + ", consumer: {user: app}":                    "together",
		own + ", consumer: {user: app, password: a}":       "another user and password",
		"listen: ':1', token: t, credentials: a.creds":     "for an external server",
	} {
		_, err := conf.Load(filepath.Join(write(t, map[string]string{"sluice.yaml": "nats: {" + block + "}"}), "sluice.yaml"), nil)
		if refusal != "" {
			wantError(t, err, refusal)
		} else if err != nil {
			t.Errorf("%s: %v", block, err)
		}
	}
}
