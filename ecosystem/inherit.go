package ecosystem

import (
	"slices"
	"strings"

	"github.com/pmgo/pmgo/app"
)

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
