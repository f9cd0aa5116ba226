package conf_test

import (
	"path/filepath"
	"testing"

	"github.com/sluice-cdc/sluice/conf"
)

func TestInheritedPasswordGoesOnlyToTheServersNamedBesideIt(t *testing.T) {
	for _, account := range []string{"url: 'mysql://cdc:hunter2@main'", "url: 'mysql://cdc@main', password_file: secret"} {
		defaults := "defaults: {source: {" + account + ", standby: [spare], tls: {mode: required}}}"
		requireGuardedAccount(t, filepath.Join(write(t, map[string]string{"sluice.yaml": defaults, "secret": "hunter2"}), "sluice.yaml"))
	}
}

func requireGuardedAccount(t *testing.T, path string) {
	c, err := conf.Load(path, nil)
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]conf.Secret{
		"statements: skip":                               "hunter2",
		"source: {url: 'mysql://spare:3306'}":            "hunter2",
		"source: {url: 'mysql://u:own@other'}":           "own",
		"source: {url: 'mysql://u@other', password: ''}": "",
	} {
		in, err := c.ParseInstance("shop", []byte(text))
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if password, err := in.Sources["shop"].CurrentPassword(); err != nil || password != want {
			t.Errorf("%s: the password is %q, %v", text, string(password), err)
		}
	}
	for _, text := range []string{
		"source: mysql://other",
		"source: {url: 'mysql://u:@other'}",
		"source: {url: 'mysql://main:3307', password: }",
		"source: {standby: [other]}",
		"source: {tls: {mode: disabled}}",
		"source: {allow_cleartext_password: true}",
		"sources: {a: {url: 'mysql://u:own@main'}, b: {url: 'mysql://other'}}",
	} {
		_, err := c.ParseInstance("shop", []byte(text))
		wantError(t, err, "give this source its own password")
	}
}
