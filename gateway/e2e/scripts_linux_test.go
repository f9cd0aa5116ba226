package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

func TestHalfAScriptOrAKeyIsNotPutInForce(t *testing.T) {
	b := newPluginBench(t)
	const first, second = "export const steps = [];\n", "steps.push((row) => { row.note = 'hidden' });\n"
	b.mkdir("lib")
	b.Write("lib/steps.js", first+second)
	b.Write("tidy.ts", "import { steps } from './lib/steps';\nexport default (c) => steps.forEach((step) => c.rows.forEach(step))")
	b.Write("mask.key", "whole-secret")
	b.define("shop", "plugins: [{use: ../tidy.ts}, "+maskOf("shop.t.id: hash", "key_file: ../mask.key")+"]")
	b.begin()
	for i, c := range []struct{ name, first, second, key string }{
		{"lib/steps.js", first, second + "steps.push(() => {})", "whole-secret"},
		{"mask.key", "whole", "-secret-2", "whole-secret-2"},
	} {
		file, err := os.Create(filepath.Join(b.Dir, c.name))
		requireNoError(t, err)
		_, err = file.WriteString(c.first)
		requireNoError(t, err)
		b.WaitLog(filepath.Base(c.name) + " is still open for writing")
		b.insert(2*i, 2*i, "'private'")
		b.requireHidden("shop", "cdc.shop", hashed("whole-secret", 2*i)+`","note":"hidden"`)

		b.reload(func() {
			_, err = file.WriteString(c.second)
			requireNoError(t, err)
			requireNoError(t, file.Close())
		})
		b.insert(2*i+1, 2*i+1, "'private'")
		b.requireHidden("shop", "cdc.shop", hashed(c.key, 2*i+1)+`","note":"hidden"`)
	}
}
