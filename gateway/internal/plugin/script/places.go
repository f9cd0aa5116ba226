package script

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-sourcemap/sourcemap"
)

// frame is a place in the bundle, in a stack as the engine prints it.
var frame = regexp.MustCompile(`(?m)bundle:(\d+):(\d+)\)?$`)

// places leads from the bundle back to the sources. The map is parsed only if it is needed.
type places struct {
	sourceMap func() (*sourcemap.Consumer, error)
}

func newPlaces(sourceMap []byte) places {
	return places{sync.OnceValues(func() (*sourcemap.Consumer, error) { return sourcemap.Parse("", sourceMap) })}
}

// Locate splits an error or a log line of the engine, which ends with a zero byte and a stack. It returns the
// stack's places in the script, innermost first, each as file:line.
func (p places) Locate(text []byte) (message []byte, stack []string) {
	end := bytes.LastIndexByte(text, 0)
	if end < 0 {
		return text, nil
	}
	sources, err := p.sourceMap()
	if err != nil {
		return text[:end], nil
	}
	const maxFrames = 64
	for _, match := range frame.FindAllSubmatch(text[end:], maxFrames) {
		line, _ := strconv.Atoi(string(match[1]))
		column, _ := strconv.Atoi(string(match[2]))
		name, _, line, _, _ := sources.Source(line, column-1)
		if name, own := strings.CutPrefix(name, userSpace+":"); own {
			stack = append(stack, fmt.Sprintf("%s:%d", name, line))
		}
	}
	// A package's lines help only if the script's own are not known.
	if slices.ContainsFunc(stack, func(place string) bool { return !isPackage(place) }) {
		stack = slices.DeleteFunc(stack, isPackage)
	}
	return text[:end], slices.Compact(stack)
}
