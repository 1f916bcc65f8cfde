package agent

import (
	"embed"
	"fmt"
	"io/fs"
	"path"
)

// The package.json keeps a "type": "module" further up from claiming the files.
//
//go:embed js/*.js js/package.json
var sources embed.FS

const entryName = "agent.js"

// loader runs each part when it is first asked for, as Node would a file.
const loader = `const loaded = {};
function load(name) {
  if (!parts[name]) return require(name);
  if (!loaded[name]) parts[name]((loaded[name] = {}), load);
  return loaded[name].exports;
}
load.resolve = require.resolve;
load('./agent.js');
`

// bundle returns the files to install. The entry holds all parts, because under
// --permission Node may read a preloaded file, but not those beside it. The
// tracer's thread needs a file of its own.
func bundle() map[string][]byte {
	read := func(name string) []byte {
		content, _ := sources.ReadFile("js/" + name) // embedded files cannot fail
		return content
	}
	entry := []byte("'use strict';\nconst parts = {};\n")
	scripts, _ := fs.Glob(sources, "js/*.js")
	for _, script := range scripts {
		name := path.Base(script)
		entry = fmt.Appendf(entry, "parts['./%s'] = (module, require) => {\n%s};\n", name, read(name))
	}
	return map[string][]byte{entryName: append(entry, loader...), "trace.js": read("trace.js"), "package.json": read("package.json")}
}
