package console_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

// deployment is a shop whose console is reached in some other way than at its one gateway's plain address.
type deployment struct {
	*shop
	// entry is the console's address, with a slash at the end.
	entry string
}

// deploy starts the gateways, and defines the instance shop through the first.
func deploy(t *testing.T, gateways []*gateway.Gateway, options ...chromedp.ExecAllocatorOption) *deployment {
	chromium := findChromium(t)
	for _, g := range gateways {
		g.Start()
	}
	s := &shop{gateway: gateways[0], source: mysqld.New(t, mysqld.Options{})}
	s.source.Exec(t, shopSchema)
	s.browser = openBrowser(t, chromium, options...)
	d := &deployment{shop: s}
	s.gateway.Write("shop.yaml", s.definition())
	d.command("instance", "apply", "shop.yaml")
	return d
}

// command repeats a command until the gateway is there to take it.
func (d *deployment) command(args ...string) {
	d.t.Helper()
	d.await("run sluice "+args[0], func() string {
		if output, err := d.gateway.Run(args...); err != nil {
			return err.Error() + ": " + output
		}
		return ""
	})
}

// step runs a part of a test, unless an earlier one has failed.
func (d *deployment) step(name string, run func()) {
	whole := d.t
	defer func() { d.t = whole }()
	if !whole.Run(name, func(t *testing.T) { d.t = t; run() }) {
		whole.FailNow()
	}
}

// enter follows a sign-in link.
func (d *deployment) enter(address, token string) {
	d.t.Helper()
	d.load(address + "#token=" + token)
	d.expect("main", "1 instance: 1 streaming")
	d.expectValue("location.href", d.entry+"#/")
}

// tailRow writes a row, and waits for it in the tail that is open.
func (d *deployment) tailRow(name string) {
	d.t.Helper()
	d.exec("INSERT INTO shop.user (id, name) SELECT COUNT(*) + 1, '" + name + "' FROM shop.user")
	d.expect(".feed", "name "+name)
}

// readAndWrite makes a request of each kind: a stream, a write with no body, and one with JSON.
func (d *deployment) readAndWrite(name string) {
	d.t.Helper()
	d.openTail("")
	d.tailRow(name)
	d.click("Pause")
	d.confirm("Pause")
	d.expect(".page-head", "^shop paused")
	d.click("Resume")
	d.expect(".page-head", "^shop streaming")
	d.askForSnapshot()
	d.confirm("Start")
	d.expect(".list", "shop.book done 2 rows")
}

func (d *deployment) askForSnapshot() {
	d.t.Helper()
	d.click("Snapshots", "New snapshot")
	d.choose("Table", "shop.book")
}

// chooseFile leaves the dialog for an upload ready to be confirmed.
func (d *deployment) chooseFile(name, content string) {
	d.t.Helper()
	d.gateway.Write(name, content)
	d.chooseModule(filepath.Join(d.gateway.Dir, name))
}

func (d *deployment) startPreview() {
	d.t.Helper()
	d.visit("/preview")
	d.fill("Plugin", "columns")
	d.choose("Place", "Last")
	d.fill("Settings, as YAML", "drop: [author]")
	d.click("Start the preview")
	d.expect("main", "No differences so far")
}

// audit requires that the browser has asked only for addresses with one of the beginnings, and that no script has failed.
func (d *deployment) audit(beginnings ...string) {
	d.t.Helper()
	requests, faults := d.recorded()
	if len(requests) == 0 {
		d.t.Error("no request was recorded")
	}
	for _, url := range requests {
		if !slices.ContainsFunc(beginnings, func(beginning string) bool { return strings.HasPrefix(url, beginning) }) {
			d.t.Errorf("the console asked for %s", url)
		}
	}
	for _, fault := range faults {
		d.t.Error(fault)
	}
}
