package launch

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pmgo/pmgo/app"
)

// ServeScript is the script that stands for pmgo's own static file server.
const ServeScript = "serve"

// IsFileServer tells that server from a file or an npm package of the same name.
func IsFileServer(spec *app.Spec) bool {
	return spec.Script == ServeScript && len(spec.Args) == 0 &&
		(spec.Env["PM2_SERVE_PORT"] != "" || !isFile(filepath.Join(spec.Cwd, ServeScript)))
}

// findProgram reads spec.Script as a file, a name on PATH or a command line.
func (r *resolver) findProgram() error {
	script, args := r.spec.Script, r.spec.Args
	path := r.local(script)
	switch {
	case IsFileServer(r.spec):
		return r.runFileServer()
	case isFile(path):
		return r.runFile(file{path: path, own: true}, r.spec.Interpreter, args)
	case strings.ContainsAny(script, " \t\n") && !isDir(path):
		return r.runLine(script, args)
	}
	if found := r.lookPath(script); found != "" {
		return r.runFile(file{path: found, command: true}, r.spec.Interpreter, args)
	}
	if isFile(filepath.Join(path, "package.json")) || isFile(filepath.Join(path, "index.js")) {
		return r.interpret(file{path: path, own: true}, cmp.Or(r.spec.Interpreter, "node"), nil, args)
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
		return r.runFile(file{path: found, command: true}, "", args)
	}
	if path := r.local(name); isFile(path) {
		interpreter := r.spec.Interpreter
		if r.depth > 0 {
			interpreter = "" // it was meant for the package manager
		}
		return r.runFile(file{path: path, own: true, command: found != ""}, interpreter, args)
	}
	return r.missing(name)
}

func (r *resolver) setCommandEnv(name, value string) {
	r.CommandEnv[name] = value
	r.env[name] = value
}

// plainCommand is a line to which a shell would do nothing but split it.
type plainCommand struct {
	assignments []string
	words       []string
}

func parsePlain(line string) (plain plainCommand, ok bool) {
	line = strings.TrimSpace(line)
	if strings.ContainsAny(line, "|&;<>()$`\\*?[]{}~#!\n") {
		return plain, false
	}
	for line != "" {
		assigns := len(plain.words) == 0 && isAssignment(line)
		var word string
		if word, line, ok = cutWord(line); !ok {
			return plain, false
		}
		if assigns {
			plain.assignments = append(plain.assignments, word)
		} else {
			plain.words = append(plain.words, word)
		}
	}
	if len(plain.words) > 1 && plain.words[0] == "exec" && !strings.HasPrefix(plain.words[1], "-") {
		plain.words = plain.words[1:]
	}
	return plain, len(plain.words) > 0 && !isShellWord(plain.words[0])
}

// cutWord takes the first word off line, and its quotes off the word.
func cutWord(line string) (word, rest string, ok bool) {
	var text strings.Builder
	for {
		i := strings.IndexAny(line, " \t'\"")
		if i < 0 {
			return text.String() + line, "", true
		}
		text.WriteString(line[:i])
		if line[i] == ' ' || line[i] == '\t' {
			return text.String(), strings.TrimLeft(line[i:], " \t"), true
		}
		var quoted string
		if quoted, line, ok = strings.Cut(line[i+1:], line[i:i+1]); !ok {
			return "", "", false
		}
		text.WriteString(quoted)
	}
}

func isAssignment(line string) bool {
	rest := strings.TrimLeftFunc(line, func(r rune) bool {
		return r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
	})
	return rest != line && line[0] > '9' && strings.HasPrefix(rest, "=")
}

// isShellWord knows the commands that exist only inside a shell.
func isShellWord(word string) bool {
	switch word {
	case ".", ":", "builtin", "cd", "command", "eval", "exec", "exit", "export", "read", "set", "source", "time", "trap", "ulimit", "umask", "wait":
		return true
	}
	return false
}
