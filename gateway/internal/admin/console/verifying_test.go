package console_test

import (
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func (d *depot) verifySink() {
	d.expect(".sinks", "In step")
	d.spoil("shop:book:2", "Middlemarch", "Spoilt")
	d.check(d.redis.Client.Set(d.t.Context(), "shop:book:9", `{"id":9}`, 0).Err())
	d.click("Verify sink cache")
	d.fill("Table", "shop.absent")
	d.click("Compare")
	d.expect("[role=alert]", "The comparison failed .*shop.absent")

	// The rest goes by keyboard.
	d.fill("Table", "shop.book")
	d.do(chromedp.KeyEvent(kb.Enter))
	d.expect("main [role=status]", "^2 rows differ 2 rows of shop.book compared with the sink cache")
	d.expect(".list tbody", `"id":2} different title .*"id":9} extra Only in the target$`)
	d.capture("verify")
	d.expectCached("shop:book:2", "Spoilt")
	d.tabTo("Repair")
	d.do(chromedp.KeyEvent(kb.Enter))
	d.expect("dialog", "written to the target of cache")
	d.tabTo("Repair")
	d.do(chromedp.KeyEvent(kb.Enter))
	d.expect("main [role=status]", "^Repaired 2 rows")
	d.expectCached("shop:book:2", "Middlemarch")
	if extra := d.cached("shop:book:9"); extra != "" {
		d.t.Errorf("the repair left %s", extra)
	}
	d.expectValue(focusedName, "Compare")
	d.do(chromedp.KeyEvent(kb.Enter))
	d.expect("main [role=status]", "^All rows match")
}

// stopComparison keeps one under way with a lock on its table.
func (d *depot) stopComparison() {
	conn, err := d.source.DB().Conn(d.t.Context())
	d.check(err)
	defer conn.Close()
	_, err = conn.ExecContext(d.t.Context(), "LOCK TABLES shop.book WRITE")
	d.check(err)
	d.click("Compare")
	d.expect(".gauge", "^shop.book: Waiting")
	d.capture("verify-progress")
	d.click("Stop")
	d.expect(".empty", "^Stopped")
	_, err = conn.ExecContext(d.t.Context(), "UNLOCK TABLES")
	d.check(err)
}

func (d *depot) verifyStream() {
	d.choose("Compare with", "The stream")
	d.stopComparison()
	d.click("Compare")
	d.expect("main [role=status]", "^1 row cannot be judged .*the output cdc.shop.* Note: .*whole history")
	d.click("Repair")
	d.confirm("Repair")
	d.click("Follow the snapshot")
	d.expect(".list tbody", "^shop.book done")
	d.expectStored("book", "Middlemarch")
	d.click("Verify")
	d.fill("Table", "shop.book")
	d.click("Compare")
	d.expect("main [role=status]", "^All rows match")
}

func (d *depot) verifyGroup() {
	d.skipUnlessAll()
	member := "{url: '" + d.source.URL() + "'}"
	d.apply("shards", "sources: {east: "+member+", west: "+member+"}\ntables: {include: ['shop\\.sale']}\noutputs: [{}, {prefix: audit.shards}]\n")
	d.visit("/instances/shards/verify")
	d.fill("Table", "shop.sale")
	d.choose("Source", "west")
	d.choose("Compare with", "The output audit.shards")
	d.click("Compare")
	d.expect("main [role=status]", "^1,000 rows cannot be judged .*the output audit.shards")
	d.capture("verify-group")
	d.click("Repair")
	d.confirm("Repair")
	d.click("Follow the snapshot")
	d.expect(".list tbody", "^shop.sale ?west done")

	d.click("Consumers", "Add consumer")
	d.fill("Name", "auditor")
	d.choose("Output", "audit.shards")
	d.confirm("Add consumer")
	d.expect(".list tbody", `^auditor audit.shards.> \S+ \S+ [1-9]`)
}
