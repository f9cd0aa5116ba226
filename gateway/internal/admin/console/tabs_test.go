package console_test

import (
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
)

// newTab opens another tab of the same browser, which lasts until the test at hand ends.
func (b *browser) newTab() *browser {
	other := &browser{t: b.t}
	tab, closeTab := chromedp.NewContext(b.tab, chromedp.WithListener(other.record))
	b.t.Cleanup(closeTab)
	other.tab = tab
	_, err := chromedp.Call(tab, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: readerScript})
	b.check(err)
	other.do(chromedp.EmulateViewport(wideWindow, windowHeight))
	return other
}
