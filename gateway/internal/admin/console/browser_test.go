package console_test

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	chrome "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
)

//go:embed testdata/reader.js
var readerScript string

const (
	wideWindow, narrowWindow, windowHeight = 1360, 390, 860
	lookPause                              = 40 * time.Millisecond
	// remoteName leads to 127.0.0.1, but the browser treats it as another machine.
	remoteName = "ops.test"
)

// browser is one tab of headless Chromium. It names controls as a screen reader would.
type browser struct {
	t   *testing.T
	tab context.Context

	mu       sync.Mutex
	requests []string
	// faults are uncaught exceptions and breaches of the content security policy.
	faults []string
}

func findChromium(t *testing.T) string {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("SLUICE_TEST_ALL") != "" {
		t.Fatal("the console's tests need chromium on PATH")
	}
	t.Skip("the console is not tested: there is no chromium on PATH")
	return ""
}

func openBrowser(t *testing.T, program string, more ...chromedp.ExecAllocatorOption) *browser {
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.StartTimeout(gateway.Patience),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		// Chromium would call on its maker's hosts.
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP "+remoteName+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), append(options, more...)...)
	t.Cleanup(stop)
	b := &browser{t: t}
	tab, closeTab := chromedp.NewContext(allocator, chromedp.WithListener(b.record))
	t.Cleanup(closeTab)
	b.tab = tab
	// The first call starts the browser, which lives only as long as that call's context.
	_, err := chromedp.Call(tab, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: readerScript})
	b.check(err)
	b.do(chromedp.EmulateViewport(wideWindow, windowHeight))
	return b
}

func (b *browser) record(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		b.requests = append(b.requests, e.Request.URL)
	case *runtime.EventExceptionThrown:
		b.faults = append(b.faults, fmt.Sprintf("%s %+v", e.ExceptionDetails.Text, e.ExceptionDetails.Exception))
	case *log.EventEntryAdded:
		// The tests provoke refusals, and each is logged as an error of the network.
		if e.Entry.Level == "error" && e.Entry.Source != "network" {
			b.faults = append(b.faults, e.Entry.Text)
		}
	}
}

func (b *browser) recorded() (requests, faults []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.requests), slices.Clone(b.faults)
}

func (b *browser) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func run[T any](b *browser, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(b.tab, gateway.Patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func (b *browser) do(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	_, err := run(b, action)
	b.check(err)
}

// eval returns a script's result as text, or its failure, as while a page is being replaced.
func (b *browser) eval(script string) string {
	text, err := run(b, chromedp.Evaluate[string]("Promise.resolve("+script+").then(String)", chromedp.EvalAwaitPromise))
	if err != nil {
		return err.Error()
	}
	return text
}

func (b *browser) call(function string, args ...any) string {
	list, _ := json.Marshal(append([]any{}, args...))
	return b.eval(fmt.Sprintf("reader.%s(...%s)", function, list))
}

// await tries until nothing is in the way.
func (b *browser) await(what string, try func() (obstacle string)) {
	b.t.Helper()
	deadline := time.Now().Add(gateway.Patience)
	for obstacle := try(); obstacle != ""; obstacle = try() {
		if time.Now().After(deadline) {
			_, faults := b.recorded()
			b.t.Fatalf("could not %s: %s\nthe page: %.3000s\nits faults: %q", what, obstacle, b.text("body"), faults)
		}
		time.Sleep(lookPause)
	}
}

func (b *browser) allowClipboard() {
	_, err := chromedp.Call(b.tab, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	b.check(err)
	for _, name := range []string{"clipboard-read", "clipboard-write"} {
		_, err := chromedp.CallBrowser(b.tab, chrome.SetPermission, chrome.SetPermissionParams{Permission: &chrome.PermissionDescriptor{Name: name}, Setting: "granted"})
		b.check(err)
	}
}

// load loads an address afresh.
func (b *browser) load(url string) {
	b.t.Helper()
	b.do(chromedp.Navigate("about:blank"))
	b.do(chromedp.Navigate(url))
}

// visit goes to another page of the console.
func (b *browser) visit(path string) {
	b.t.Helper()
	b.await("visit "+path, func() string { return b.call("visit", path) })
}

func (b *browser) click(names ...string) {
	b.t.Helper()
	for _, name := range names {
		b.await("click "+name, func() string { return b.call("click", name, false) })
	}
}

func (b *browser) clickDisabled(name string) {
	b.t.Helper()
	b.await("click the disabled "+name, func() string { return b.call("click", name, true) })
}

// confirm presses a dialog's button, and waits for the dialog to close.
func (b *browser) confirm(name string) {
	b.t.Helper()
	b.expect("dialog footer", regexp.QuoteMeta(name))
	b.click(name)
	b.expect("dialog", "^$")
}

func (b *browser) fill(name, text string) {
	b.t.Helper()
	b.await("fill "+name, func() string { return b.call("selectAll", name) })
	_, err := chromedp.Call(b.tab, input.InsertText, input.InsertTextParams{Text: text})
	b.check(err)
}

func (b *browser) choose(name, choice string) {
	b.t.Helper()
	b.await("choose "+choice, func() string { return b.call("choose", name, choice) })
}

func (b *browser) text(selector string) string { return b.call("text", selector) }

// expect waits until the text of the selected elements, with single spaces, matches.
func (b *browser) expect(selector, pattern string) {
	b.t.Helper()
	wanted := regexp.MustCompile(pattern)
	b.await(fmt.Sprintf("find %#q in %s", pattern, selector), func() string {
		if text := b.text(selector); !wanted.MatchString(text) {
			return fmt.Sprintf("it holds %.1000q", text)
		}
		return ""
	})
}

// expectValue waits until a script gives the text.
func (b *browser) expectValue(script, want string) {
	b.t.Helper()
	b.await("get "+want+" from "+script, func() string {
		if got := b.eval(script); got != want {
			return fmt.Sprintf("it gives %q", got)
		}
		return ""
	})
}
