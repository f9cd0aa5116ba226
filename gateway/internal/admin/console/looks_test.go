package console_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

const focusedName = "reader.nameOf(document.activeElement)"

// tabTo presses Tab until a control has the focus, and requires that the focus shows at every stop.
func (s *shop) tabTo(name string) {
	s.t.Helper()
	s.await("tab to "+name, func() string {
		s.do(chromedp.KeyEvent(kb.Tab))
		if s.eval(`document.activeElement.matches("a, button, input, summary") && getComputedStyle(document.activeElement).outlineStyle === "none"`) != "false" {
			s.t.Fatalf("the focus does not show on %q", s.eval(focusedName))
		}
		if s.eval("document.activeElement !== document.body && "+focusedName) != name {
			return "it is never reached"
		}
		return ""
	})
}

func (s *shop) useKeyboard() {
	s.signInByLink("api-token")
	s.expect(".sidebar", "shop")
	s.do(chromedp.KeyEvent(kb.Tab))
	s.expectValue(focusedName, "Skip to the page")
	s.do(chromedp.KeyEvent(kb.Enter))
	s.expectValue("document.activeElement.tagName", "MAIN")

	// The row around the focused link is redrawn at each sample.
	s.tabTo("shop")
	s.sellUntil(".trend.rate", "[1-9]")
	s.do(chromedp.KeyEvent(kb.Enter))
	s.expect(".pipeline", "Source")

	s.tabTo("Rewind")
	s.do(chromedp.KeyEvent(kb.Enter))
	s.expectValue(focusedName, "Position")
	s.do(chromedp.KeyEvent(kb.Escape))
	s.expect("dialog", "^$")
	s.expectValue(focusedName, "Rewind")

	s.tabTo("Live tail")
	s.do(chromedp.KeyEvent(kb.Enter))
	s.expectValue("document.activeElement.ariaCurrent + ' ' + "+focusedName, "page Live tail")
	s.tabTo("Table")
	s.do(chromedp.KeyEvent("book"))
	s.expect("main [role=status]", "live")
	s.exec("UPDATE shop.book SET stock = 12 WHERE id = 1")
	s.expect(".feed", "stock NULL → 12")
	s.tabTo("Clear")
	s.do(chromedp.KeyEvent(kb.Tab + kb.Enter))
	s.expect(".images ins", "^12$")
	s.capture("tail")
}

func (s *shop) preferScheme(scheme string) {
	_, err := chromedp.Call(s.tab, emulation.SetEmulatedMedia,
		emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	s.check(err)
}

func (s *shop) switchThemes() {
	const isDark = `parseInt(getComputedStyle(document.body).backgroundColor.slice(4)) < 128`
	s.preferScheme("dark")
	s.expectValue(isDark, "true")
	s.click("Theme: system")
	s.expectValue(isDark, "false")
	s.preferScheme("light")
	s.click("Theme: light")
	s.do(chromedp.Reload())
	s.expectValue(isDark, "true")
	s.click("Theme: dark")
	s.expectValue(isDark, "false")
}

func (s *shop) inspectPages() {
	for _, path := range []string{
		"", "plugins", "preview", "logs", "new", "absent", "instances/shop/", "instances/shop/tail", "instances/shop/schema",
		"instances/shop/snapshots", "instances/shop/dead-letters", "instances/shop/logs", "instances/shop/definition",
		"plugins/script", "instances/shop/sinks", "instances/shop/consumers", "instances/shop/views", "instances/shop/verify",
	} {
		s.visit("/" + path)
		s.capture("page-" + cmp.Or(strings.ReplaceAll(strings.TrimSuffix(path, "/"), "/", "-"), "overview"))
	}
	s.do(chromedp.EmulateViewport(narrowWindow, windowHeight))
	defer s.do(chromedp.EmulateViewport(wideWindow, windowHeight))
	s.click("Menu", "Plugins")
	s.expect("body", "^Skip to the page Sluice Menu Plugins Upload a script or a module")
}

// capture requires the page to be free of flaws in a narrow and a wide window.
// If SLUICE_SCREENSHOTS names a folder, it saves there how the page looks.
func (s *shop) capture(name string) {
	s.t.Helper()
	for _, width := range []int64{narrowWindow, wideWindow} {
		s.do(chromedp.EmulateViewport(width, windowHeight))
		s.await("see a flawless "+name, func() string { return s.call("flaws") })
		folder := os.Getenv("SLUICE_SCREENSHOTS")
		if folder == "" {
			continue
		}
		s.check(os.MkdirAll(folder, 0o750))
		for _, scheme := range []string{"dark", "light"} {
			s.preferScheme(scheme)
			picture, err := run(s.browser, chromedp.CaptureScreenshot())
			s.check(err)
			s.check(os.WriteFile(filepath.Join(folder, fmt.Sprintf("%s-%d-%s.png", name, width, scheme)), picture, 0o600))
		}
	}
}
