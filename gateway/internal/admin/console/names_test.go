package console_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/nats-io/nats.go/jetstream"
)

// spills lists what is wider than its box, unless the box cuts it off on purpose, and any table that scrolls sideways.
const spills = `[...document.querySelectorAll("body *:not(svg *, input, select, textarea, .unseen, .steps, .stage, .pipeline, .plot-scale)")]
	.filter((e) => e.checkVisibility() && e.clientWidth && e.scrollWidth > e.clientWidth + 1 && getComputedStyle(e).overflowX !== "hidden")
	.map((e) => e.tagName + "." + e.className + " " + e.innerText.slice(0, 30)).join("; ")`

// long makes a name of the greatest length, with no place to break.
func long(word string) string { return word + strings.Repeat("W", 64-len(word)) }

func (s *shop) fits(name string) {
	s.t.Helper()
	s.capture("long-" + name)
	for _, width := range []int64{narrowWindow, wideWindow} {
		s.do(chromedp.EmulateViewport(width, windowHeight))
		s.expectValue(spills, "")
	}
}

func TestLongNamesFit(t *testing.T) {
	(&shop{browser: &browser{t: t}}).skipUnlessAll()
	s := openShop(t)
	instance, database, table, column, plugin := long("instance"), long("database"), long("table"), long("column"), long("plugin")
	s.gateway.Stop()
	s.gateway.Write("data/gateway", long("gateway"))
	s.gateway.StartReady()
	s.gateway.Write(plugin+".ts", `export default (c) => { if (c.after?.id === 2) throw new Error("`+long("error")+`") }`)
	s.command("plugin", "push", plugin+".ts")
	name, member := database+"."+table, "{url: '"+s.source.URL()+"'}"
	s.exec(fmt.Sprintf("CREATE DATABASE %s; CREATE TABLE %s (id INT PRIMARY KEY, %s TEXT)", database, name, column))
	s.apply(instance, fmt.Sprintf("sources: {%s: %s, west: %[2]s}\nplugins: [{use: 'store:%s', on_error: dead_letter}]\n", long("source"), member, plugin))
	_, err := s.gateway.Admin().CreateConsumer(t.Context(), "SLUICE_"+instance, jetstream.ConsumerConfig{Durable: long("consumer"), FilterSubject: "cdc." + instance + "." + name})
	s.check(err)
	s.exec(fmt.Sprintf("INSERT INTO %s VALUES (1, REPEAT('W', 500)), (2, ''); ALTER TABLE %[1]s ADD %s INT COMMENT '%s'", name, long("added"), strings.Repeat("W", 900)))
	s.signInByLink("api-token")

	pages := "/instances/" + instance + "/"
	for _, page := range [][3]string{
		{"overview", "/", "gatewayW"}, {"plugins", "/plugins", "pluginW"}, {"logs", "/logs", "instanceW"}, {"preview", "/preview", "instanceW"},
		{"absent", "/instances/" + long("absent") + "/", "No instance is named"},
		{"pipeline", pages, "consumerW"}, {"consumers", pages + "consumers", "consumerW"}, {"verify", pages + "verify", "sourceW"},
		{"definition", pages + "definition", "Save"}, {"letters", pages + "dead-letters", "errorW"},
	} {
		s.visit(page[1])
		s.expect("main", page[2])
		s.fits(page[0])
	}
	s.click("Open letter " + s.text(".list tbody tr:first-child td:first-child"))
	s.expect("dialog", "columnW")
	s.fits("letter")
	s.confirm("Cancel")

	s.click("Live tail", "From the oldest kept", "insert "+name)
	s.fits("tail")
	s.click("Schema", name)
	s.expect(".timeline", "addedW.*baseline")
	s.fits("schema")

	s.click("Snapshots", "New snapshot")
	s.choose("Table", name)
	s.fill("Only rows where", column+" > ''")
	s.fits("new-snapshot")
	s.confirm("Start")
	s.expect(".list", "done")
	s.fits("snapshots")

	s.click("Rewind")
	s.fill("Position", "earliest")
	s.click("Review")
	s.expect("dialog h2", "Move the cursor of sourceW")
	s.fits("rewind")
}
