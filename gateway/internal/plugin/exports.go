package plugin

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/sluice-cdc/sluice/internal/codec"
)

// entry is a function that a plugin exports.
type entry int

const (
	entryBuffer entry = iota
	entryConfigure
	entryBind
	entryProcess
	entryDDL
	entrySettings // optional
	entryCount
)

var entryNames = [entryCount]string{"sluice_buffer", "sluice_configure", "sluice_bind", "sluice_process", "sluice_ddl", "sluice_settings"}

const versionPrefix = "sluice_abi_v"

// checkInterface refuses a module whose exports and imports are not those of a plugin.
func checkInterface(m wazero.CompiledModule) error {
	exports := m.ExportedFunctions()
	if err := checkVersion(exports); err != nil {
		return err
	}
	for e, name := range entryNames {
		result := api.ValueTypeI64
		if entry(e) == entryBuffer {
			result = api.ValueTypeI32
		}
		f := exports[name]
		if f == nil && entry(e) == entrySettings {
			continue
		}
		if f == nil || !slices.Equal(f.ParamTypes(), []api.ValueType{api.ValueTypeI32}) || !slices.Equal(f.ResultTypes(), []api.ValueType{result}) {
			return fmt.Errorf("the module must export %s as (i32) -> %s", name, api.ValueTypeName(result))
		}
	}
	if m.ExportedMemories()["memory"] == nil {
		return errors.New("the module must export its memory as memory")
	}
	if exports["_start"] != nil && exports["_initialize"] == nil {
		return errors.New("the module is a command, not a library: in Go, build with -buildmode=c-shared")
	}
	for _, f := range m.ImportedFunctions() {
		if from, name, _ := f.Import(); from != importModule && from != wasi_snapshot_preview1.ModuleName {
			return fmt.Errorf("the module imports %.64q from %.64q, which Sluice does not provide", name, from)
		}
	}
	return nil
}

func checkVersion(exports map[string]api.FunctionDefinition) error {
	marker := fmt.Sprint(versionPrefix, codec.Version)
	if exports[marker] != nil {
		return nil
	}
	for name := range exports {
		if version, ok := strings.CutPrefix(name, versionPrefix); ok {
			return fmt.Errorf("the module is for ABI version %.16s, and this Sluice runs version %d: rebuild it with the matching SDK", version, codec.Version)
		}
	}
	return fmt.Errorf("the module is not a Sluice plugin: it does not export %s", marker)
}
