package console_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// These steps share a shop whose only output is Canal's, and whose history begins after an ALTER.
func TestButtonsDoWhatTheySay(t *testing.T) {
	s := openShop(t)
	s.exec("FLUSH BINARY LOGS; UPDATE shop.book SET stock = 0; ALTER TABLE shop.book ADD isbn CHAR(13)")
	s.apply("shop", "source: {url: '"+s.source.URL()+"'}\noutputs: [{format: canal-proto}]\n")
	s.signInByLink("api-token")
	for _, step := range []struct {
		name string
		run  func()
	}{
		{"a rewind that would halt", s.warnOfHalt},
		{"stay", s.stay},
		{"a skip that has become a rewind", s.overtakeSkip},
		{"local times, and repeats in a tail of Canal's format", s.rewindToShownTime},
		{"a preview and a pause", s.previewPaused},
		{"a group's histories", s.keepHistoriesApart},
	} {
		if !t.Run(step.name, func(t *testing.T) { s.t = t; step.run() }) {
			break
		}
	}
}

func (s *shop) review(position string) {
	s.t.Helper()
	s.click("Rewind")
	s.fill("Position", position)
	s.click("Review")
}

// awaitCursor waits until the stored cursor is at the binlog's end.
func (s *shop) awaitCursor() {
	s.gateway.Await("the cursor", func() bool {
		output, _ := s.gateway.Run("cursor", "set", "now", "--instance", "shop") // without an answer, it only describes
		return strings.Contains(output, "stays at")
	})
}

func (s *shop) warnOfHalt() {
	s.openTail("")
	s.review("binlog.000002:4")
	s.expect("dialog", `The source will halt .* shop.book, from \S+ until \S+ shop will halt .* Rewind anyway$`)
	s.capture("rewind-halts")
	s.confirm("Cancel")
}

func (s *shop) stay() {
	s.awaitCursor()
	s.review("now")
	s.expect("dialog", "Nothing changes")
	s.exec("INSERT INTO shop.user VALUES (1, 'Meanwhile', NULL)")
	s.awaitCursor()
	s.confirm("Stay")
	s.exec("UPDATE shop.user SET name = 'Later'")
	s.expect(".feed", `^\S+ update shop.user id 1 name Meanwhile → Later \S+ insert shop.user id 1 name Meanwhile email NULL$`)
}

func (s *shop) overtakeSkip() {
	s.click("Clear", "Pause")
	s.confirm("Pause")
	s.expect(".page-head", "^shop paused")
	s.exec("INSERT INTO shop.user VALUES (2, 'Unwanted', NULL)")
	s.review("now")
	s.expect("dialog", "Changes will be missed")
	s.command("instance", "resume", "shop")
	s.exec("INSERT INTO shop.user VALUES (3, 'Wanted', NULL)")
	s.awaitCursor()
	s.click("Skip ahead")
	s.expect("dialog", "The cursor has moved meanwhile, so nothing was done.* Changes will repeat")
	s.confirm("Cancel")
	s.exec("DELETE FROM shop.user WHERE id = 3")
	s.expect(".feed .op", "^delete insert insert$")
}

func (s *shop) rewindToShownTime() {
	_, err := chromedp.Call(s.tab, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Kolkata"})
	s.check(err)
	s.click("Clear")
	s.exec("INSERT INTO shop.user VALUES (4, 'Timed', NULL)")
	s.click("insert shop.user")
	s.expect(".opened p", `^Committed \S+ \S+ and stored on cdc.shop.shop.user as canal-proto$`)
	clock, dayAndClock := s.text(".feed time"), strings.Join(strings.Fields(s.text(".opened p"))[1:3], " ")
	s.click("Clear")
	s.awaitCursor()

	// The server is younger than most ages. Its answer shows that the age was understood.
	s.review("5m")
	s.expect("dialog", `Changes will repeat|The source will halt|reaches back only to \S+ [\d:]+, not to \S+ [\d:]+: choose a later time, or earliest`)
	s.confirm("Cancel")
	// A time of day that is yet to come is yesterday's.
	soon := time.Now().In(time.FixedZone("", 5*3600+1800)).Add(time.Hour)
	s.review(soon.Format("15:04"))
	s.expect("dialog", "not to "+soon.AddDate(0, 0, -1).Format("2006-01-02 15:04"))
	s.confirm("Cancel")

	var targets []string
	for _, shown := range []string{dayAndClock, clock} {
		s.review(shown)
		s.expect("dialog", `rewinds from \S+ \(`+dayAndClock[:len(time.DateOnly)])
		targets = append(targets, regexp.MustCompile(`\) to \S+`).FindString(s.text("dialog")))
		s.confirm("Cancel")
	}
	if targets[0] != targets[1] {
		s.t.Errorf("%s and %s lead to %q", dayAndClock, clock, targets)
	}
	// Canal's times are whole seconds, which would also repeat the earlier rows.
	before := regexp.MustCompile(`binlog\.\d+:\d+`).FindString(s.command("cursor", "show"))
	s.exec("INSERT INTO shop.user VALUES (5, 'Twice', NULL)")
	s.awaitCursor()
	s.review(before)
	s.confirm("Rewind")
	s.expect(".feed", `^\S+ insert shop.user repeat: rewind id 5 name Twice`)
	s.capture("tail-repeat")
}

func (s *shop) previewPaused() {
	s.command("instance", "pause", "shop")
	s.expect(".page-head", "^shop paused")
	s.visit("/preview")
	s.fill("Plugin", "mask")
	s.fill("Settings, as YAML", "{columns: {shop.user.name: redact}}")
	s.click("Start the preview")
	s.expect("main .notice", "^The preview is not live shop is paused")
	s.expect("main .badge", "^paused$")
	s.capture("preview-paused")
	s.command("instance", "resume", "shop")
	s.expect("main .badge", "^live$")
	s.exec("UPDATE shop.user SET name = 'Seen' WHERE id = 1")
	s.expect(".difference del", "Seen")
	s.command("instance", "pause", "shop")
	s.expect("main .badge", "^paused$")
	s.click("Stop")
}

func (s *shop) keepHistoriesApart() {
	// The server refuses this member's account, so it has no history.
	s.gateway.Write("shards.yaml", fmt.Sprintf("sources: {east: {url: '%s'}, down: {url: 'mysql://nobody@%s'}}\n", s.source.URL(), s.source.Addr))
	s.command("instance", "apply", "shards.yaml", "--force")
	s.gateway.Await("the history of east", func() bool { return s.gateway.API("/instances/shards/tables?source=east", new(any)) == nil })
	s.exec("ALTER TABLE shop.sale ADD note TEXT")
	s.visit("/instances/shards/schema")
	s.choose("Source", "east")
	s.expect(".timeline", "alter shop.sale")
	s.choose("Source", "down")
	s.expect(".with-picker [role=alert]", "the tables .* has not read its source down yet.* the history .* has not read its source down yet")
	s.expect(".timeline, .choices", "^$")
	if output, err := s.gateway.Run("schema", "history", "shop.sale", "--instance", "shards"); err == nil || !strings.Contains(output, "down, east") {
		s.t.Errorf("without a member: %v: %s", err, output)
	}
}
