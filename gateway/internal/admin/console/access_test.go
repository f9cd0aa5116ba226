package console_test

import (
	"github.com/chromedp/chromedp"
)

const (
	stored    = "localStorage.length + sessionStorage.length"
	draft     = `import("./assets/lib/drafts.js").then(({ Draft }) => new Draft("test"))`
	keepDraft = draft + `.then((d) => d.keep("a password") ?? d.read())`
	readDraft = draft + `.then((d) => d.read())`
)

func (s *shop) signInAndOut() {
	s.load(s.address() + "#token=wrong")
	s.expect("[role=alert]", "does not accept that token")
	s.load(s.address())
	s.fill("Token", "令牌")
	s.click("Sign in")
	s.expect("[role=alert]", "does not accept that token")

	s.fill("Token", " "+s.token("api-token")+" ")
	s.click("Stay signed in on this browser", "Sign in")
	s.expect("main", "No instances yet")
	s.eval("sessionStorage.clear()") // as in a new tab
	s.do(chromedp.Reload())
	s.click("Sign out")
	s.expect("h1", "Sign in")
	s.expectValue(stored, "0")

	s.signOutEveryTab()
	s.signInByLink("api-token")
	s.expectValue("location.href", s.address()+"#/")
}

// signOutEveryTab uses links, so each tab has the token only in its own storage.
func (s *shop) signOutEveryTab() {
	open, away, refused := s.newTab(), s.newTab(), s.newTab()
	tabs := []*browser{open, away, refused, s.browser}
	for _, tab := range tabs {
		tab.load(s.address() + "#token=" + s.token("api-token"))
		tab.expect("h1", "Overview")
		tab.expectValue(keepDraft, "a password")
	}
	away.do(chromedp.Navigate("about:blank"))
	refused.eval(`import("./assets/api/session.js").then(({ session }) => session.token = "outdated")`)
	refused.visit("/logs")
	refused.expect("[role=alert]", "no longer accepts your token")
	refused.expectValue(readDraft, "a password")

	s.click("Sign out")
	s.expect("h1", "Sign in")
	// Signing in again must not bring the others back.
	s.signInByLink("api-token")
	away.do(chromedp.Navigate(s.address()))
	for _, tab := range []*browser{open, away, refused} {
		tab.expect("h1", "Sign in")
		tab.expectValue("sessionStorage.length", "0")
	}
	s.expectValue(readDraft, "undefined")
}

func (s *shop) onlyRead() {
	s.signInByLink("api-read-token")
	s.expect(".sidebar", "Read-only")
	for path, actions := range map[string][]string{
		"/new":                         {"Connect", "Create"},
		"/plugins":                     {"Upload", "Preview"},
		"/preview":                     {"Start the preview"},
		"/instances/shop/snapshots":    {"Pause", "Rewind", "New snapshot"},
		"/instances/shop/dead-letters": {"Replay all"},
		"/instances/shop/definition":   {"Check", "Save", "Delete"},
	} {
		s.visit(path)
		for _, action := range actions {
			s.clickDisabled(action)
			s.expect(".toasts", action+" is not available.*read-only token")
			s.click("Dismiss")
		}
	}
	s.visit("/instances/shop/tail")
	s.expect("main [role=status]", "live")
	s.exec("INSERT INTO shop.user VALUES (9, 'Reader', 'reader@example.com')")
	s.expect(".feed", `name Reader email \*\*\*`)
}
