package console_test

import (
	"github.com/chromedp/chromedp"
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
	s.expectValue("localStorage.length + sessionStorage.length", "0")

	s.signInByLink("api-token")
	s.expectValue("location.href", s.address()+"#/")
}

func (s *shop) onlyRead() {
	s.signInByLink("api-read-token")
	s.expect(".sidebar", "Read-only")
	for path, actions := range map[string][]string{
		"/new":                         {"Check", "Create"},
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
