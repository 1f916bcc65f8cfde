// Package app defines Spec: what to run and how to keep it running. The one
// struct serves config files, flags, the API and the store.
package app

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// MaxInstances bounds one app, so that a typo cannot fork a host to death.
const MaxInstances = 1024

// Values of Spec.ExecMode.
const (
	Fork    = "fork"
	Cluster = "cluster"
)

// Spec describes one app. Once the daemon has accepted a Spec nobody changes
// it: a new setting makes a new Spec.
//
// Each field defines a config key, once. Its json tag is the key's name, in
// files and in the store, so it never changes. Package ecosystem reads the
// other tags: alias (further names in files), flag (names on the command line,
// where one letter is a shorthand), form (how a value is written, where the
// type does not say) and doc. A field with no doc cannot be set in a file.
type Spec struct {
	Name      string `json:"name" flag:"name,n" doc:"Name of the app. By default the script's name without its extension."`
	Namespace string `json:"namespace" flag:"namespace" doc:"Group that commands can target as a whole."`

	Script string `json:"script" alias:"exec,cmd,command" doc:"What to run: a path, a name on PATH, or a whole command line."`
	// Cwd is absolute and keeps its symlinks.
	Cwd             string   `json:"cwd" flag:"cwd" doc:"Working directory. By default the one where pmgo was called."`
	Args            []string `json:"args,omitempty" form:"words" doc:"Arguments for the script."`
	Interpreter     string   `json:"exec_interpreter,omitempty" alias:"interpreter" flag:"interpreter" doc:"Program that runs the script, or none. By default it follows the extension, or else the shebang."`
	InterpreterArgs []string `json:"node_args,omitempty" alias:"interpreter_args" flag:"node-args,interpreter-args" form:"words" doc:"Arguments for the interpreter."`
	User            string   `json:"user,omitempty" alias:"uid" flag:"uid,user,u" doc:"User to run as, by name or number. Needs a root daemon."`
	Group           string   `json:"gid,omitempty" alias:"group" flag:"gid" doc:"Group to run as. By default the user's."`

	Instances Instances `json:"instances,omitempty" flag:"instances,i" doc:"How many to run: a number, max for one a core, or -N for N fewer than the cores."`
	// ExecMode is Fork, Cluster, or empty to follow Instances.
	ExecMode string   `json:"exec_mode,omitempty" flag:"exec-mode" form:"mode" doc:"In cluster mode instances share their ports; in fork mode they do not. By default it follows instances."`
	Listen   []string `json:"listen,omitempty" flag:"listen" doc:"Sockets to open for the app and pass as systemd does, such as :8080 or /run/app.sock."`
	Share    string   `json:"share,omitempty" flag:"share" doc:"Set to bind to keep a Node script out of Node's cluster protocol."`
	Balance  string   `json:"balance,omitempty" flag:"balance" doc:"Set to source-ip to send each client to the same Node instance."`

	// ShellEnv is the environment of the shell that started the app, as
	// KEY=value, after FilterEnv. It is the lowest layer.
	ShellEnv  []string  `json:"shell_env,omitempty"`
	FilterEnv EnvFilter `json:"filter_env,omitempty" flag:"filter-env" doc:"Variables not to inherit from the shell: a list of parts of names, one whole name, or true for all but PATH."`
	// EnvFile holds absolute paths; later files win.
	EnvFile []string `json:"env_file,omitempty" flag:"env-file" doc:"Files of NAME=value lines, read at each start."`
	// EnvFileSum lets Diff notice that those files were edited.
	EnvFileSum string `json:"env_file_sum,omitempty"`
	// Env is the highest layer, with the chosen env_NAME already merged in.
	Env          map[string]string `json:"env,omitempty" doc:"Environment variables. Those under env_NAME are added by --env NAME."`
	InstanceVar  string            `json:"instance_var" flag:"instance-var" doc:"Variable that holds the instance's index."`
	IncrementVar string            `json:"increment_var,omitempty" flag:"increment-var" doc:"Variable that grows by one with each instance, such as PORT."`

	Agent        bool `json:"pmx" flag:"no-pmx" doc:"Load the agent that drains Node apps and reports their loop delay."`
	SourceMaps   bool `json:"source_map_support" flag:"source-map-support,disable-source-map-support" doc:"Apply source maps to Node's stack traces."`
	TraceBlocked bool `json:"trace_blocked,omitempty" flag:"trace-blocked" doc:"Log the stack where the event loop is stuck."`

	Autostart     bool         `json:"autostart" flag:"no-autostart" doc:"Start the app when it is added."`
	DependsOn     []string     `json:"depends_on,omitempty" flag:"depends-on" form:"commas" doc:"Apps that must be ready before this one starts."`
	WaitReady     bool         `json:"wait_ready,omitempty" flag:"wait-ready" doc:"Count an instance as ready only once it sends ready."`
	ListenTimeout Duration     `json:"listen_timeout" flag:"listen-timeout" doc:"How long an instance may take to become ready."`
	HealthCheck   *HealthCheck `json:"health_check,omitempty" flag:"health-check" doc:"Probe that gates readiness and replaces a failing instance. A URL or path alone is an HTTP check."`

	KillTimeout Duration `json:"kill_timeout" flag:"kill-timeout,k" doc:"How long a stop may take before SIGKILL."`
	// KillSignal is zero to let pmgo choose between SIGTERM and SIGINT.
	KillSignal          Signal `json:"kill_signal,omitempty" flag:"kill-signal" doc:"Signal that stops the app. By default SIGTERM, or SIGINT for a Node app that listens for that instead."`
	ShutdownWithMessage bool   `json:"shutdown_with_message,omitempty" flag:"shutdown-with-message" doc:"Send the message shutdown instead of a signal."`
	Treekill            bool   `json:"treekill" flag:"no-treekill" doc:"End the app's children with it. If false, they run on."`

	Autorestart   bool     `json:"autorestart" flag:"no-autorestart" doc:"Restart the app when it exits."`
	StopExitCodes []int    `json:"stop_exit_codes,omitempty" flag:"stop-exit-codes" doc:"Exit codes after which the app stays stopped."`
	MinUptime     Duration `json:"min_uptime" flag:"min-uptime" doc:"A shorter run is unstable, and the next restart backs off."`
	// MaxRestarts is nil to never give up.
	MaxRestarts      *int     `json:"max_restarts,omitempty" flag:"max-restarts" doc:"Give up after this many unstable runs in a row. By default never."`
	RestartDelay     Duration `json:"restart_delay,omitempty" flag:"restart-delay" doc:"Fixed pause before each restart."`
	ExpBackoffDelay  Duration `json:"exp_backoff_restart_delay,omitempty" flag:"exp-backoff-restart-delay" doc:"First pause before a restart; it grows up to 15 s."`
	MaxMemoryRestart Bytes    `json:"max_memory_restart,omitempty" flag:"max-memory-restart" doc:"Replace an instance whose process tree uses more memory than this."`
	MaxLoopBlock     Duration `json:"max_loop_block,omitempty" flag:"max-loop-block" doc:"Replace an instance whose event loop is stuck for this long."`
	CronRestart      Cron     `json:"cron_restart,omitempty" alias:"cron" flag:"cron-restart,cron,c" doc:"Restart on a schedule of 5 fields, or 6 with seconds first. TZ=Europe/Paris in front sets its time zone."`
	OnCrash          string   `json:"on_crash,omitempty" flag:"on-crash" doc:"Shell command to run when an instance crashes."`

	// Watch holds paths or globs relative to Cwd; "watch: true" is ["."].
	Watch       []string `json:"watch,omitempty" flag:"watch" form:"watch" doc:"Restart when files change: true for the working directory, or paths and globs."`
	IgnoreWatch []string `json:"ignore_watch,omitempty" flag:"ignore-watch" form:"words" doc:"Paths and globs that watch leaves out."`
	WatchDelay  Duration `json:"watch_delay,omitempty" flag:"watch-delay" doc:"Pause between a change and the restart. On the flag a bare number is seconds."`

	// These four paths are absolute, or empty for the default. LogFile is
	// "true" for a combined log in the default place.
	OutFile   string `json:"out_file,omitempty" alias:"out,output,out_log" flag:"output,o" doc:"File for standard output, or /dev/null."`
	ErrorFile string `json:"error_file,omitempty" alias:"error,err,err_file,err_log" flag:"error,e" doc:"File for standard error, or /dev/null."`
	LogFile   string `json:"log_file,omitempty" alias:"log" flag:"log,l" form:"switch" doc:"Further file for both streams; true puts it beside the others."`
	PidFile   string `json:"pid_file,omitempty" alias:"pid" flag:"pid,p" doc:"File for the pid; each instance adds its id to the name."`

	// MergeLogs is nil to follow Instances and ExecMode, as PM2 does.
	MergeLogs     *bool  `json:"merge_logs,omitempty" alias:"combine_logs" flag:"merge-logs" doc:"Let all instances write to the same log files."`
	DisableLogs   bool   `json:"disable_logs,omitempty" flag:"disable-logs" doc:"Discard the app's output."`
	Time          bool   `json:"time,omitempty" flag:"time" doc:"Put the time before each log line."`
	LogDateFormat string `json:"log_date_format,omitempty" flag:"log-date-format" doc:"Put the time before each log line in this format, such as YYYY-MM-DD HH:mm:ss Z."`
	LogType       string `json:"log_type,omitempty" flag:"log-type" doc:"Set to json to write each log line as a JSON record."`
	LogMaxSize    Bytes  `json:"log_max_size" flag:"log-max-size" doc:"Rotate a log file at this size; 0 turns rotation off."`
	LogMaxFiles   int    `json:"log_max_files" flag:"log-max-files" doc:"How many rotated log files to keep."`
}

