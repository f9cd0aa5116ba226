package console_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

const scriptText = `document.querySelector("textarea").value`

// shout is a script that puts a mark after each book's title.
func shout(mark string) string {
	return fmt.Sprintf(`export const tables = 'shop\\.book';
export default function (change: Change) {
  console.log('<b>saw</b>', change.after?.id);
  for (const row of change.rows) row.title += '%s';
}
`, mark)
}

// Each step goes on from where the last one left the shop.
func TestScriptEditor(t *testing.T) {
	t.Parallel()
	s := openShop(t)
	s.apply("shop", s.definition())
	s.signInByLink("api-token")
	for _, step := range []struct {
		name string
		run  func()
	}{
		{"preview unsaved text", s.previewScript},
		{"save, and add to the instance", s.saveScript},
		{"edit a running script", s.editScript},
		{"someone else's version", s.meetOtherVersions},
		{"a script that the instance cannot run", s.refuseScript},
		{"a paused instance", s.previewWhilePaused},
		{"a script with imports", s.openImports},
		{"the read-only token", s.hideScripts},
		{"nothing leaves the gateway's origin", s.auditRequests},
	} {
		if !t.Run(step.name, func(t *testing.T) { s.t = t; step.run() }) {
			break
		}
	}
}

func (s *shop) pushScript(file, text string) {
	s.t.Helper()
	s.gateway.Write(file, text)
	s.command("plugin", "push", file)
}

func (s *shop) requireScript(name, want string) {
	s.t.Helper()
	var stored struct{ Text string }
	s.check(s.gateway.API("/plugins/"+name+"/script", &stored))
	if stored.Text != want {
		s.t.Fatalf("the stored %s is\n%s\nand not\n%s", name, stored.Text, want)
	}
}

// expectPublishedTitle adds a book once the instance runs the stored version of shout, and finds it in the stream.
func (s *shop) expectPublishedTitle(id int, mark string) {
	s.t.Helper()
	var stored struct{ Current string }
	s.check(s.gateway.API("/plugins/shout", &stored))
	s.gateway.Await("the script to run", func() bool { return strings.Contains(s.readAs("api-token", "instances/shop"), stored.Current) })
	s.exec(fmt.Sprintf("INSERT INTO shop.book (id, title) VALUES (%d, 'Kim')", id))
	if m := s.expectStored("book", fmt.Sprintf(`"id":%d,`, id)); !strings.Contains(string(m.Data), `"title":"Kim`+mark+`"`) {
		s.t.Errorf("the stream has %s", m.Data)
	}
}

func (s *shop) previewScript() {
	s.click("Plugins", "New script", "Preview")
	s.expect("main", `mask → \[untitled\].*No differences so far`)
	s.capture("script-starter")

	s.fill("Name", "shout")
	s.fill("Script", strings.Replace(shout("!"), "row.title +=", "row.title + =", 1))
	s.expect("main", "This shows an earlier text")
	s.click("Preview")
	s.expect("[role=alert]", "shout.ts:4:")
	s.expect(".numbers .wrong", "^4$")
	s.capture("script-error")
	s.click("Go to line 4")
	s.expectValue("getSelection().toString().trim().slice(0, 9)", "for (cons")
	s.click("Save")
	s.expect("[role=alert]", "shout.ts:4:")

	s.fill("Script", shout("!"))
	s.do(chromedp.Reload())
	s.expectValue(scriptText, shout("!"))
	s.tabTo("Script")
	s.tabTo("Preview")
	s.do(chromedp.KeyEvent(kb.Enter))
	s.expect("main", `\[shout\].*No differences so far`)
	s.exec("INSERT INTO shop.book (id, title) VALUES (20, 'Emma')")
	s.expect(".difference ins mark", `^"title":"Emma!"$`)
	s.expect(".feed .remark", "<b>saw</b> 20")
	s.expect("main [role=status]", "1 of 1 change would differ")
	s.capture("script-preview")
	s.expectStored("book", `"title":"Emma"`)
	if plugins := s.readAs("api-token", "plugins"); strings.Contains(plugins, "shout") {
		s.t.Errorf("a preview or a refused save stored the script: %s", plugins)
	}
}

