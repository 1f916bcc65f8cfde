package ecosystem

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pmgo/pmgo/app"
)

const (
	// maxApps bounds one file.
	maxApps = 10_000
	// maxCopies bounds the variables that every app of a file gets, times the apps.
	maxCopies = 1_000_000
	// maxComplaints bounds the errors, and the warnings, about one file.
	maxComplaints = 20
)

// File returns the apps of a config file, as the flags narrow and change them.
// An empty name stands for the usual file. One bad value fails the whole file.
func (l *Loader) File(ctx context.Context, name string) (specs []*app.Spec, err error) {
	if name == "" {
		if name, err = l.Find(); err != nil {
			return nil, err
		}
	}
	source, err := l.read(ctx, name)
	if err != nil {
		return nil, err
	}
	return l.specs(source)
}

// fileReader is the state of reading the apps out of one source.
type fileReader struct {
	*Loader
	*source
	index     keyIndex
	warnings  int
	deployEnv field
	// environments has each name that --env may take, and whether the file
	// has variables under it.
	environments map[string]bool
}

// written is an app, and where the file has it.
type written struct {
	*entry
	// plainName is the name before append_env_to_name.
	plainName string
	// lines has the line of each key, and of the app under "".
	lines map[string]int
	// unchosen has its env_NAME sections, when there is no --env.
	unchosen []field
}

func (l *Loader) specs(s *source) ([]*app.Spec, error) {
	r := &fileReader{Loader: l, source: s, index: newKeyIndex(appKeys(), ignoredKeys()...), environments: map[string]bool{}}
	r.deployEnv = field{name: "deploy." + l.Flags.Env + ".env", value: s.root.get("deploy").get(l.Flags.Env).get("env")}
	nodes, err := r.appNodes()
	if err = cmp.Or(err, r.checkCopies(len(nodes))); err != nil {
		return nil, fmt.Errorf("cannot read %q: %w", s.name, err)
	}
	var apps []written
	var failures []error
	for _, n := range nodes {
		w, err := r.decode(n)
		if apps = append(apps, w); err != nil {
			if failures = append(failures, r.place(w, err)); len(failures) == maxComplaints {
				break
			}
		}
	}
	if err := cmp.Or(errors.Join(failures...), r.checkEnvironment()); err != nil {
		return nil, err
	}
	if apps, err = r.narrow(apps); err != nil {
		return nil, err
	}
	return r.complete(apps)
}

// checkCopies keeps a small file from growing into gigabytes.
func (r *fileReader) checkCopies(apps int) error {
	shared := len(r.deployEnv.value.fields) + len(r.deployEnv.value.items)
	if r.added != nil {
		shared += len(r.added.fields)
	}
	if apps*shared > maxCopies {
		return fmt.Errorf("its %d apps would each get %d variables, over the limit of 1,000,000 in all; give each app only those that it needs", apps, shared)
	}
	return nil
}

func (r *fileReader) warn(line int, format string, args ...any) {
	if r.warnings++; r.warnings <= maxComplaints {
		r.Warn("%s: %s", r.at(line), fmt.Sprintf(format, args...))
	}
}

// place says where in the file an error is.
func (r *fileReader) place(w written, err error) error {
	bad, ok := errors.AsType[*app.KeyError](err)
	if !ok {
		return err
	}
	return fmt.Errorf("%s: %w", r.at(cmp.Or(w.lines[bad.Key], w.lines[""])), err)
}

// decode reads an app's keys, and lays its variables in order: those that the
// file's code set < env < port < deploy.NAME.env < env_NAME.
func (r *fileReader) decode(n *node) (written, error) {
	w := written{entry: newEntry(app.New()), lines: map[string]int{}}
	layers := []field{r.deployEnv}
	var bad *app.KeyError
	var unknown []field
	for _, f := range n.fields {
		w.lines[""] = cmp.Or(w.lines[""], f.line)
		k, known := r.index.find(f.name)
		if name, layer := strings.CutPrefix(f.name, "env_"); layer && !known && (!f.value.scalar() || f.value.off()) {
			if r.environments[name] = true; name == r.Flags.Env {
				layers, w.lines[f.name] = append(layers, f), f.line
			} else if r.Flags.Env == "" {
				w.unchosen = append(w.unchosen, f)
			}
		} else if !known {
			unknown = append(unknown, f)
		} else if k != nil {
			if _, twice := w.lines[k.name]; twice {
				r.warn(f.line, "%s is set twice in one app; the last one counts", k.name)
			}
			w.lines[k.name] = f.line
			if err := k.set(w.entry, f.value); err != nil && bad == nil {
				bad = &app.KeyError{Key: k.name, Err: err}
			}
		}
	}
	w.Name = cmp.Or(w.Name, app.DefaultName(w.Script))
	w.plainName = w.Name
	for _, f := range unknown[:min(len(unknown), max(0, maxComplaints-r.warnings))] {
		r.warn(f.line, "unknown key %.80q in app %.80q has no effect%s", f.name, w.Name, didYouMean(f.name, r.index.names))
	}
	if bad != nil {
		bad.App = w.Name
		return w, bad
	}
	return w, r.layer(w, layers)
}

