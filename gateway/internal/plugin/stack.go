package plugin

import (
	"regexp"

	"github.com/ianlancetaylor/demangle"
)

// mangledFrame is a Rust or C++ function in wazero's stack trace. The bound keeps a guest from making it costly.
var mangledFrame = regexp.MustCompile(`(?m)^\t\.(_[RZ][\w$.]{1,512})\(.*$`)

// readableStack names functions as their source does.
func readableStack(stack string) string {
	const log2MaxLength = 8
	return mangledFrame.ReplaceAllStringFunc(stack, func(frame string) string {
		return "\t" + demangle.Filter(mangledFrame.FindStringSubmatch(frame)[1], demangle.MaxLength(log2MaxLength))
	})
}
