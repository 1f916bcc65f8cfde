// Package kube writes apps as Kubernetes manifests.
package kube

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/pmgo/pmgo/app"
)

// Export holds what a config file does not say.
type Export struct {
	Image string
	// Project is the folder that the image holds a copy of, at Workdir.
	Project string
	// Workdir is empty for the image's own working directory.
	Workdir string
	// Cores is what "instances: max" counts from.
	Cores int
	Warn  func(format string, args ...any)
}

type object = map[string]any

// Manifests returns one YAML stream for all the apps. It takes nothing from
// their ShellEnv.
func (e Export) Manifests(specs []*app.Spec) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	owners := map[string]string{}
	for _, spec := range specs {
		w := workload{Export: e, spec: spec, name: label(spec.Name)}
		if other, taken := owners[w.name]; taken {
			return nil, fmt.Errorf("cannot export %q and %q: Kubernetes would call both %q; rename one", other, spec.Name, w.name)
		}
		owners[w.name] = spec.Name
		objects, err := w.objects()
		for i := 0; i < len(objects) && err == nil; i++ {
			err = encoder.Encode(objects[i])
		}
		if err != nil {
			return nil, fmt.Errorf("cannot export %q: %w", spec.Name, err)
		}
	}
	err := encoder.Close()
	return out.Bytes(), err
}

// label makes a name that suits every kind of object; a CronJob's is the shortest.
func label(name string) string {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	if len(words) == 0 || words[0][0] < 'a' {
		words = append([]string{"app"}, words...)
	}
	name = strings.Join(words, "-")
	return strings.TrimRight(name[:min(len(name), 52)], "-")
}

// workload is one app on its way out.
type workload struct {
	Export
	spec *app.Spec
	name string

	env, secrets map[string]string
	ports        []port
}

func (w *workload) warn(format string, args ...any) {
	w.Warn("%s: %s", w.spec.Name, fmt.Sprintf(format, args...))
}

func (w *workload) objects() (objects []object, err error) {
	if err := w.readEnv(); err != nil {
		return nil, err
	}
	w.findPorts()
	w.warnOfDropped()
	pod, err := w.pod()
	if err != nil {
		return nil, err
	}
	if len(w.secrets) > 0 {
		w.warn("the output holds the values of %s, in a Secret; keep it out of version control", strings.Join(slices.Sorted(maps.Keys(w.secrets)), ", "))
		data := object{}
		for name, value := range w.secrets {
			data[name] = quoted(value)
		}
		objects = append(objects, w.object("v1", "Secret", "stringData", data))
	}
	if !w.spec.Autorestart {
		job, err := w.job(pod)
		return append(objects, job), err
	}
	objects = append(objects, w.deployment(pod))
	if len(w.ports) == 0 {
		w.warn("it gets no Service, as it names no port; if it listens, set PORT in its env")
		return objects, nil
	}
	return append(objects, w.service()), nil
}

func (w *workload) selector() object { return object{"app.kubernetes.io/name": w.name} }

func (w *workload) labels() object {
	labels := w.selector()
	if w.spec.Namespace != app.New().Namespace {
		labels["app.kubernetes.io/part-of"] = label(w.spec.Namespace)
	}
	return labels
}

func (w *workload) object(version, kind, key string, body object) object {
	return object{"apiVersion": version, "kind": kind, "metadata": object{"name": w.name, "labels": w.labels()}, key: body}
}

func (w *workload) replicas() int {
	count := w.spec.Instances.Resolve(w.Cores)
	if w.spec.Instances.FollowsCores() {
		w.warn("instances: %s becomes %d; --cores sets what it counts from", w.spec.Instances, count)
	}
	return count
}

func (w *workload) deployment(pod object) object {
	// As under pmgo: a server's replacement comes first, and a worker never runs twice.
	strategy := object{"type": "RollingUpdate", "rollingUpdate": object{"maxSurge": 1, "maxUnavailable": 0}}
	replicas := w.replicas()
	if len(w.ports) == 0 {
		strategy["rollingUpdate"] = object{"maxSurge": 0, "maxUnavailable": 1}
		if replicas == 1 {
			strategy = object{"type": "Recreate"}
		}
	}
	if !w.spec.Autostart {
		replicas = 0
	}
	return w.object("apps/v1", "Deployment", "spec", object{
		"replicas": replicas, "strategy": strategy, "minReadySeconds": seconds(w.spec.MinUptime),
		"selector": object{"matchLabels": w.selector()},
		"template": object{"metadata": object{"labels": w.labels()}, "spec": pod},
	})
}

// job stands for an app that runs once, or on a schedule. A Deployment would
// restart it for ever.
func (w *workload) job(pod object) (object, error) {
	pod["restartPolicy"] = "Never"
	count := w.replicas()
	job := object{
		"backoffLimit": 0, "completions": count, "parallelism": count,
		"template": object{"metadata": object{"labels": w.labels()}, "spec": pod},
	}
	if w.spec.CronRestart == "" {
		job["suspend"] = !w.spec.Autostart
		return w.object("batch/v1", "Job", "spec", job), nil
	}
	schedule, zone, err := w.schedule()
	cron := object{"schedule": schedule, "concurrencyPolicy": "Replace", "suspend": !w.spec.Autostart, "jobTemplate": object{"spec": job}}
	if zone != "" {
		cron["timeZone"] = zone
	}
	return w.object("batch/v1", "CronJob", "spec", cron), err
}

func (w *workload) service() object {
	var ports []object
	for _, p := range w.ports {
		ports = append(ports, object{"name": p.name(), "protocol": p.protocol, "port": p.number, "targetPort": p.number})
	}
	service := object{"selector": w.selector(), "ports": ports}
	if w.spec.Balance != "" {
		service["sessionAffinity"] = "ClientIP"
	}
	return w.object("v1", "Service", "spec", service)
}

func (w *workload) warnOfDropped() {
	s := w.spec
	dropped := map[string]bool{
		"cron_restart": s.CronRestart != "" && s.Autorestart, "depends_on": len(s.DependsOn) > 0,
		"increment_var": s.IncrementVar != "", "kill_signal": s.KillSignal != 0, "max_loop_block": s.MaxLoopBlock != 0,
		"on_crash": s.OnCrash != "", "shutdown_with_message": s.ShutdownWithMessage, "stop_exit_codes": len(s.StopExitCodes) > 0,
		"wait_ready": s.WaitReady, "watch": len(s.Watch) > 0,
	}
	maps.DeleteFunc(dropped, func(_ string, set bool) bool { return !set })
	if len(dropped) > 0 {
		w.warn("Kubernetes has no counterpart of %s", strings.Join(slices.Sorted(maps.Keys(dropped)), ", "))
	}
	if len(s.Listen) > 0 {
		w.warn("Kubernetes passes no sockets, so the app must open those under listen itself")
	}
}

// seconds rounds up, since Kubernetes counts nothing finer.
func seconds(d app.Duration) int { return int((d.Std() + time.Second - 1) / time.Second) }

// quoted keeps a text as it is under YAML 1.1 too, which Kubernetes reads.
func quoted(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: text}
}
