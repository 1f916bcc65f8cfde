// Package jlist writes the list of instances in the shape of `pm2 jlist`, and
// in Node's inspect notation for `prettylist`.
package jlist

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/ui"
	pb "github.com/pmgo/pmgo/proto"
)

// Write turns a snapshot with details into one line of JSON. A value that
// looks secret is masked unless the app's own env setting declares it.
func Write(out io.Writer, snapshot *pb.Snapshot) error {
	return render(out, snapshot, "[", ",", "]", func(text *bytes.Buffer, element []byte) { text.Write(element) })
}

// render writes the elements, each respelled from its JSON, between the given
// marks. Every core takes a share of a long list.
func render(out io.Writer, snapshot *pb.Snapshot, open, between, end string, respell func(*bytes.Buffer, []byte)) error {
	apps := make(map[uint32]func() (*settings, error), len(snapshot.Apps))
	for _, a := range snapshot.Apps {
		apps[a.Id] = sync.OnceValues(func() (*settings, error) { return readSettings(a) })
	}
	const leastShare = 32
	shares := slices.Collect(slices.Chunk(snapshot.Instances, max(leastShare, len(snapshot.Instances)/runtime.GOMAXPROCS(0)+1)))
	texts, errs := make([]bytes.Buffer, len(shares)), make([]error, len(shares))
	var rendering sync.WaitGroup
	for i, share := range shares {
		rendering.Go(func() {
			w, text := newWriter(), &texts[i]
			for j, in := range share {
				if i+j > 0 {
					text.WriteString(between)
				}
				respell(text, w.element(in, apps[in.AppId]))
			}
			errs[i] = w.err
		})
	}
	rendering.Wait()
	if err := cmp.Or(errs...); err != nil {
		return err
	}
	parts := net.Buffers{[]byte(open)}
	for i := range texts {
		parts = append(parts, texts[i].Bytes())
	}
	parts = append(parts, []byte(end))
	_, err := parts.WriteTo(out)
	return err
}

// settings keeps a spec as JSON, whose keys and units are already PM2's.
type settings struct {
	app      *pb.App
	keys     map[string]json.RawMessage
	declared map[string]string
}

func readSettings(a *pb.App) (*settings, error) {
	s := &settings{app: a}
	if err := json.Unmarshal([]byte(a.Spec), &s.keys); err != nil {
		return nil, err
	}
	delete(s.keys, "shell_env")
	if env, ok := s.keys["env"]; ok {
		return s, json.Unmarshal(env, &s.declared)
	}
	return s, nil
}

func (s *settings) get(key, otherwise string) json.RawMessage {
	if value, ok := s.keys[key]; ok {
		return value
	}
	return json.RawMessage(otherwise)
}

type writer struct {
	buf     bytes.Buffer
	encoder *json.Encoder
	err     error
	// variables are encoded once, since most are the same for every app.
	variables map[string]variable
	// taken holds the keys of the object being written, where the first wins.
	taken map[string]bool
}

type variable struct {
	name          string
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

func newWriter() *writer {
	w := &writer{variables: map[string]variable{}, taken: map[string]bool{}}
	w.encoder = json.NewEncoder(&w.buf)
	w.encoder.SetEscapeHTML(false)
	return w
}

// element returns an instance's JSON, which lasts until the next call.
func (w *writer) element(in *pb.Instance, read func() (*settings, error)) []byte {
	s := &settings{}
	if read != nil {
		var err error
		if s, err = read(); err != nil {
			w.err = fmt.Errorf("cannot read the settings of app %d: %w; run `pmgo update`", in.AppId, err)
		}
	}
	w.buf.Reset()
	if w.err == nil {
		w.instance(in, s)
	}
	if w.err != nil {
		return []byte("{}")
	}
	return w.buf.Bytes()
}

func (w *writer) instance(in *pb.Instance, s *settings) {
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
	w.state(in, s)
	w.key("env")
	w.buf.WriteByte('{')
	w.environment(in, s, nil)
	w.buf.WriteByte('}')
	for _, key := range slices.Sorted(maps.Keys(s.keys)) {
		w.field(key, s.keys[key])
	}
	// Scripts also read variables straight from pm2_env.
	w.environment(in, s, w.taken)
	w.buf.WriteString("}}")
}

func (w *writer) state(in *pb.Instance, s *settings) {
	w.field("status", in.Status)
	w.field("name", in.Name)
	w.field("namespace", in.Namespace)
	w.field("pm_id", in.Id)
	w.field("NODE_APP_INSTANCE", in.Index)
	w.field("instances", s.app.GetInstances())
	w.field("version", cmp.Or(s.app.GetVersion(), "N/A"))
	w.field("exec_mode", ui.Mode(in)+"_mode")
	w.field("exec_interpreter", cmp.Or(s.app.GetInterpreter(), "none"))
	w.field("node_args", s.get("node_args", "[]"))
	w.field("pm_exec_path", s.app.GetScript())
	w.field("pm_cwd", s.get("cwd", `""`))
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
	if watch := s.get("watch", "false"); string(watch) == `["."]` {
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
	w.field("axm_options", struct{}{})
}

func (w *writer) environment(in *pb.Instance, s *settings, skip map[string]bool) {
	for _, entry := range in.Env {
		v := w.variable(entry)
		if skip[v.name] {
			continue
		}
		w.comma()
		if _, declared := s.declared[v.name]; declared {
			w.buf.WriteString(v.plain)
		} else {
			w.buf.WriteString(v.masked)
		}
	}
}

func (w *writer) variable(entry string) variable {
	v, ok := w.variables[entry]
	if ok {
		return v
	}
	name, value, _ := strings.Cut(entry, "=")
	plain := w.member(name, value)
	v = variable{name, plain, plain}
	if app.Secret(name, value) {
		v.masked = w.member(name, ui.Mask)
	}
	w.variables[entry] = v
	return v
}

// member encodes in the spare room behind the output.
func (w *writer) member(name, value string) string {
	end := w.buf.Len()
	defer w.buf.Truncate(end)
	w.value(name)
	w.buf.WriteByte(':')
	w.value(value)
	return string(w.buf.Bytes()[end:])
}

func (w *writer) open() {
	clear(w.taken)
	w.buf.WriteByte('{')
}

func (w *writer) comma() {
	if w.buf.Bytes()[w.buf.Len()-1] != '{' {
		w.buf.WriteByte(',')
	}
}

// key takes pmgo's own names, which need no escapes.
func (w *writer) key(name string) {
	w.taken[name] = true
	w.comma()
	w.buf.WriteByte('"')
	w.buf.WriteString(name)
	w.buf.WriteString(`":`)
}

func (w *writer) field(name string, value any) {
	if !w.taken[name] {
		w.key(name)
		w.value(value)
	}
}

func (w *writer) value(value any) {
	if err := w.encoder.Encode(value); err != nil {
		w.err = err
		return
	}
	w.buf.Truncate(w.buf.Len() - 1) // Encode's newline
}
