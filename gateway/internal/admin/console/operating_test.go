package console_test

import (
	"regexp"
	"strings"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
)

func (s *shop) takeSnapshots() {
	s.click("New snapshot")
	s.choose("Table", "shop.sale")
	s.fill("Most rows a second", "5")
	s.confirm("Start")
	s.expect(".list", `shop.sale running [1-9]\d* (of about [\d,]+ )?rows?`)
	s.expectValue(`document.querySelectorAll(".list progress").length`, "1")
	s.click("New snapshot")
	s.choose("Table", "shop.sale")
	s.fill("Only rows where", "id = 1")
	s.confirm("Start")
	s.click("Cancel shop.sale where id = 1")
	s.expect(".list", "shop.sale running .* shop.sale WHERE id = 1 cancelled")
	s.click("Cancel shop.sale")
	s.expect(".list", "shop.sale cancelled")

	s.click("New snapshot")
	s.choose("Table", "shop.book")
	s.fill("Only rows where", "id = 1")
	s.confirm("Start")
	s.expect(".list", "shop.book WHERE id = 1 done 1 row")
	s.expectStored("book", `"rows":[{"after":{"id":1,"title":"三体"`)

	s.click("New snapshot")
	s.choose("Table", "Every captured table")
	s.confirm("Start")
	s.expect(".list", "shop.user done 2 rows")
}

func (s *shop) pauseAndResume() {
	s.click("Pause")
	s.confirm("Pause")
	s.expect(".page-head", "^shop paused")
	s.exec("INSERT INTO shop.book (id, title, price) VALUES (3, 'Written in the pause', 1)")
	s.click("Resume")
	s.expect(".page-head", "^shop streaming")
	s.expectStored("book", "Written in the pause")
}

func (s *shop) rewind() {
	s.click("Pipeline")
	s.exec("INSERT INTO shop.book (id, title, price) VALUES (4, 'Twice told', 1)")
	place := regexp.MustCompile(`"file":"([^"]+)","offset":(\d+)`).FindStringSubmatch(string(s.expectStored("book", "Twice told").Data))

	s.click("Rewind")
	s.fill("Position", "yesterday")
	s.click("Review")
	s.expect("dialog [role=alert]", "Review failed .*yesterday")
	_, err := chromedp.Call(s.tab, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Kolkata"})
	if err != nil {
		s.t.Fatal(err)
	}
	s.fill("Position", "2020-01-01 5:30")
	s.click("Review")
	s.expect("dialog [role=alert]", "not to 2020-01-01 05:30:00")
	s.fill("Position", place[1]+":"+place[2])
	s.click("Review")
	s.expect("dialog", "Changes will repeat")
	s.confirm("Rewind")
	gateway.Consume(s.t, s.js, "shop", "cdc.shop.shop.book", func(m gateway.Message) bool {
		return m.Header.Get("Sluice-Replay") == "" || !strings.Contains(string(m.Data), "Twice told")
	})
}

func (s *shop) operateGroup() {
	s.skipUnlessAll()
	member := "{url: '" + s.source.URL() + "'}"
	s.apply("shards", "sources: {east: "+member+", west: "+member+"}\ntables: {include: ['shop\\.user']}\n")
	s.visit("/instances/shards/")
	s.expect(".pipeline", "^Sources east .* west ")

	s.click("Schema")
	s.choose("Source", "west")
	s.click("shop.user")
	s.expect(".timeline", "^baseline shop.user .* email varchar")

	s.click("Snapshots", "New snapshot")
	s.choose("Source", "west")
	s.choose("Table", "shop.user")
	s.confirm("Start")
	s.expect(".list tbody", "^shop.user ?west done 2 rows$")

	s.click("Rewind")
	s.choose("Source", "west")
	s.fill("Position", "now")
	s.click("Review")
	s.expect("dialog h2", "Move the cursor of west")
	s.confirm("Cancel")
}
