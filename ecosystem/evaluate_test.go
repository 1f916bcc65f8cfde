package ecosystem

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pmgo/pmgo/internal/testenv"
)

func TestJavaScriptExports(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	for name, text := range map[string]string{
		"typed.config.ts":    `const script: string = "a.js"; export default {apps: [{script}]}`,
		"named.config.mjs":   `export const apps = [{script: "a.js"}]`,
		"await.config.mjs":   `const script = await "a.js"; export default {apps: [{script}]}`,
		"promise.config.cjs": `const fs = 1; setInterval(() => {}, 1e6); module.exports = Promise.resolve({script: "a.js"})`,
		"esm/a.config.js":    `import path from "path"; export default {script: path.basename("/a.js")}`,
		"expression.json":    `{script: process.env.HOME.slice(0, 0) + "a" + ".js"} // why not`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.write("esm/package.json", `{"type": "module"}`)
			equal(t, names(r.load(name, text)), "a")
		})
	}
}

func TestJavaScriptErrors(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	for text, want := range map[string]string{
		"\nmodule.exports = {a: nope}": "line 2: ReferenceError: nope is not defined",
		"\n\nmodule.exports = {a b}":   "line 3: SyntaxError",
		"require('gone')":              "Cannot find module 'gone'",
		"module.exports = () => ({})":  "exports a function",
		"process.exit(3)":              "exit status 3",
		"const apps = []":              "no apps",
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			newRig(t).refuses("a.config.js", text, `"a.config.js"`, want)
		})
	}
}

func TestJavaScriptThatNeverEnds(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	r := newRig(t)
	r.write("a.config.js", "for (;;);")
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := r.File(ctx, "a.config.js")
	contains(t, fmt.Sprint(err), "deadline exceeded")
}

func TestJavaScriptPrintsSetsVariablesAndKeepsSymlinks(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	r := newRig(t)
	var printed strings.Builder
	r.Stderr = &printed
	r.write("1/a.js", "")
	r.check(os.Symlink("1", filepath.Join(r.Dir, "current")))
	spec := r.load("current/a.config.js", `console.log("hello"); process.env.A = process.env.B = "code";
		module.exports = {cwd: __dirname, script: __dirname + "/a.js", ignore_watch: [/x/], env: {B: "env", U: undefined}}`)[0]
	contains(t, printed.String(), "hello", "/x/ has no effect")
	equal(t, spec.Env, map[string]string{"A": "code", "B": "env"})
	equal(t, spec.Cwd, filepath.Join(r.Dir, "current"))
	equal(t, spec.Script, filepath.Join(r.Dir, "current/a.js"))
}

// What is read without Node must be what Node would have made of it.
func TestLiteralsAgreeWithNode(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	const literal = "[1.50, 1e3, -0.5, .5, 5., 4_000, null, `a'\"$\\``, '\\u00e9\\ud83d\\ude00\\x41\\n\\/\\v', {$a: [[],], 'b c': {}, é: true}]"
	ours, err := parseLiteral(literal)
	r := newRig(t)
	r.check(err)
	theirs, _, err := r.evaluate(t.Context(), "", literal)
	r.check(err)
	equal(t, ours.String(), theirs.String())
	for _, code := range []string{"010", "`${a}`", `"a" + "b"`, `"\q"`, "[1,,2]", "{a}", "0x10", "Infinity", "module.exports = {}; more()"} {
		if n, err := parseLiteral(code); err == nil {
			t.Errorf("%s was read as %s, and is for Node to read", code, n)
		}
	}
}