// New returns a Spec that holds every default.
func New() *Spec {
	return &Spec{
		Namespace:     "default",
		InstanceVar:   "NODE_APP_INSTANCE",
		Agent:         true,
		SourceMaps:    true,
		Autostart:     true,
		ListenTimeout: Duration(30 * time.Second),
		KillTimeout:   Duration(10 * time.Second),
		Treekill:      true,
		Autorestart:   true,
		MinUptime:     Duration(time.Second),
		LogMaxSize:    50 << 20,
		LogMaxFiles:   10,
	}
}

// Parse reads a Spec from JSON, gives absent keys their defaults and validates
// it. It skips unknown keys, which a newer daemon may send.
func Parse(data []byte) (*Spec, error) { return decode(json.NewDecoder(bytes.NewReader(data))) }

// ParseStrictly is Parse for settings that are to be acted on: it refuses an unknown key.
func ParseStrictly(data []byte) (*Spec, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decode(decoder)
}

func decode(decoder *json.Decoder) (*Spec, error) {
	s := New()
	if err := decoder.Decode(s); err != nil {
		return nil, fmt.Errorf("cannot read the app's settings: %w", err)
	}
	if s.Name == "" {
		s.Name = DefaultName(s.Script)
	}
	if err := s.Validate(); err != nil {
		return nil, err
	}
	return s, nil
}

