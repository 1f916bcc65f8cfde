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
	if here := join(l.Dir, e.Script); !isFile(join(e.Cwd, e.Script)) && isFile(here) {
		e.Script = here
	}
	return l.finish(e, l.Environ)
}

// Update returns a copy of a running app's settings with the flags laid over
// them. Under updateEnv the shell's variables replace those of the same name,
// also those that a config file set, as under PM2.
func (l *Loader) Update(spec *app.Spec, updateEnv bool) (*app.Spec, error) {
	e := newEntry(spec.Clone())
	shell := spec.ShellEnv
	if updateEnv {
		shell = mergeEnv(shell, l.Environ)
		for _, pair := range spec.FilterEnv.Apply(l.Environ) {
			name, value, _ := strings.Cut(pair, "=")
			if old, set := e.Env[name]; set && old != value {
				e.Env[name] = value
				l.Warn("%s: this shell's %s replaces the one from the config file", spec.Name, name)
			}
		}
	}
	if err := l.Flags.apply(e); err != nil {
		return nil, err
	}
	l.locate(&e.Spec, l.Dir)
	return l.finish(e, shell)
}

// Inherit gives a config file's app the shell's variables of the running app
// that it replaces. As under PM2, this shell's are laid over them only under
// updateEnv, or if the file sets none.
func (l *Loader) Inherit(spec, running *app.Spec, updateEnv bool) {
	shell := running.ShellEnv
	if updateEnv || len(spec.Env) == 0 {
		shell = mergeEnv(shell, l.Environ)
	}
	spec.ShellEnv = spec.FilterEnv.Apply(shell)
	l.warnOfForgottenEnv(spec, running)
}

// warnOfForgottenEnv speaks up when an app is about to lose an env_NAME that it runs with.
func (l *Loader) warnOfForgottenEnv(spec, running *app.Spec) {
	for _, section := range l.unchosen[spec] {
		if env, err := variables(section.value); err == nil && hasAll(running, env) && !hasAll(spec, env) {
			l.Warn("%s ran with %s, and now gets plain env; to keep it, add --env %s",
				spec.Name, section.name, strings.TrimPrefix(section.name, "env_"))
			return
		}
	}
}

// hasAll reports whether an app gets these variables, from env or from the shell.
func hasAll(spec *app.Spec, env map[string]string) bool {
	for name, want := range env {
		value, set := spec.Env[name]
		if set && value != want || !set && !slices.Contains(spec.ShellEnv, name+"="+want) {
			return false
		}
	}
	return true
}

// mergeEnv lays KEY=value pairs over others.
func mergeEnv(under, over []string) []string {
	replaced := make(map[string]bool, len(over))
	for _, pair := range over {
		name, _, _ := strings.Cut(pair, "=")
		replaced[name] = true
	}
	return append(slices.DeleteFunc(slices.Clone(under), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return replaced[name]
	}), over...)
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
