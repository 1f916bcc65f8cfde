package kube

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/launch"
)

func (w *workload) pod() (object, error) {
	command := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, word := range launch.Portable(w.spec) {
		command.Content = append(command.Content, literal(word))
	}
	container := object{"name": w.name, "image": w.Image, "command": command}
	if err := errors.Join(w.setWorkdir(container), w.setProbes(container)); err != nil {
		return nil, err
	}
	w.setEnv(container)
	w.setUser(container)
	var ports []object
	for _, p := range w.ports {
		ports = append(ports, object{"name": p.name(), "protocol": p.protocol, "containerPort": p.number})
	}
	if ports != nil {
		container["ports"] = ports
	}
	if limit := w.spec.MaxMemoryRestart; limit > 0 {
		container["resources"] = object{"limits": object{"memory": fmt.Sprint(int64((limit+1<<20-1)>>20), "Mi")}}
	}
	if launch.IsFileServer(w.spec) {
		w.warn("it runs `pmgo serve`, so the image needs pmgo")
	}
	return object{
		"containers":                    []object{container},
		"terminationGracePeriodSeconds": seconds(w.spec.KillTimeout),
		// As PID 1, an app with no handler would ignore SIGTERM and collect zombies.
		"shareProcessNamespace": true,
		// A Service called "db" would otherwise put DB_PORT into every app's environment.
		"enableServiceLinks": false,
	}, nil
}

// literal keeps Kubernetes from expanding $(NAME), and from halving $$.
func literal(text string) *yaml.Node {
	if strings.Contains(text, "$(") || strings.Contains(text, "$$") {
		text = strings.ReplaceAll(text, "$", "$$")
	}
	return quoted(text)
}

func (w *workload) setWorkdir(container object) error {
	dir := w.spec.Cwd
	if rel, err := filepath.Rel(w.Project, dir); err == nil && filepath.IsLocal(rel) {
		if w.Workdir == "" && rel != "." {
			return fmt.Errorf("its cwd is the subfolder %q, and Kubernetes needs an absolute path; say where the image holds the project, as in --workdir /app", rel)
		}
		dir = filepath.Join(w.Workdir, rel)
	}
	if dir != "." {
		container["workingDir"] = dir
	}
	return nil
}

// readEnv counts all of an env_file as secret, since that is what people keep there.
func (w *workload) readEnv() error {
	w.env, w.secrets = map[string]string{}, map[string]string{}
	for _, path := range w.spec.EnvFile {
		values, err := app.ReadEnvFile(path)
		if err != nil {
			return err
		}
		maps.Copy(w.secrets, values)
	}
	maps.Copy(w.env, w.secrets)
	for name, value := range w.spec.Env {
		w.env[name] = value
		if delete(w.secrets, name); app.Secret(name, value) {
			w.secrets[name] = value
		}
	}
	for name := range w.env {
		if strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789_.-") != "" {
			return fmt.Errorf("the variable %q has a name that Kubernetes refuses; use letters, digits and _", name)
		}
	}
	return nil
}

func (w *workload) setEnv(container object) {
	var env []object
	for _, name := range slices.Sorted(maps.Keys(w.env)) {
		if _, secret := w.secrets[name]; secret {
			env = append(env, object{"name": name, "valueFrom": object{"secretKeyRef": object{"name": w.name, "key": name}}})
		} else {
			env = append(env, object{"name": name, "value": literal(w.env[name])})
		}
	}
	if env != nil {
		container["env"] = env
	}
}

func (w *workload) setUser(container object) {
	security := object{}
	for _, field := range [][2]string{{"runAsUser", w.spec.User}, {"runAsGroup", w.spec.Group}} {
		if id, err := strconv.ParseUint(field[1], 10, 31); err == nil {
			security[field[0]] = id
		} else if field[1] != "" {
			w.warn("Kubernetes knows users and groups only by number, so %q is left to the image", field[1])
		}
	}
	if len(security) > 0 {
		container["securityContext"] = security
	}
}