func (r *fileReader) layer(w written, layers []field) error {
	if r.added != nil {
		own := w.Env
		w.Env, _ = variables(r.added) // The evaluator always sends a map.
		maps.DeleteFunc(w.Env, func(name, _ string) bool { return w.FilterEnv.Drops(name) })
		w.setEnv(own)
		w.Cwd, w.Script = relink(relink(w.Cwd, r.dir), r.Dir), relink(relink(w.Script, r.dir), r.Dir)
	}
	w.fold()
	if mode, set := w.Env["NODE_ENV"]; set && !r.environments[mode] {
		r.environments[mode] = false
	}
	for _, f := range layers {
		env, err := variables(f.value)
		if err != nil {
			return &app.KeyError{App: w.Name, Key: f.name, Err: err}
		}
		w.setEnv(env)
	}
	if w.AppendEnv && r.Flags.Env != "" {
		w.Name += "-" + r.Flags.Env
	}
	return nil
}

// checkEnvironment keeps a misspelt --env from deploying the wrong settings.
// "--env development" is no slip where plain env has that NODE_ENV.
func (r *fileReader) checkEnvironment() error {
	for _, f := range r.root.get("deploy").fields {
		r.environments[f.name] = true
	}
	if _, known := r.environments[r.Flags.Env]; known || r.Flags.Env == "" {
		return nil
	}
	maps.DeleteFunc(r.environments, func(_ string, defined bool) bool { return !defined })
	names := slices.Sorted(maps.Keys(r.environments))
	if len(names) == 0 {
		r.warn(0, "there is no env_%s, so the apps get plain env", r.Flags.Env)
		return nil
	}
	return fmt.Errorf("cannot use --env %q: %q has only %s%s", r.Flags.Env, r.name, someOf(names), didYouMean(r.Flags.Env, names))
}

// narrow applies --only.
func (r *fileReader) narrow(apps []written) ([]written, error) {
	only := commas(strings.Join(r.Flags.Only, ","))
	if r.Flags.Only == nil {
		return apps, nil
	} else if len(only) == 0 {
		return nil, errors.New("cannot use --only: it is empty; name an app, or leave it out to use all")
	}
	var names, plainNames []string
	for _, w := range apps {
		names, plainNames = append(names, w.Name), append(plainNames, w.plainName)
	}
	for _, name := range only {
		if !slices.Contains(names, name) && !slices.Contains(plainNames, name) {
			return nil, fmt.Errorf("cannot use --only %q: %q has only %s%s", name, r.name, someOf(names), didYouMean(name, names))
		}
	}
	return slices.DeleteFunc(apps, func(w written) bool {
		return !slices.Contains(only, w.Name) && !slices.Contains(only, w.plainName)
	}), nil
}

// complete lays the flags over the apps, and validates them.
func (r *fileReader) complete(apps []written) ([]*app.Spec, error) {
	if len(apps) > 1 && r.Flags.Sets("name") {
		return nil, fmt.Errorf("cannot use --name: %q has %d apps; choose one with --only", r.name, len(apps))
	}
	var specs []*app.Spec
	var failures []error
	if r.unchosen == nil {
		r.unchosen = map[*app.Spec][]field{}
	}
	for _, w := range apps {
		r.unchosen[&w.Spec] = w.unchosen
		if err := r.Flags.apply(w.entry); err != nil {
			return nil, err
		}
		r.locate(&w.Spec, r.dir)
		spec, err := r.finish(w.entry, r.Environ)
		if specs = append(specs, spec); err != nil && len(failures) < maxComplaints {
			failures = append(failures, r.place(w, err))
		}
	}
	if len(failures) > 0 {
		return nil, errors.Join(failures...)
	}
	_, err := app.Order(specs)
	if cycle, ok := errors.AsType[*app.KeyError](err); ok {
		return nil, r.place(apps[slices.IndexFunc(apps, func(w written) bool { return w.Name == cycle.App })], err)
	}
	return specs, nil
}
