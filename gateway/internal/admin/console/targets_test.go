package console_test

import (
	"strings"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/mirror"
)

func (d *depot) watchFirstCopy() {
	d.signInByLink("api-token")
	d.visit("/instances/shop/sinks")
	d.define(50, "halt")
	d.expect(".sinks", `^cache copying redis://`+d.redis.Addr+` .*Copying shop.sale: [1-9]\d* .* of \d tables done`)
	d.expect(".left-out", "^shop.note: .*key")
	d.capture("sinks-copying")
	d.define(100_000, "halt")
	d.expect(".sinks", "cache following .*In step")
	if keys := d.redis.Client.Keys(d.t.Context(), "shop:sale:*").Val(); len(keys) != sales {
		d.t.Errorf("the page says that the sink is in step, and Redis has %d of %d sales", len(keys), sales)
	}
	d.capture("sinks")
	d.click("Pipeline")
	d.expect(".stage:last-child", "^Sinks and consumers cache redis://.* webhook of cdc.shop "+d.hook.URL+` Messages/s \S+ Lag \S+ \S+ Errors 0$`)
	d.capture("pipeline-with-sinks")
	d.click("cache")
}

func (d *depot) pauseSink() {
	d.click("Pause sink cache")
	d.confirm("Pause")
	d.expect(".sinks", "cache paused")
	d.exec("UPDATE shop.book SET stock = 41 WHERE id = 1")
	d.expectStored("book", `"stock":41`)
	d.clickDisabled("Verify sink cache")
	d.expect(".toasts", "The sink is paused")
	if row := d.cached("shop:book:1"); !strings.Contains(row, `"stock":5`) {
		d.t.Errorf("a paused sink wrote %s", row)
	}
	d.click("Dismiss", "Resume sink cache")
	d.expectCached("shop:book:1", `"stock":41`)
	d.expect(".sinks", "cache following")
}

// spoil changes a row in the target behind the sink's back.
func (d *depot) spoil(key, from, to string) {
	d.t.Helper()
	d.expectCached(key, from)
	d.check(d.redis.Client.Set(d.t.Context(), key, strings.Replace(d.cached(key), from, to, 1), 0).Err())
}

func (d *depot) recopy() {
	d.spoil("shop:book:2", "Middlemarch", "Spoilt")
	d.spoil("shop:sale:500", `"1.00"`, `"7.00"`)
	d.click("Recopy sink cache")
	d.fill("Tables", "shop.absent")
	d.click("Recopy")
	d.expect("dialog [role=alert]", "No table is ticked")
	d.click("shop.absent", "Recopy")
	d.expect("dialog [role=alert]", "Recopy failed .*shop.absent")
	d.click("shop.absent")
	d.fill("Tables", "BOO")
	d.click("shop.book")
	d.capture("recopy")
	d.confirm("Recopy")
	d.expect(".toasts", "Queued 1 table for cache")
	d.expectCached("shop:book:2", "Middlemarch")
	d.expectCached("shop:sale:500", `"7.00"`)

	d.click("Recopy sink cache")
	d.confirm("Recopy")
	d.gateway.Await("the copies to end", func() bool {
		var sink mirror.Status
		return d.gateway.API("/instances/shop/sinks/cache", &sink) == nil && sink.State == mirror.Following && sink.TablesToCopy == 0
	})
	d.expectCached("shop:sale:500", `"1.00"`)
}

func (d *depot) failRelay() {
	d.hook.refuse(true)
	d.exec("UPDATE shop.book SET stock = 77 WHERE id = 1")
	d.visit("/")
	d.expect(".notice", "A webhook relay of shop is retrying .*422")
	d.click("See the sinks and relays")
	d.expect(".list", "webhook "+d.hook.URL+` cdc.shop retrying .*422 .*in a row`)
	d.capture("relay-retrying")
	d.hook.refuse(false)
	d.expect(".list", "cdc.shop following")
	d.gateway.Await("the change at the webhook", func() bool { return d.hook.has(`"stock":77`) })
}

func (d *depot) failSink() {
	d.skipUnlessAll()
	d.redis.Kill()
	d.exec("UPDATE shop.book SET stock = 78 WHERE id = 1")
	d.expect(".sinks", "cache retrying .*It is retrying .")
	d.check(d.redis.Restart())
	d.expectCached("shop:book:1", `"stock":78`)

	d.check(d.redis.Client.LPush(d.t.Context(), "shop:book:30", "another program's").Err())
	d.exec("INSERT INTO shop.book (id, title) VALUES (30, 'Refused')")
	d.expect(".sinks", "cache halted .*It has halted .*shop.book")
	d.capture("sink-halted")
	d.visit("/")
	d.expect("[role=alert]", "The sink cache of shop has halted .*shop.book")

	d.click("See the sinks and relays")
	d.define(100_000, "dead_letter")
	d.expect(".sinks", "cache following .*Refused rows 1 ")
	d.click("dead letters")
	d.expect(".list tbody", "insert shop.book")
	d.check(d.redis.Client.Del(d.t.Context(), "shop:book:30").Err())
	d.click("Replay all")
	d.confirm("Replay all")
	d.expectCached("shop:book:30", "Refused")
}

func (d *depot) addSink() {
	d.visit("/instances/shop/sinks")
	d.click("Add sink", "Example URLs", "Add sink")
	d.expect("dialog [role=alert]", "Give the target's URL")
	d.fill("Sink URL", "redis://default:mistyped@"+d.redis.Addr+"/2")
	d.click("Add sink")
	d.expect("dialog [role=alert]", "Add sink failed .*WRONGPASS")
	d.capture("add-sink")
	d.fill("Sink URL", d.redis.URL()+"/2")
	d.fill("Sink name", "cache")
	d.click("Add sink")
	d.expect("dialog [role=alert]", "already has a sink cache")
	d.fill("Sink name", " ")
	d.do(chromedp.KeyEvent(kb.Backspace))
	d.confirm("Add sink")
	d.expect(".sinks", "redis following .*In step")
	second := d.redis.Client.Conn()
	defer second.Close()
	d.check(second.Select(d.t.Context(), 2).Err())
	if row := second.Get(d.t.Context(), "shop:book:2").Val(); !strings.Contains(row, "Middlemarch") {
		d.t.Errorf("the new sink's target holds %q", row)
	}
	d.check(second.Select(d.t.Context(), 0).Err()) // the connection goes back to the pool
}

func (d *depot) pauseInstance() {
	d.skipUnlessAll()
	d.click("Pause")
	d.confirm("Pause")
	d.expect(".sinks", "cache following .*but the instance is paused")
	for _, tab := range []string{"Sinks", "Consumers", "Views", "Verify"} {
		d.click(tab)
		d.capture("paused-" + tab)
	}
	d.click("Resume", "Sinks")
	d.expect(".sinks", "cache following .*In step")
}

func (d *depot) watchView() {
	d.visit("/instances/shop/views")
	d.exec("UPDATE shop.book SET title = 'Romola' WHERE id = 2")
	d.expectStored("shelf", "Romola")
	d.expect(".list tbody", `^shop.shelf current \S+ \S+ 0 [1-9]`)
	d.click("Verify shop.shelf", "Compare")
	d.expect("main [role=status]", "All rows match .*shop.shelf")

	d.exec("ALTER TABLE shop.book RENAME COLUMN stock TO copies")
	d.visit("/")
	d.expect("[role=alert]", "The view shop.shelf of shop has stopped .*stock")
	d.click("See the views")
	d.expect(".list tbody", "^shop.shelf stopped .*stock")
	d.capture("views")
}
