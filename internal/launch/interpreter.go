package launch

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pmgo/pmgo/internal/files"
)

const noInterpreter = "none"

// file is something to run.
type file struct {
	path string
	// pinned is the path that stays the same when a release link is swapped.
	pinned string
	// own files are the app's, as opposed to those found on PATH.
	own bool
	// command files run as a shell would run them: by shebang, not extension.
	command bool
}

func ownFile(path string) file { return file{path: path, pinned: files.RealPath(path), own: true} }

// commandFile keeps an installed program's links, since some act on the name
// they are run by.
func commandFile(path string) file { return file{path: path, pinned: path, command: true} }

func (r *resolver) runFile(f file, interpreter string, args []string) error {
	name := filepath.Base(f.path)
	if isPackageManager(name) {
		r.javascript = true
		if done, err := r.runPackageScript(f.path, args); done || err != nil {
			return err
		}
	}
	head, err := readHead(f.path)
	if err != nil {
		return fmt.Errorf("its script is unreadable: %w", err)
	}
	binary := strings.HasPrefix(head, "\x7fELF")
	shebang, shebangArgs := parseShebang(head)
	switch {
	case isNode(name) && (binary || shebang != ""):
		return r.runNodeCommand(f.path, args)
	case interpreter != "" && interpreter != noInterpreter:
		return r.interpret(f, interpreter, nil, args)
	case binary:
		return r.execute(f, args)
	case shebang != "" && (f.command || interpreter == noInterpreter || interpretersFor(f.path) == nil):
		return r.interpret(f, shebang, shebangArgs, args)
	case f.command && interpretersFor(f.path) == nil:
		// As execvp does. pnpm's launcher counts on it.
		return r.interpret(f, "/bin/sh", nil, args)
	case interpreter == noInterpreter:
		return r.execute(f, args)
	}
	if usual := interpretersFor(f.path); usual != nil {
		return r.interpret(f, r.firstInstalled(usual), nil, args)
	}
	return fmt.Errorf("script %q has no known extension and no #! line; add one, or name its interpreter with --interpreter", f.path)
}

func (r *resolver) execute(f file, args []string) error {
	if !files.IsExecutable(f.path) {
		return fmt.Errorf("%q is not executable; run chmod +x on it", f.path)
	}
	r.Path, r.Script, r.Interpreter = f.pinned, f.pinned, noInterpreter
	r.Args = append([]string{calledAs(f.path)}, args...)
	r.classify(f.path)
	return nil
}

// calledAs keeps a program's own link, from which Python finds its virtual
// environment, and pins the folders above it.
func calledAs(path string) string {
	return filepath.Join(files.RealPath(filepath.Dir(path)), filepath.Base(path))
}

func (r *resolver) interpret(f file, interpreter string, interpreterArgs, args []string) error {
	path, err := r.findInterpreter(interpreter)
	if err != nil {
		return err
	}
	options := withJarOption(path, f.path, slices.Concat(interpreterArgs, r.spec.InterpreterArgs))
	r.Path, r.Script, r.Interpreter = calledAs(path), f.pinned, interpreter
	r.Args = slices.Concat([]string{r.Path}, options, []string{r.Script}, args)
	r.classify(path)
	if r.Kind == Node && (r.launches(f) || nodeLaunches(options)) {
		r.Kind = Wrapper
	}
	return nil
}

// classify sets what follows from the program that the process executes.
func (r *resolver) classify(program string) {
	name := filepath.Base(program)
	r.Kind = Other
	switch {
	case isNode(name):
		r.Kind, r.javascript = Node, true
	case name == "bun":
		r.javascript = true
	case isLauncher(name):
		r.Kind, r.javascript = Wrapper, true
	case isShellOrPrefix(name):
		r.Kind = Wrapper
	}
	// Python holds back what it prints to a pipe. It may also hide behind a
	// version manager's shim, so the script's name counts too.
	if _, set := r.env["PYTHONUNBUFFERED"]; !set && (isPython(name) || isPython(filepath.Base(r.Script))) {
		r.setCommandEnv("PYTHONUNBUFFERED", "1")
	}
}

func isPython(name string) bool {
	return strings.HasPrefix(name, "python") || strings.HasSuffix(name, ".py")
}

func isShellOrPrefix(name string) bool {
	switch name {
	case "sh", "bash", "dash", "ash", "zsh", "ksh", "fish", "busybox",
		"env", "nice", "ionice", "nohup", "taskset", "timeout", "stdbuf", "flock", "make", "tini", "dumb-init", "doppler":
		return true
	}
	return false
}

func (r *resolver) findInterpreter(name string) (string, error) {
	if version, ok := strings.CutPrefix(name, "node@"); ok {
		return r.findNvmNode(version)
	}
	if path := r.lookPath(name); path != "" {
		return path, nil
	}
	if strings.Contains(name, "/") {
		return "", fmt.Errorf("interpreter not found: %q is not an executable file; install it, or name another with --interpreter", r.local(name))
	}
	if path := r.lookPath("node_modules/.bin/" + name); path != "" {
		return path, nil
	}
	return "", fmt.Errorf("interpreter not found: %q is not on PATH; install it, or name another with --interpreter", name)
}

// interpretersFor lists those that can run a file, the usual one first.
func interpretersFor(path string) []string {
	extension := filepath.Ext(path)
	if extension == "" {
		extension = filepath.Ext(files.RealPath(path))
	}
	switch extension {
	case ".js", ".cjs", ".mjs":
		return []string{"node"}
	case ".ts", ".cts", ".mts":
		return []string{"bun", "node"}
	case ".tsx", ".jsx":
		return []string{"bun"}
	case ".sh":
		return []string{"bash", "sh"}
	case ".py":
		return []string{"python", "python3"}
	case ".rb":
		return []string{"ruby"}
	case ".php":
		return []string{"php"}
	case ".pl":
		return []string{"perl"}
	case ".coffee":
		return []string{"coffee"}
	case ".ls":
		return []string{"lsc"}
	case ".jar":
		return []string{"java"}
	}
	return nil
}

// firstInstalled settles for the last of the interpreters.
func (r *resolver) firstInstalled(interpreters []string) string {
	last := len(interpreters) - 1
	for _, interpreter := range interpreters[:last] {
		if r.lookPath(interpreter) != "" {
			return interpreter
		}
	}
	return interpreters[last]
}

// withJarOption adds the option without which Java takes a jar for a class name.
func withJarOption(interpreter, script string, options []string) []string {
	if filepath.Base(interpreter) == "java" && filepath.Ext(script) == ".jar" && !slices.Contains(options, "-jar") {
		return append(slices.Clip(options), "-jar")
	}
	return options
}
