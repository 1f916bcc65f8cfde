// Package pm2dump reads the list that "pm2 save" writes, as pmgo's apps.
package pm2dump

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/ecosystem"
)

// maxSize fits thousands of processes, each with two copies of its environment.
const maxSize = 100 << 20

// Read returns the apps of a dump, in its order. Those that were stopped have
// Autostart off.
func Read(path string, loader *ecosystem.Loader) ([]*app.Spec, error) {
	records, err := readRecords(path)
	if err != nil {
		if _, missing := os.Stat(path + ".bak"); missing == nil {
			return nil, fmt.Errorf("cannot import %q: %w; run `pm2 save`, or import its backup %q", path, err, path+".bak")
		}
		return nil, fmt.Errorf("cannot import %q: %w; run `pm2 save` first", path, err)
	}
	var specs []*app.Spec
	taken := map[string]bool{}
	for _, processes := range groupByApp(records) {
		spec, err := convert(processes, loader)
		if err != nil {
			return nil, fmt.Errorf("cannot import %q: %w", path, err)
		}
		name := spec.Name
		for n := 2; taken[spec.Name]; n++ {
			spec.Name = name + "-" + strconv.Itoa(n)
		}
		if taken[spec.Name] = true; spec.Name != name {
			loader.Warn("PM2 has different apps called %q; this one becomes %q", name, spec.Name)
		}
		specs = append(specs, spec)
	}
	return specs, nil
}

func readRecords(path string) (records []record, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if len(text) > maxSize {
		return nil, fmt.Errorf("it is over the limit of %d MB", maxSize>>20)
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\uFEFF"))))
	decoder.UseNumber()
	if err := decoder.Decode(&records); err != nil {
		if _, wrongShape := errors.AsType[*json.UnmarshalTypeError](err); wrongShape {
			return nil, errors.New("it is not a list of PM2's processes")
		}
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	if len(records) == 0 {
		return nil, errors.New("it lists no apps")
	}
	if i := slices.IndexFunc(records, func(r record) bool { return r.text("pm_exec_path") == "" }); i >= 0 {
		return nil, fmt.Errorf("its entry %d names no script", i+1)
	}
	return records, nil
}

// groupByApp gathers each app's processes, lowest index first. A name alone
// does not make an app: PM2 lets unlike processes share one.
func groupByApp(records []record) (apps [][]record) {
	position := map[string]int{}
	for _, r := range records {
		identity := []any{r["name"], r["namespace"], r["pm_exec_path"], r["pm_cwd"], r["args"], r["exec_mode"]}
		if !r.clustered() {
			env := r.variables()
			maps.DeleteFunc(env, func(name, _ string) bool { return name == r.text("increment_var") || ofSession(name) })
			identity = append(identity, env)
		}
		key := fmt.Sprintf("%q", identity)
		if _, known := position[key]; !known {
			position[key] = len(apps)
			apps = append(apps, nil)
		}
		apps[position[key]] = append(apps[position[key]], r)
	}
	for _, processes := range apps {
		slices.SortStableFunc(processes, func(a, b record) int { return cmp.Compare(a.index(), b.index()) })
	}
	return apps
}

func convert(processes []record, loader *ecosystem.Loader) (*app.Spec, error) {
	first := processes[0]
	keys := first.settings()
	if first.clustered() || len(processes) > 1 {
		keys["instances"], keys["exec_mode"] = len(processes), first["exec_mode"]
	}
	// PM2 merges the logs of an app that names no count, and so does pmgo.
	if merged := first["merge_logs"] == true; merged == (keys["instances"] != nil) {
		keys["merge_logs"] = merged
	}
	keys["autostart"] = slices.ContainsFunc(processes, func(r record) bool { return r.text("status") != "stopped" })

	// The login session stays the lowest layer, and out of a printed file.
	env, shell := first.variables(), []string{}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		pair := name + "=" + env[name]
		if ofSession(name) || name == "PATH" && slices.Contains(loader.Environ, pair) {
			shell = append(shell, pair)
			delete(env, name)
		}
	}
	keys["env"] = env
	spec, err := loader.Decode(keys)
	if err != nil {
		return nil, err
	}
	spec.ShellEnv = shell
	return spec, spec.Validate()
}

// Daemon returns the pid of the PM2 that runs from the dump's folder, or zero.
func Daemon(path string) int {
	text, _ := os.ReadFile(filepath.Join(filepath.Dir(path), "pm2.pid"))
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	if title, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); bytes.HasPrefix(title, []byte("PM2 ")) {
		return pid
	}
	return 0
}
