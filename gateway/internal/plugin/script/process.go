package script

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"time"
)

// The compiler is outside the sandbox. It recurses as deeply as its input is nested, and Go cannot recover from
// a stack overflow. So it runs in a process of its own, which is this program started again.

const (
	compilerVariable = "SLUICE_SCRIPT_COMPILER"
	// maxStack allows for some thousand levels of nesting.
	maxStack       = 128 << 20
	maxCompileTime = 30 * time.Second
)

// job is the path of a script to read, or else a module to compile.
type job struct {
	Path   string
	Module []byte
}

type outcome struct {
	Module          []byte
	Files           []string
	Code, SourceMap []byte
	Error           string
}

// This is not left to main, so that every program that can load a script can also compile one.
func init() {
	if os.Getenv(compilerVariable) == "" {
		return
	}
	debug.SetMaxStack(maxStack)
	var j job
	var o outcome
	err := gob.NewDecoder(os.Stdin).Decode(&j)
	if err == nil && j.Path != "" {
		o.Module, o.Files, err = read(j.Path)
	} else if err == nil {
		o.Code, o.SourceMap, err = compile(j.Module)
	}
	if err != nil {
		o.Error = err.Error()
	}
	_ = gob.NewEncoder(os.Stdout).Encode(o) // the parent notices
	os.Exit(0)
}

func (j job) run(ctx context.Context) (o outcome, err error) {
	program := "/proc/self/exe" // which is the same build even after an upgrade has replaced the file
	if runtime.GOOS != "linux" {
		if program, err = os.Executable(); err != nil {
			return o, err
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, maxCompileTime, fmt.Errorf("the script did not compile within %s", maxCompileTime))
	defer cancel()
	var input, trace bytes.Buffer
	_ = gob.NewEncoder(&input).Encode(j) // it holds only plain data
	cmd := exec.CommandContext(ctx, program)
	// Under the race detector, a program would wait a second before it exits.
	cmd.Env, cmd.Stdin, cmd.Stderr = []string{compilerVariable + "=1", "GORACE=atexit_sleep_ms=0"}, &input, &trace
	output, err := cmd.Output()
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(output)).Decode(&o)
	}
	switch {
	case err == nil && o.Error != "":
		return o, errors.New(o.Error)
	case err == nil:
		return o, nil
	case ctx.Err() != nil:
		return o, context.Cause(ctx)
	case bytes.Contains(trace.Bytes(), []byte("stack overflow")):
		return o, errors.New("the script is nested too deeply to compile: keep it to 1,000 levels")
	}
	return o, fmt.Errorf("run the compiler of scripts: %w", err)
}
