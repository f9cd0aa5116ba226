package console_test

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
)

// pullUntil acknowledges a consumer's messages up to one with the text, and returns those before it.
func (s *shop) pullUntil(consumer, text string) (before string) {
	s.t.Helper()
	c, err := s.js.Consumer(s.t.Context(), "SLUICE_shop", consumer)
	s.check(err)
	for {
		message, err := c.Next(jetstream.FetchMaxWait(gateway.Patience))
		s.check(err)
		s.check(message.DoubleAck(s.t.Context()))
		if strings.Contains(string(message.Data()), text) {
			return before
		}
		before += string(message.Data())
	}
}

func (d *depot) manageConsumers() {
	d.click("Consumers")
	d.expect(".list tbody", "sluice_sink_cache ?sink .*See the sink .*webhook.*See the relay")
	d.tabTo("Add consumer")
	d.do(chromedp.KeyEvent(kb.Enter))
	d.expectValue(focusedName, "Name")
	d.do(chromedp.KeyEvent("search"))
	d.tabTo("shop.book")
	d.do(chromedp.KeyEvent(" "))
	d.choose("Begin with", "The rows that the tables hold now")
	d.capture("add-consumer")
	d.confirm("Add consumer")
	d.expect(".toasts", "A snapshot of 1 table is queued")
	d.expect(".list tbody", `search cdc.shop.shop.book \S+ \S+ [1-9]`)
	d.pullUntil("search", "Middlemarch")
	d.capture("consumers")

	d.replayFromLocalTime()

	d.click("Add consumer")
	d.fill("Name", "search")
	d.fill("Tables", "shop.*")
	d.click("shop.*")
	d.choose("Begin with", "What was stored since a time")
	d.fill("Since", "1h")
	d.click("Add consumer")
	d.expect("dialog [role=alert]", "already has a consumer search")
	name := "audit" + strings.Repeat("W", 59)
	d.fill("Name", name)
	d.confirm("Add consumer")
	audit, err := d.js.Consumer(d.t.Context(), "SLUICE_shop", name)
	d.check(err)
	if config := audit.CachedInfo().Config; !slices.ContainsFunc(append(config.FilterSubjects, config.FilterSubject), func(subject string) bool {
		return strings.HasPrefix(subject, "cdc.shop.shop.") && strings.ContainsAny(subject, "*>")
	}) {
		d.t.Errorf("audit does not read the whole database: %+v", config)
	}
	d.expect(".list tbody", name)
	d.capture("consumers-long-name")
	d.click("Remove " + name)
	d.expect("dialog", `no longer keeps the \d+ messages`)
	d.confirm("Remove")
	if _, err := d.js.Consumer(d.t.Context(), "SLUICE_shop", name); !errors.Is(err, jetstream.ErrConsumerNotFound) {
		d.t.Errorf("after its removal, asking for audit gives %v", err)
	}
	d.expect(".list tbody", "^search ")
}

// replayFromLocalTime puts the browser far from the gateway's zone.
func (d *depot) replayFromLocalTime() {
	_, err := chromedp.Call(d.tab, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Etc/GMT-14"})
	d.check(err)
	d.exec("UPDATE shop.book SET stock = 61 WHERE id = 1")
	d.pullUntil("search", `"stock":61`)
	since := time.Now().In(time.FixedZone("", 14*3600))
	d.exec("UPDATE shop.book SET author = 'Mary Ann Evans' WHERE id = 2")
	d.pullUntil("search", "Mary Ann Evans")
	d.expect(".list tbody", `search cdc.shop.shop.book 0 ms 0 0`)

	d.click("Replay search")
	d.fill("Since", "soon")
	d.click("Replay")
	d.expect("dialog [role=alert]", "Replay failed .*soon")
	d.fill("Since", since.Format("2006-01-02 15:04:05.000000"))
	d.confirm("Replay")
	d.expect(".toasts", "Moved search back It has 1 message to read")
	if before := d.pullUntil("search", "Mary Ann Evans"); before != "" {
		d.t.Errorf("the replay went too far back, to %s", before)
	}
}