func (s *shop) saveScript() {
	s.click("Save")
	s.expect("main", "^Script shout .*shop does not run shout yet")
	s.requireScript("shout", shout("!"))
	s.capture("script-saved")
	s.click("Add to shop")
	s.confirm("Add")
	s.expect("main .notice", "^$")
	s.expectPublishedTitle(21, "!")
	s.click("Plugins", "New script")
	s.expectValue(scriptText+`.includes("saw")`, "false")
}

func (s *shop) editScript() {
	s.click("Plugins", "Edit shout")
	s.fill("Script", shout("?"))
	s.click("Preview")
	s.expect("main", "in place of shout.*No differences so far")
	s.exec("INSERT INTO shop.book (id, title) VALUES (22, 'Emma')")
	s.expect(".difference mark", `^"title":"Emma!" "title":"Emma\?"$`)
	s.click("Save")
	s.expect("dialog", "takes over between two transactions in shop")
	s.confirm("Save")
	s.clickDisabled("Save")
	s.expect(".toasts", "Nothing is edited")
	s.click("Dismiss")
	s.expectPublishedTitle(23, "?")
}

func (s *shop) meetOtherVersions() {
	s.fill("Script", shout(" mine"))
	s.pushScript("shout.ts", shout(" theirs"))
	s.do(chromedp.Reload())
	s.click("Save")
	s.expect("dialog", "Someone else has changed shout")
	s.expect("dialog :is(del, ins)", "^for .* theirs'; for .* mine';$")
	s.capture("script-conflict")
	s.pushScript("shout.ts", shout(" later"))
	s.click("Replace")
	s.expect("dialog [role=alert]", "someone else has changed shout meanwhile")
	s.confirm("Cancel")
	s.requireScript("shout", shout(" later"))
	s.click("Save")
	s.confirm("Replace")
	s.requireScript("shout", shout(" mine"))

	s.click("Plugins", "New script")
	s.fill("Name", "shout")
	s.click("Save")
	s.expect("dialog", "A plugin is already named shout")
	s.confirm("Cancel")
	s.requireScript("shout", shout(" mine"))
}

func (s *shop) refuseScript() {
	s.click("Plugins", "Edit shout")
	s.fill("Script", "export const reads = ['titel'];\n"+shout("!"))
	s.click("Save", "Save")
	s.expect("dialog [role=alert]", "Save failed .*titel")
	s.capture("script-refused")
	s.confirm("Cancel")
	s.requireScript("shout", shout(" mine"))
	s.click("Discard")
	s.confirm("Discard")
	s.expectValue(scriptText, shout(" mine"))
}

func (s *shop) previewWhilePaused() {
	s.click("Preview")
	s.expect("main .badge", "live$")
	s.command("instance", "pause", "shop")
	s.expect("main .notice", "The preview is not live .*paused")
	s.expect("main .badge", "paused$")
	s.click("Stop")
	s.expect("main", "Nothing was compared")
}

func (s *shop) openImports() {
	s.gateway.Write("key.ts", "export const key = 'script-secret';")
	s.pushScript("keyed.ts", "import { key } from './key';\nexport default () => console.log(key, 'entry-secret');")
	s.click("Plugins", "Edit keyed")
	s.expect("main .notice", "pushed with other files: key.ts.* sluice plugin push keyed.ts")
	s.expectValue(`document.querySelector("textarea").readOnly`, "true")
	s.clickDisabled("Save")
	s.expect(".toasts", "cannot be previewed or saved here")
}

func (s *shop) hideScripts() {
	s.signInByLink("api-read-token")
	s.click("Plugins")
	for _, action := range []string{"New script", "Edit keyed"} {
		s.clickDisabled(action)
		s.expect(".toasts", "is not available.*read-only token")
		s.click("Dismiss")
	}
	s.visit("/plugins/script?name=keyed")
	s.expect("main", "Scripts are hidden")
	reply := s.eval(fmt.Sprintf(`fetch("api/v1/plugins/keyed/script", {headers: {Authorization: "Bearer %s"}}).then((r) => r.status)`, s.token("api-read-token")))
	if reply != "403" {
		s.t.Errorf("the read-only token asks for a script, and gets %s", reply)
	}
}
