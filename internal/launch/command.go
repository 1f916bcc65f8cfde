package launch

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/files"
)

// ServeScript is the script that stands for pmgo's own static file server.
const ServeScript = "serve"

// IsFileServer tells that server from a file or an npm package of the same name.
func IsFileServer(spec *app.Spec) bool {
	return spec.Script == ServeScript && len(spec.Args) == 0 &&
		(spec.Env["PM2_SERVE_PORT"] != "" || !files.IsFile(filepath.Join(spec.Cwd, ServeScript)))
}

// findProgram reads spec.Script as a file, a name on PATH or a command line.
func (r *resolver) findProgram() error {
	script, args := r.spec.Script, r.spec.Args
	path := r.local(script)
	switch {
	case IsFileServer(r.spec):
		return r.runFileServer()
	case files.IsFile(path):
		return r.runFile(ownFile(path), r.spec.Interpreter, args)
	case strings.ContainsAny(script, " \t\n") && !files.IsDir(path):
		return r.runLine(script, args)
	}
	if found := r.lookPath(script); found != "" {
		return r.runFile(commandFile(found), r.spec.Interpreter, args)
	}
	if files.IsFile(filepath.Join(path, "package.json")) || files.IsFile(filepath.Join(path, "index.js")) {
		return r.interpret(ownFile(path), cmp.Or(r.spec.Interpreter, "node"), nil, args)
	}
	return r.missing(script)
}

func (r *resolver) missing(script string) error {
	path := r.local(script)
	switch _, err := os.Stat(path); {
	case err == nil:
		return fmt.Errorf("script %q is not a file; name the file to run", path)
	case !os.IsNotExist(err):
		return fmt.Errorf("its script is out of reach: %w", err)
	case strings.Contains(script, "/"):
		return fmt.Errorf("script not found: %q; check script and cwd", path)
	default:
		return fmt.Errorf("script not found: %q is neither in %q nor on PATH; check script and cwd", script, r.Dir)
	}
}

func (r *resolver) runFileServer() error {
	self, err := os.Executable()
	if err != nil {
		return fmt.Errorf("pmgo's own binary is out of reach: %w", err)
	}
	r.Path, r.Script, r.Interpreter, r.Kind = self, self, noInterpreter, Other
	r.Args = fileServerCommand(self)
	return nil
}

func fileServerCommand(pmgo string) []string { return []string{pmgo, "serve", "--foreground"} }

// runLine runs a plain command directly, so that no shell stands between pmgo
// and the app, and gives anything else to a shell.
func (r *resolver) runLine(line string, args []string) error {
	if plain, ok := parsePlain(line); ok {
		return r.runPlain(plain, args)
	}
	shell := cmp.Or(r.lookPath("bash"), "/bin/sh")
	r.Path, r.Script, r.Interpreter, r.Kind = shell, shell, noInterpreter, Wrapper
	r.Args = shellCommand(shell, line, args)
	return nil
}

func shellCommand(shell, line string, args []string) []string {
	if len(args) == 0 {
		return []string{shell, "-c", line}
	}
	return append([]string{shell, "-c", strings.TrimSpace(line) + ` "$@"`, shell}, args...)
}

func (r *resolver) runPlain(plain plainCommand, args []string) error {
	for _, assignment := range plain.assignments {
		name, value, _ := strings.Cut(assignment, "=")
		r.setCommandEnv(name, value)
	}
	name, args := plain.words[0], slices.Concat(plain.words[1:], args)
	found := r.lookPath(name)
	if found != "" && !strings.Contains(name, "/") {
		return r.runFile(commandFile(found), "", args)
	}
	if path := r.local(name); files.IsFile(path) {
		interpreter := r.spec.Interpreter
		if r.depth > 0 {
			interpreter = "" // it was meant for the package manager
		}
		script := ownFile(path)
		script.command = found != ""
		return r.runFile(script, interpreter, args)
	}
	return r.missing(name)
}

func (r *resolver) setCommandEnv(name, value string) {
	r.CommandEnv[name] = value
	r.env[name] = value
}
