package conf_test

import (
	"testing"
	"time"

	"github.com/knadh/koanf/providers/confmap"

	"github.com/sluice-cdc/sluice/conf"
)

func TestZonesAndStockPluginsAsPeopleTypeThem(t *testing.T) {
	in, err := new(conf.Config).ParseInstance("shop", []byte(
		"source: {url: 'mysql://cdc@db', start: {time: 2026-12-25 18:00:00 +0800}}\nplugins: [{use: Mask}, {use: 'store:Mine'}]"))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, in.Sources["shop"].Start.Time, time.Date(2026, 12, 25, 10, 0, 0, 0, time.UTC))
	equal(t, []string{in.Plugins[0].Use, in.Plugins[1].Use}, []string{"mask", "store:Mine"})
}

func TestATildeIsTheHomeFolder(t *testing.T) {
	t.Setenv("HOME", "/home/ann")
	for typed, want := range map[string]string{"~/streams": "/home/ann/streams", "~": "/home/ann", "/srv/~/streams": "/srv/~/streams"} {
		c, err := conf.Load("", confmap.Provider(map[string]any{"data_dir": typed}, "."))
		if err != nil {
			t.Fatal(err)
		}
		equal(t, c.DataDir, want)
	}
}
