package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
)

func hashed(key string, value any) string {
	mac := hmac.New(sha256.New, []byte(key))
	fmt.Fprint(mac, value)
	return fmt.Sprintf("%x", mac.Sum(nil))
}

func TestAMaskKeyInAFile(t *testing.T) {
	b := newPluginBench(t)
	b.db.Exec(t, "CREATE DATABASE copy; GRANT ALL ON copy.* TO cdc; GRANT ALL ON `_sluice`.* TO cdc")
	b.insert(1, 1, "'private'")
	awaitCopy := func(key string) {
		t.Helper()
		b.Await("the copy under "+key, func() bool {
			var note string
			return b.db.DB().QueryRow("SELECT note FROM copy.t WHERE id = 1").Scan(&note) == nil && note == hashed(key, "private")
		})
	}
	b.define("shop", "plugins: ["+maskOf("shop.t.note: hash", "key_file: ../mask.key")+"]", `tables: {exclude: ['(copy|_sluice)\..*']}`,
		"sinks: {copy: {url: '"+b.db.URL()+"/copy'}}")
	b.refuses("check", "mask.key: no such file")
	b.Start()
	requireHalt(t, b.Gateway, "shop", "plugin mask: with.key_file", "mask.key: no such file")
	b.Write("mask.key", "\ufefffirst-secret\r\n")
	awaitCopy("first-secret")
	b.js = gateway.Connect(t, b.NATS)

	b.Write("mask.key", "\n")
	b.WaitLog("mask.key is empty")
	b.insert(2, 2, "'private 2'")
	b.requireHidden("shop", "cdc.shop", hashed("first-secret", "private 2"))
	b.reload(func() { b.Write("mask.key", "second-secret") })
	awaitCopy("second-secret")

	previewed, _ := b.preview(2, "mask")
	requireSingle(t, []string{previewed}, "0 of 2 changes would differ")
	refused, err := b.Run("plugin", "preview", "-i", "shop", "mask", "--with", "{columns: {shop.t.note: hash}, key_file: '"+filepath.Join(b.Dir, "mask.key")+"'}")
	if err == nil || !strings.Contains(refused, "give with.key here") {
		t.Errorf("%v: %s", err, refused)
	}
	requireNoSecret(t, b.Log()+previewed+refused+requirePrints(t, b.Gateway, "instance get shop", "key_file: ../mask.key")+
		requirePrints(t, b.Gateway, "status --json")+requirePrints(t, b.Gateway, "check", "instance shop is valid"))
}

func TestStoredDefinitionsFollowTheFilesOfTheDefaults(t *testing.T) {
	b := newPluginBench(t)
	b.Gateway = gateway.New(t, "definitions: nats", "defaults: {plugins: [{use: tidy.ts}, "+maskOf("shop.t.stamp: hash", "key_file: mask.key")+"]}")
	shareCompiled(t, b.Gateway)
	next := b.stamper()
	b.Write("tidy.ts", stampScript("", "'a'"))
	b.Write("mask.key", "first-secret")
	b.begin()
	source := "source: " + b.db.URL() + "\n"
	for _, plugin := range []string{"{use: tidy.ts}", maskOf("shop.t.note: hash", "key_file: mask.key")} {
		b.Write("shop.yaml", source+"plugins: ["+plugin+"]")
		b.refuses("instance apply shop.yaml", "cannot name a file")
	}
	b.Write("shop.yaml", source)
	requirePrints(t, b.Gateway, "instance apply shop.yaml")
	b.WaitReady("shop")
	next(hashed("first-secret", "a"))
	b.reload(func() { b.Write("mask.key", "second-secret") })
	b.reload(func() { b.Write("tidy.ts", stampScript("", "'b'")) })
	next(hashed("second-secret", "b"))
}
