// Package ecosystem turns config files and flags into app.Specs. It reads
// PM2's ecosystem files, in YAML, JSON and JavaScript. The keys, their flags,
// the JSON Schema and the reference all come from the tags on app.Spec.
package ecosystem

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/files"
)

// Loader makes Specs on behalf of one command.
type Loader struct {
	// Dir is where the command runs, with its symlinks.
	Dir     string
	Environ []string
	Flags   *Flags
	// Stdin is the file named "-".
	Stdin io.Reader
	// Stderr gets what a JavaScript config prints.
	Stderr io.Writer
	Warn   func(format string, args ...any)

	// unchosen has the env_NAME sections of each app that was read with no --env.
	unchosen map[*app.Spec][]field
}

// NewLoader returns a Loader for this process. Flags may be nil.
func NewLoader(flags *Flags, stdin io.Reader, stderr io.Writer, warn func(format string, args ...any)) *Loader {
	// A deploy may have deleted the directory. Relative paths then fail
	// validation, and commands that need none still work.
	dir, _ := os.Getwd()
	l := &Loader{Dir: dir, Flags: cmp.Or(flags, &Flags{}), Stdin: stdin, Stderr: stderr, Warn: warn}
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); utf8.ValidString(pair) {
			l.Environ = append(l.Environ, pair)
		} else {
			warn("apps do not inherit the variable %q, which is not UTF-8 text", name)
		}
	}
	for _, flag := range l.Flags.inert {
		warn("%s has no effect: it belongs to PM2's hosted monitoring", flag)
	}
	return l
}

// Load returns the apps of a config file, or the one app of a script or a
// command line. An empty target stands for the usual config file.
func (l *Loader) Load(ctx context.Context, target string) ([]*app.Spec, error) {
	if target == "" || l.IsConfig(target) {
		return l.File(ctx, target)
	}
	spec, err := l.Script(target)
	if err != nil {
		return nil, err
	}
	return []*app.Spec{spec}, nil
}

// Script returns the app that runs a script or a command line.
func (l *Loader) Script(script string) (*app.Spec, error) {
	if len(l.Flags.Only) > 0 {
		return nil, fmt.Errorf("cannot use --only with %q: it chooses apps from a config file", script)
	}
	if l.Flags.Env != "" {
		l.Warn("--env has no effect on %q: it chooses env_%s from a config file", script, l.Flags.Env)
	}
	e := newEntry(app.New())
	e.Script = script
	if err := l.Flags.apply(e); err != nil {
		return nil, err
	}
	l.locate(&e.Spec, l.Dir)
	// The shell completed the script's path from here, whatever --cwd says.
	if here := join(l.Dir, e.Script); !files.IsFile(join(e.Cwd, e.Script)) && files.IsFile(here) {
		e.Script = here
	}
	return l.finish(e, l.Environ)
}

// Decode returns the app that the keys describe, for a program's own records
// such as PM2's dump. It takes only the keys' exact names, so that a variable
// USER beside them is not the key user. The app inherits nothing from the shell.
func (l *Loader) Decode(keys map[string]any) (*app.Spec, error) {
	e := newEntry(app.New())
	for _, k := range appKeys() {
		for _, name := range slices.Concat(k.aliases, []string{k.name}) {
			value, present := keys[name]
			if !present {
				continue
			}
			data, err := json.Marshal(value)
			n, unreadable := parseLiteral(string(data))
			if err = errors.Join(err, unreadable); err == nil {
				err = k.set(e, n)
			}
			if err != nil {
				return nil, &app.KeyError{App: fmt.Sprint(keys["name"]), Key: k.name, Err: err}
			}
		}
	}
	e.fold()
	l.locate(&e.Spec, l.Dir)
	return l.finish(e, nil)
}

// finish completes an app whose paths are absolute, and validates it.
func (l *Loader) finish(e *entry, shell []string) (*app.Spec, error) {
	spec := &e.Spec
	spec.Name = cmp.Or(spec.Name, app.DefaultName(spec.Script))
	if spec.ShellEnv = shell; len(spec.FilterEnv) > 0 {
		spec.ShellEnv = spec.FilterEnv.Apply(shell)
	}
	spec.EnvFileSum = app.SumEnvFiles(spec.EnvFile)
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	return spec, nil
}
