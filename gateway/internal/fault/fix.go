package fault

import (
	"regexp"
	"strings"
)

// Fix is the command that lets a halted instance go on.
type Fix struct {
	Command string `json:"command"`
	// OnSource says that the command must be told the instance, and in a group the member.
	OnSource bool `json:"on_source,omitempty"`
}

// SetCursor moves the cursor. Without a position, the operator must choose one.
func SetCursor(position string) Fix {
	return Fix{"sluice cursor set " + argument(position, "POSITION"), true}
}

// Resync reads a table's definition again.
func Resync(table string) Fix {
	return Fix{"sluice schema resync " + argument(table, "DATABASE.TABLE"), true}
}

// PushPlugin uploads a plugin that is missing.
func PushPlugin() Fix { return Fix{Command: "sluice plugin push FILE"} }

// RollBack returns a pushed plugin to its previous version.
func RollBack(plugin string) Fix {
	return Fix{Command: "sluice plugin rollback " + argument(plugin, "NAME")}
}

// Haltf returns an error that halts an instance until the fix is applied.
func (f Fix) Haltf(format string, args ...any) error { return newError(Halt, f, format, args...) }

// Errorf returns an error that the fix would end. It halts an instance only if a cause does.
func (f Fix) Errorf(format string, args ...any) error { return newError("", f, format, args...) }

// For returns the command to type for an instance. The member is empty unless the instance has a group of sources.
func (f Fix) For(instance, member string) string {
	switch {
	case !f.OnSource:
		return f.Command
	case member == "":
		return f.Command + " --instance " + instance
	}
	return f.Command + " --instance " + instance + " --member " + member
}

var (
	plainWord = regexp.MustCompile(`^[\pL\pN_.:,+/-]+$`)
	// safeArgument refuses what would pass for a flag, and control characters, which a terminal would act on.
	safeArgument = regexp.MustCompile(`^[^\pC-]\PC*$`)
)

func argument(value, placeholder string) string {
	if !safeArgument.MatchString(value) {
		return placeholder
	}
	return ShellQuote(value)
}

// ShellQuote returns the word as a POSIX shell needs it.
func ShellQuote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
