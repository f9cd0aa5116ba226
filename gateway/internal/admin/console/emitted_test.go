package console_test

import (
	"encoding/json"
	"regexp"
	"strings"
)

func (s *shop) followPlugins() {
	s.exec("CREATE TABLE shop.outbox (id INT PRIMARY KEY, payload LONGBLOB)")
	s.reload(s.definition() + `  - {use: outbox, with: {tables: 'shop\.outbox', subject: 'events.{row.id}'}}
  - {use: route, with: {tables: 'shop\.sale', subject: 'sold.{row.book_id}'}}
`)
	s.openTail("")
	s.exec(`INSERT INTO shop.outbox VALUES (1, '{"total": 1.10, "note": "<b>"}'), (2, x'00ff'), (3, 'a\0b'), (4, REPEAT('x', 2000000))`)
	s.exec("INSERT INTO shop.sale (book_id) VALUES (9)")
	s.expect(".feed", `^\S+ insert shop.sale → cdc.shop.sold.9 id \d+ book_id 9 total NULL \S+ emit → cdc.shop.events.4 x{300}… \S+ emit → \S+ a\\u0000b `+
		`\S+ emit → \S+ binary 00 ff \S+ emit → cdc.shop.events.1 `+regexp.QuoteMeta(`{"total": 1.10, "note": "<b>"}`)+"$")
	s.click("events.4")
	s.expect(".opened p", `^A plugin's message of [\d.]+ Mi?B, stored .* on cdc.shop.events.4$`)
	s.click("events.4", "events.1")
	s.capture("emitted")
	s.fill("Table", "events.2")
	s.click("From the oldest kept")
	s.expect(".feed summary", `^\S+ emit → cdc.shop.events.2 binary 00 ff$`)

	s.visit("/plugins")
	s.click("Preview")
	s.fill("Plugin", "route")
	s.fill("Settings, as YAML", `{tables: 'shop\.user', copy: [people]}`)
	s.choose("Place", "Before")
	s.fill("Before", "absent")
	s.click("Start the preview")
	s.expect("[role=alert]", "absent.*choose one of mask .* outbox .* route")
	s.choose("Place", "First")
	s.click("Start the preview")
	s.expect("main", `No differences so far .*first in the instance's chain: \[route\] → mask`)
	s.exec("UPDATE shop.user SET name = 'Lei' WHERE id = 1")
	s.expect(".difference ins", `^cdc.shop.people update .*"email":"\*\*\*"`)
	s.capture("preview-place")
	s.click("Stop")

	s.reload(s.definition())
}

// reload gives the shop a chain with outbox or without it, and waits until that is in force.
func (s *shop) reload(definition string) {
	s.apply("shop", definition)
	s.gateway.Await("a reload", func() bool {
		var status json.RawMessage
		return s.gateway.API("/instances/shop", &status) == nil && strings.Contains(string(status), "outbox") == strings.Contains(definition, "outbox")
	})
}
