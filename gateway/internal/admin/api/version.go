package api

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
)

// version and commit are set by the linker in a release build.
var version, commit string

// Version is the release's, or else the module's, which the Go tool derives from the tag or commit it built.
func Version() string {
	var module string
	if info, ok := debug.ReadBuildInfo(); ok {
		module = info.Main.Version
	}
	return cmp.Or(version, module, "(devel)")
}

// Commit is the start of the git commit's hash, or "" if the build does not know it.
func Commit() string {
	if info, ok := debug.ReadBuildInfo(); ok && commit == "" {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return fmt.Sprintf("%.12s", setting.Value)
			}
		}
	}
	return commit
}

// Build describes the build in one line.
func Build() string {
	text := fmt.Sprintf("%s %s %s/%s", Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	if commit := Commit(); commit != "" {
		text += " commit " + commit
	}
	return text
}
