package script

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"path"
	"regexp"

	"github.com/evanw/esbuild/pkg/api"
)

//go:generate go run -C engine .

// Engine is the WebAssembly module that runs every script. It must not be changed.
//
//go:embed engine/engine.wasm
var Engine []byte

// runtimeFiles are the part of the ABI that is written in TypeScript. They are compiled with each script.
//
//go:embed runtime/*.ts
var runtimeFiles embed.FS

const (
	startFile = "<stdin>"
	// The compiler puts these before the names of files.
	userSpace, runtimeSpace = "script", "runtime"
)

// Program is a compiled script.
type Program struct {
	// Code is a function of the engine's own functions. The engine takes it after the first request's fields.
	Code []byte
	places
}

// sendsElsewhere finds the calls by which a row's values get into a subject or a message.
var sendsElsewhere = regexp.MustCompile(`\.(route|copy|emit)\s*\(`)

// Compile bundles a script's module with the runtime. It reads no file.
func Compile(ctx context.Context, module []byte) (*Program, error) {
	o, err := job{Module: module}.run(ctx)
	if err != nil {
		return nil, err
	}
	return &Program{o.Code, newPlaces(o.SourceMap)}, nil
}

func compile(module []byte) (code, sourceMap []byte, err error) {
	s, err := decode(module)
	if err != nil {
		return nil, nil, err
	}
	exposes := false
	for name, f := range s.Files {
		exposes = exposes || !isPackage(name) && sendsElsewhere.MatchString(f.Text)
	}
	result, err := build(api.BuildOptions{
		// The runtime comes first, since it makes the globals.
		Stdin:          &api.StdinOptions{Contents: fmt.Sprintf(`import {serve} from "main"; import * as script from "script"; serve(script, %t, %t)`, s.Entry == inlineName, exposes)},
		Banner:         map[string]string{"js": `(function (__engine) { "use strict";`},
		Footer:         map[string]string{"js": `})`},
		Sourcemap:      api.SourceMapExternal,
		SourcesContent: api.SourcesContentExclude,
		AbsWorkingDir:  "/",
	}, func(b api.PluginBuild) {
		b.OnResolve(api.OnResolveOptions{Filter: ".*"}, s.resolve)
		b.OnLoad(api.OnLoadOptions{Filter: ".*"}, s.load)
	})
	for _, output := range result.OutputFiles {
		if path.Ext(output.Path) == ".map" {
			sourceMap = output.Contents
		} else {
			code = output.Contents
		}
	}
	return code, sourceMap, err
}

func (s sources) resolve(a api.OnResolveArgs) (api.OnResolveResult, error) {
	if a.Namespace != userSpace && a.Path == "script" {
		return api.OnResolveResult{Namespace: userSpace, Path: s.Entry}, nil
	}
	if a.Namespace != userSpace {
		return api.OnResolveResult{Namespace: runtimeSpace, Path: path.Base(a.Path) + ".ts"}, nil
	}
	name, known := s.Files[a.Importer].Imports[a.Path]
	switch {
	case !known:
		return api.OnResolveResult{}, errors.New("this script has no folder to import from: save it as a file, and name that in `use` or in `sluice plugin push`")
	case name == "":
		return api.OnResolveResult{External: true}, nil
	case s.Files[name].Unused:
		return api.OnResolveResult{Namespace: userSpace, Path: name, SideEffects: api.SideEffectsFalse}, nil
	}
	return api.OnResolveResult{Namespace: userSpace, Path: name}, nil
}

func (s sources) load(a api.OnLoadArgs) (api.OnLoadResult, error) {
	if a.Namespace == runtimeSpace {
		text, err := runtimeFiles.ReadFile("runtime/" + a.Path)
		return api.OnLoadResult{Contents: new(string(text)), Loader: api.LoaderTS}, err
	}
	if s.Files[a.Path].Text == "" {
		return api.OnLoadResult{Contents: new(""), Loader: api.LoaderEmpty}, nil
	}
	return load(a.Path, s.Files[a.Path].Text)
}
