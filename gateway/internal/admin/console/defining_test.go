package console_test

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/chromedp/chromedp"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

const editorText = `document.querySelector(".editor textarea").value`

const selectedText = editorText + ".slice(document.activeElement.selectionStart, document.activeElement.selectionEnd)"

func (s *shop) createInstance() {
	s.click("New instance", "Edit as YAML")
	s.fill("Name", "shop")
	s.fill("Definition", s.definition()+"stream:\n  max_byte: 1GiB\n")
	s.click("Create")
	s.expect(".findings", `unknown key "max_byte"; did you mean "max_bytes"\?`)
	s.click("Go to line 10")
	s.expectValue(selectedText, "  max_byte: 1GiB")

	s.fill("Definition", strings.Replace(s.definition(), ":"+mysqld.Password+"@", ":wrong@", 1))
	s.click("Dismiss", "Create")
	s.expect(".with-findings", "Checks 1 error .*Access denied")
	s.expect(".anyway", "^$")
	s.fill("Definition", "# Ask the shop's team.\n\n"+s.definition())
	s.do(chromedp.Reload()) // the draft is kept
	s.click("Check")
	s.expect(".with-findings", "Checks (All passed|. warnings?) .*ROW")
	s.click("Create")
	s.expect(".page-head", "^shop streaming Led by ")
}

func (s *shop) editInstance() {
	s.click("Definition")
	s.expect(".with-findings", "Not checked yet")
	stored := s.eval(editorText)
	if !strings.Contains(stored, mysqld.User+":***@") || !strings.HasPrefix(stored, "# Ask the shop's team.\n\n") {
		s.t.Fatalf("the password is not hidden, or the comment is lost, in\n%s", stored)
	}
	s.fill("Definition", strings.Replace(stored, "user.email", "user.emial", 1))
	s.click("Save")
	s.expect(".with-findings", "Not saved .* Checks 1 error .*emial matches no column")
	s.click("Dismiss", "Go to line 10")
	s.expectValue(selectedText, "      columns: { 'shop.user.emial': redact }")
	s.expect(".anyway", "^$")
	s.click("Discard")
	s.expectValue(editorText, stored)

	// Neither a reload nor a pause comes between an edit and its saving.
	edited := strings.Replace(stored, "redact", "partial", 1)
	s.fill("Definition", edited)
	s.do(chromedp.Reload())
	s.expectValue(editorText, edited)
	s.click("Pause")
	s.confirm("Pause")
	s.expect(".page-head", "^shop paused")
	s.click("Save")
	s.expect(".with-findings", "^Definition Discard ")
	s.expectValue(editorText, edited)
	s.click("Resume")
	s.openTail("user")
	s.await("see the new mask", func() string {
		s.exec("REPLACE INTO shop.user VALUES (3, CONCAT('Grace ', FLOOR(RAND() * 1e9)), 'grace@example.org'); DELETE FROM shop.user WHERE id = 3")
		if strings.Contains(s.text(".feed"), "***.org") {
			return ""
		}
		return "the old one is in force"
	})
	s.resolveConflicts(edited, stored)
}

// resolveConflicts edits the text in force while someone else stores others.
func (s *shop) resolveConflicts(inForce, last string) {
	s.click("Definition")
	s.fill("Definition", inForce+"original_sql: true\n")
	theirs := strings.Replace(inForce, "partial", "null", 1)
	s.apply("shop", theirs)
	s.click("Save")
	s.expect(".conflict", `Their change .*partial } .*null } .*Your change .*original_sql: true`)
	s.capture("conflict")
	s.click("Merge both", "Save")
	s.expect(".with-findings", "^Definition Discard ")
	s.expectValue(editorText, theirs+"original_sql: true\n")

	s.fill("Definition", inForce)
	s.apply("shop", last)
	s.do(chromedp.Reload())
	s.click("Merge both")
	s.expect(".toasts", "Both changed the same line")
	s.click("Dismiss", "Keep mine")
	s.expectValue(editorText, inForce)
	s.click("Discard")
	s.expectValue(editorText, last)
}

func (s *shop) haltAndDelete() {
	s.exec("CREATE DATABASE books; CREATE TABLE books.entry (id INT PRIMARY KEY)")
	s.apply("ledger", "source: {url: '"+s.source.URL()+"'}\ntables: {include: ['books\\..*']}\n")
	s.command("instance", "pause", "ledger")
	s.gateway.Await("the pause", func() bool { _, body := s.gateway.Get("/readyz/ledger"); return strings.Contains(body, "paused") })
	s.exec(`SET sql_log_bin = 0; ALTER TABLE books.entry ADD unlogged INT; SET sql_log_bin = 1; INSERT INTO books.entry VALUES (1, 2); DROP TABLE books.entry`)
	s.command("instance", "resume", "ledger")

	s.click("Overview")
	s.expect("[role=alert]", "ledger has halted cannot decode rows of books.entry")
	s.expect("[role=alert] .command", "^sluice schema resync .*books.entry")
	s.allowClipboard()
	s.click("Copy the command")
	s.expectValue("navigator.clipboard.readText()", s.text(".command code"))
	s.visit("/instances/ledger/")
	s.expect("main", "ledger halted .* ledger has halted")
	s.capture("halted")

	s.visit("/logs")
	s.expect(".log", "(?i)error halted .*ledger .* info ")
	s.fill("Search the logs", "CURSOR_SET")
	s.expect(".log strong", "^(a change through the API ?)+$")
	s.visit("/instances/ledger/logs")
	s.expect(".log .level", "(?i)info")
	s.choose("Level", "Errors")
	s.expect(".log .level", "(?i)^(error ?)+$")

	s.click("Definition", "Delete")
	s.fill("Type ledger to confirm", "shop")
	s.click("Delete")
	s.expect("dialog [role=alert]", "That is not ledger")
	s.fill("Type ledger to confirm", "ledger")
	s.confirm("Delete")
	s.expect("main", "1 instance: 1 streaming")
	s.visit("/instances/ledger/")
	s.expect("main", "No instance is named ledger")
}

func (s *shop) restartOnFiles() {
	s.signInByLink("api-token")
	s.visit("/instances/shop/tail")
	s.expect("main [role=status]", "live")
	s.gateway.Stop()
	s.expect("[role=alert]", "These figures are not live.*Cannot follow the changes")

	config, err := os.ReadFile(filepath.Join(s.gateway.Dir, "sluice.yaml"))
	s.check(err)
	s.gateway.Write("sluice.yaml", strings.Replace(string(config), "definitions: nats", "definitions: files", 1))
	s.gateway.Instance("shop", "source: {url: '"+s.source.URL()+"'}")
	s.gateway.StartReady()
	s.expect("[role=alert]", "^$")
	s.exec("INSERT INTO shop.user VALUES (10, 'Later', NULL)")
	s.expect(".feed", "name Later.*Changes may be missing here")

	s.clickDisabled("Pause")
	s.expect(".toasts", "Set paused in .*shop.yaml")
	s.click("Dismiss", "Definition")
	s.expect("main", "Read-only here")
	s.do(chromedp.Reload())
	s.click("New instance")
	s.clickDisabled("Create")
	s.expect(".toasts", "reads its instances from files")

	s.gateway.Stop()
	s.gateway.Env = []string{"SLUICE_HTTP_TOKEN=another-token-altogether"}
	s.gateway.Start()
	s.expect("main", "Sign in The gateway no longer accepts your token")
}
