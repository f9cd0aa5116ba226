package console_test

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/chromedp/chromedp"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/wasm"
)

// buildTidy returns the path of a version of testdata/tidy, and the start of its digest.
func (s *shop) buildTidy(version string) (path, digest string) {
	path = filepath.Join(s.t.TempDir(), "tidy.wasm")
	module, err := wasm.Build("./testdata/tidy", path, version)
	s.check(err)
	return path, fmt.Sprintf("%x", sha256.Sum256(module))[:12]
}

func (s *shop) chooseModule(path string) {
	s.t.Helper()
	s.visit("/plugins")
	s.click("Upload")
	s.do(chromedp.SetUploadFiles(chromedp.CSS("dialog [type=file]"), []string{path}))
	s.expectValue(`document.querySelector("dialog [type=text]").value !== ""`, "true")
}

func (s *shop) expectRunning(digest string) {
	s.t.Helper()
	s.visit("/instances/shop/")
	s.expect(".pipeline", "tidy ?dead_letter "+digest)
}

func (s *shop) shipPlugin() {
	s.skipUnlessAll()
	s.gateway.Write("notes.wasm", "not a module")
	s.chooseModule(filepath.Join(s.gateway.Dir, "notes.wasm"))
	s.click("Upload")
	s.expect("dialog [role=alert]", "Upload failed .")
	s.confirm("Cancel")
	s.gateway.Write("broken.js", "\nexport default (;")
	s.chooseModule(filepath.Join(s.gateway.Dir, "broken.js"))
	s.click("Upload")
	s.expect("dialog [role=alert]", "Upload failed .*broken.js:2:")
	s.confirm("Cancel")
	s.expect("main", "No plugins of your own yet")

	path, first := s.buildTidy("1")
	s.chooseModule(path)
	s.confirm("Upload")
	s.expect("main", "use: store:tidy .*"+first+" candidate")
	s.click("Promote tidy " + first)
	s.confirm("Promote")
	s.expect("main", first+" current")
	s.click("Edit tidy")
	s.expect("[role=alert]", "tidy cannot be opened .*WebAssembly module")
	s.apply("shop", s.definition()+"  - use: store:tidy\n    on_error: dead_letter\n")
	s.expectRunning(first)

	s.exec("INSERT INTO shop.book (id, title, price) VALUES (10, '', 1), (11, ' ', 1)")
	s.expect(".pipeline", first+" .* Errors [1-9].* Outputs")
	s.click("Dead letters")
	s.expect(".list tbody", `^(\d+ \S+ \S+ insert shop.book tidy .*?the title is blank Open ?){2}$`)
	s.capture("dead-letters")
	s.click("Replay all", "Replay all")
	s.expect("dialog [role=alert]", "Replayed 0 of 2.*the title is blank")
	s.confirm("Cancel")

	second := s.previewAndPromote()
	s.expectRunning(second)
	s.replayLetters()

	s.visit("/plugins")
	s.click("Roll back tidy " + first)
	s.expect("dialog", "between two transactions in shop")
	s.confirm("Roll back")
	s.expect("main", "Used by shop .*"+second+" .* Roll forward.* "+first+" current")
	s.expectRunning(first)
	s.turnLetterPages()
	s.previewStockPlugin()

	s.gateway.Write("quiet.ts", "export default (change: Change) => change.drop();")
	s.chooseModule(filepath.Join(s.gateway.Dir, "quiet.ts"))
	s.confirm("Upload")
	s.expect("main", "use: store:quiet .* candidate")
	s.click("Edit quiet")
	s.expectValue(scriptText, "export default (change: Change) => change.drop();")
	s.refusePromotion(first)
}

func (s *shop) refusePromotion(running string) {
	s.gateway.Write("tidy.ts", "export const reads = ['titel'];\nexport default () => {};")
	s.chooseModule(filepath.Join(s.gateway.Dir, "tidy.ts"))
	s.confirm("Upload")
	var stored struct {
		Current   string
		Candidate struct{ SHA256 string }
	}
	s.check(s.gateway.API("/plugins/tidy", &stored))
	s.click("Promote tidy "+stored.Candidate.SHA256[:12], "Promote")
	s.expect("dialog [role=alert]", "Promote failed Instance shop .*titel")
	s.confirm("Cancel")
	if s.check(s.gateway.API("/plugins/tidy", &stored)); !strings.HasPrefix(stored.Current, running) {
		s.t.Errorf("the current version is %s, and was %s", stored.Current, running)
	}
}

func (s *shop) previewAndPromote() (digest string) {
	path, digest := s.buildTidy("2")
	s.chooseModule(path)
	s.confirm("Upload")
	s.expect("main", digest+" candidate")
	s.capture("plugins")
	s.click("Preview tidy "+digest, "Start the preview")
	s.expect("main", "No differences so far")
	s.exec("INSERT INTO shop.book (id, title, price) VALUES (12, ' Emma ', 7), (13, 'Persuasion', 8)")
	s.expect(".difference del mark", `^"title":" Emma "$`)
	s.expect(".difference ins mark", `^"title":"Emma"$`)
	s.expect("main [role=status]", "1 of 2 changes would differ")
	s.capture("preview")
	s.expectStored("book", `"title":" Emma "`)
	s.click("Stop")
	s.expect(".preview-form", "Start the preview")
	s.click("Promote")
	s.confirm("Promote")
	s.expect("main", digest+" current")
	return digest
}

func (s *shop) replayLetters() {
	s.click("Dead letters")
	s.expect(".list tbody", "Open .* Open")
	s.click("Open letter " + s.text(".list tbody tr:first-child td:first-child"))
	s.expect("dialog", "tidy failed .*the title is blank .* id ?key 10 title empty")
	s.capture("dead-letter")
	s.confirm("Replay")
	s.expectStored("book", `"id":10,"title":"Untitled"`)
	s.expectValue(`document.querySelectorAll(".list tbody tr").length`, "1")
	s.click("Replay all")
	s.confirm("Replay all")
	s.expectStored("book", `"id":11,"title":"Untitled"`)
	s.expect("main", "No dead letters")
}

func (s *shop) turnLetterPages() {
	const rows = `document.querySelectorAll(".list tbody tr").length`
	s.exec("INSERT INTO shop.book (id, title, price) SELECT 100 + id, '', 1 FROM shop.sale ORDER BY id LIMIT 103")
	s.click("Dead letters", "Newer")
	s.expectValue(rows, "3")
	s.click("Oldest")
	s.expectValue(rows, "100")
}

func (s *shop) previewStockPlugin() {
	s.visit("/plugins")
	s.click("Preview")
	s.fill("Plugin", "columns")
	s.fill("In place of", "absent")
	s.fill("Settings, as YAML", "drop: [author]")
	s.click("Start the preview")
	s.expect("[role=alert]", "The preview failed .*absent")
	s.fill("In place of", "tidy")
	s.click("Start the preview")
	s.expect("main", "No differences so far .*in place of tidy")
	s.exec("INSERT INTO shop.book (id, title, author, price) VALUES (14, 'Ulysses', 'Joyce', 9)")
	s.expect(".difference del mark", `^"author":"Joyce"$`)
}