// DefaultName names an app after its script, as PM2 does.
func DefaultName(script string) string {
	name := filepath.Base(strings.Join(strings.Fields(script), " "))
	if script != "" && strings.Trim(name, "./") == "" {
		return "app" // The script is a folder such as ".".
	}
	if stem := strings.TrimSuffix(name, filepath.Ext(name)); stem != "" {
		name = stem
	}
	return strings.ToValidUTF8(name[:min(len(name), maxName)], "")
}

// JSON returns the form that Parse reads.
func (s *Spec) JSON() []byte {
	return marshal(s)
}

// marshal encodes a Spec or one of its fields, which cannot fail.
func marshal(v any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v)
	return bytes.TrimSpace(out.Bytes())
}

// Clone returns a copy that shares nothing with s.
func (s *Spec) Clone() *Spec {
	c := *s
	for _, list := range []*[]string{
		&c.Args, &c.InterpreterArgs, &c.Listen, &c.ShellEnv, (*[]string)(&c.FilterEnv),
		&c.EnvFile, &c.DependsOn, &c.Watch, &c.IgnoreWatch,
	} {
		*list = slices.Clone(*list)
	}
	c.Env = maps.Clone(s.Env)
	c.StopExitCodes = slices.Clone(s.StopExitCodes)
	c.HealthCheck = clonePointer(s.HealthCheck)
	c.MaxRestarts = clonePointer(s.MaxRestarts)
	c.MergeLogs = clonePointer(s.MergeLogs)
	return &c
}

func clonePointer[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}
