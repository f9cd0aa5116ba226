package api

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/fault"
)

var (
	// A reason may quote a table's name or a plugin's words, so only these commands are taken from it.
	namedCommand = regexp.MustCompile("`sluice (cursor set|schema resync|plugin push)(?: ([^`\\pC-][^`\\pC]*))?`")

	placeholders = map[string]string{"cursor set": "POSITION", "schema resync": "DATABASE.TABLE", "plugin push": "FILE.wasm"}
)

// mend returns the command that lets a halted instance go on, or "" if the reason asks for something else.
func mend(i *Instance) string {
	named := namedCommand.FindAllStringSubmatch(i.Reason, -1)
	if len(named) == 0 {
		for _, p := range i.AllPlugins() {
			if p.Kind == "store" && strings.Contains(i.Reason, "plugin "+p.Name+" on ") {
				return "sluice plugin rollback " + p.Name
			}
		}
		return ""
	}
	verb, argument := named[len(named)-1][1], named[len(named)-1][2]
	command := "sluice " + verb + " " + fault.ShellQuote(cmp.Or(argument, placeholders[verb]))
	if verb == "plugin push" {
		return command
	}
	command += " --instance " + i.Name
	for _, source := range i.Sources {
		if len(i.Sources) > 1 && source.Reason == i.Reason {
			return command + " --member " + source.Name
		}
	}
	return command
}
