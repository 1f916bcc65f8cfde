// Package jlist writes the list of instances in the shape of `pm2 jlist`, and
// in Node's inspect notation for `prettylist`.
package jlist

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/ui"
	pb "github.com/pmgo/pmgo/proto"
)

// Write turns a snapshot with details into one line of JSON. A value that
// looks secret is masked unless the app's own env setting declares it.
func Write(out io.Writer, snapshot *pb.Snapshot) error {
	return render(out, snapshot, "[", ",", "]", func(out *bufio.Writer, element []byte) { _, _ = out.Write(element) })
}

// render writes the elements, each respelled from its JSON, between the given
// marks. Flush reports any write that failed.
func render(to io.Writer, snapshot *pb.Snapshot, open, between, end string, respell func(*bufio.Writer, []byte)) error {
	apps := make(map[uint32]*pb.App, len(snapshot.Apps))
	for _, a := range snapshot.Apps {
		apps[a.Id] = a
	}
	out := bufio.NewWriterSize(to, 64<<10)
	w := &writer{taken: map[string]bool{}}
	_, _ = out.WriteString(open)
	for i, in := range snapshot.Instances {
		if i > 0 {
			_, _ = out.WriteString(between)
		}
		if w.instance(in, apps[in.AppId]); w.err != nil {
			return fmt.Errorf("cannot list %q: %w", in.Name, w.err)
		}
		respell(out, w.Bytes())
	}
	_, _ = out.WriteString(end)
	return out.Flush()
}

// writer holds the JSON of one instance at a time.
type writer struct {
	object
	settings settings
	// variables are the instance's environment. Most stand where they did for
	// the one before, and need not be judged and encoded again.
	variables []variable
}

type variable struct {
	entry, name   string
	plain, masked string // "name":"value"
}

type monit struct {
	Memory uint64  `json:"memory"`
	CPU    float64 `json:"cpu"`
}

type loop struct {
	P50         float64 `json:"p50_ms"`
	P99         float64 `json:"p99_ms"`
	Max         float64 `json:"max_ms"`
	Utilization float64 `json:"utilization"`
	Blocked     float64 `json:"blocked_ms"`
}

type metric struct {
	Value json.RawMessage `json:"value"`
	Unit  string          `json:"unit,omitempty"`
}

type action struct {
	Name string `json:"action_name"`
	Type string `json:"action_type"`
}

func (w *writer) instance(in *pb.Instance, a *pb.App) {
	w.Reset()
	w.settings.read(a.GetSpec())
	w.readVariables(in.Env)
	var delay *loop
	if l := in.Loop; l != nil {
		delay = &loop{l.P50Ms, l.P99Ms, l.MaxMs, l.Utilization, l.BlockedMs}
	}
	w.open()
	w.field("pid", in.Pid)
	w.field("name", in.Name)
	w.field("pm_id", in.Id)
	w.field("monit", monit{in.MemoryBytes, math.Round(in.CpuPercent*10) / 10})
	w.field("loop", delay)
	w.key("pm2_env")
	w.open()
	w.state(in, a)
	w.key("env")
	w.WriteByte('{')
	w.environment(nil)
	w.WriteByte('}')
	for _, m := range w.settings.members {
		w.field(m.key, m.value)
	}
	// Scripts also read variables straight from pm2_env.
	w.environment(w.taken)
	w.WriteString("}}")
}

func (w *writer) state(in *pb.Instance, a *pb.App) {
	w.field("status", in.Status)
	w.field("name", in.Name)
	w.field("namespace", in.Namespace)
	w.field("pm_id", in.Id)
	w.field("NODE_APP_INSTANCE", in.Index)
	w.field("instances", a.GetInstances())
	w.field("version", cmp.Or(a.GetVersion(), "N/A"))
	w.field("exec_mode", ui.Mode(in)+"_mode")
	w.field("exec_interpreter", cmp.Or(a.GetInterpreter(), "none"))
	w.field("node_args", w.settings.get("node_args", "[]"))
	w.field("pm_exec_path", a.GetScript())
	w.field("pm_cwd", w.settings.get("cwd", `""`))
	w.field("pm_out_log_path", in.OutLog)
	w.field("pm_err_log_path", in.ErrorLog)
	if in.CombinedLog != "" {
		w.field("pm_log_path", in.CombinedLog)
	}
	w.field("pm_pid_path", in.PidFile)
	w.field("username", in.User)
	w.field("unique_id", in.UniqueId)
	if in.Runtime == "node" {
		w.field("node_version", in.RuntimeVersion)
	}
	w.field("created_at", in.CreatedAt)
	w.field("pm_uptime", in.StartedAt)
	w.field("restart_time", in.Restarts)
	w.field("unstable_restarts", in.UnstableRestarts)
	if in.LastExit != nil {
		w.field("exit_code", in.LastExit.Code)
	}
	if watch := w.settings.get("watch", "false"); watch == `["."]` {
		w.field("watch", true)
	} else {
		w.field("watch", watch)
	}

	metrics := make(map[string]metric, len(in.Metrics))
	for _, m := range in.Metrics {
		if value := []byte(m.Value); json.Valid(value) {
			metrics[m.Name] = metric{value, m.Unit}
		}
	}
	actions := make([]action, len(in.Actions))
	for i, name := range in.Actions {
		actions[i] = action{name, "custom"}
	}
	w.field("axm_monitor", metrics)
	w.field("axm_actions", actions)
	w.field("axm_options", raw("{}"))
}

func (w *writer) environment(skip map[string]bool) {
	for _, v := range w.variables {
		if skip[v.name] {
			continue
		}
		w.comma()
		if _, declared := w.settings.declared[v.name]; declared {
			w.WriteString(v.plain)
		} else {
			w.WriteString(v.masked)
		}
	}
}

func (w *writer) readVariables(env []string) {
	w.variables = slices.Grow(w.variables, len(env))[:len(env)]
	for i, entry := range env {
		if v := &w.variables[i]; v.entry != entry || v.plain == "" {
			name, value, _ := strings.Cut(entry, "=")
			plain := w.member(name, value)
			if *v = (variable{entry, name, plain, plain}); app.Secret(name, value) {
				v.masked = w.member(name, ui.Mask)
			}
		}
	}
}

// member encodes in the spare room behind the output.
func (w *writer) member(name, value string) string {
	end := w.Len()
	defer w.Truncate(end)
	w.text(name)
	w.WriteByte(':')
	w.text(value)
	return string(w.Bytes()[end:])
}
