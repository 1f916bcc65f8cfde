package launch

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/files"
)

// Portable is the command that runs spec from its cwd on another machine, such
// as in a container. Unlike Resolve it needs none of the files to be here.
func Portable(spec *app.Spec) []string {
	script := spec.Script
	if rel, err := filepath.Rel(spec.Cwd, script); err == nil && filepath.IsLocal(rel) {
		script = "./" + rel
	}
	path := script
	if !filepath.IsAbs(path) {
		path = filepath.Join(spec.Cwd, script)
	}
	switch {
	case IsFileServer(spec):
		return fileServerCommand("pmgo")
	case strings.ContainsAny(script, " \t\n") && !files.IsFile(path):
		if plain, ok := parsePlain(script); ok && len(plain.assignments) == 0 {
			return slices.Concat(plain.words, spec.Args)
		}
		return shellCommand("sh", script, spec.Args)
	}
	interpreter, _, _ := strings.Cut(spec.Interpreter, "@")
	if usual := interpretersFor(path); interpreter == "" && usual != nil {
		interpreter = usual[0]
		if slices.Contains(usual, "python3") { // many images have no plain "python"
			interpreter = "python3"
		}
	}
	if interpreter != "" && interpreter != noInterpreter && !isPackageManager(script) {
		return slices.Concat([]string{interpreter}, withJarOption(interpreter, script, spec.InterpreterArgs), []string{script}, spec.Args)
	}
	if !strings.Contains(script, "/") && files.IsFile(path) {
		script = "./" + script
	}
	return append([]string{script}, spec.Args...)
}
