package console_test

import (
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

func TestHandOverButton(t *testing.T) {
	s := &shop{browser: openBrowser(t, findChromium(t))}
	s.skipUnlessAll()
	s.source = mysqld.New(t, mysqld.Options{})
	s.exec(shopSchema)
	nats := gateway.StartNATS(t, &server.Options{}).ClientURL()
	s.js = gateway.Connect(t, nats)
	start := func() (g *gateway.Gateway, name string) {
		g = gateway.New(t, "nats: {url: '"+nats+"'}")
		g.Instance("shop", s.definition())
		g.StartReady()
		var me struct{ Gateway string }
		s.check(g.API("/me", &me))
		return g, me.Gateway
	}
	var first string
	s.gateway, first = start()
	s.signInByLink("api-token")
	s.visit("/instances/shop/sinks")
	s.clickDisabled("Hand over")
	s.expect(".toasts", "No other gateway stands by")
	s.clickDisabled("Add sink")
	s.expect(".toasts", "under sinks in .*shop.yaml")

	_, second := start()
	chosen, third := start()
	s.expect(".page-head", "Led by "+first+", with .*, .* standing by")
	s.click("Hand over")
	s.expect("dialog select", second)
	s.choose("To", third)
	s.capture("handover")
	s.confirm("Hand over")
	s.expect(".page-head", "Led by "+third)
	chosen.Await("the chosen gateway to stream", func() bool {
		_, state := chosen.Get("/readyz/shop")
		return strings.Contains(state, "streaming")
	})
	s.exec("UPDATE shop.book SET stock = 88 WHERE id = 1")
	s.expectStored("book", `"stock":88`)
}
