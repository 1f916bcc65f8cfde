// Package app defines Spec: what to run and how to keep it running. The one
// struct serves config files, flags, the API and the store.
package app

import "time"

// MaxInstances bounds one app, so that a typo cannot fork a host to death.
const MaxInstances = 1024

// Values of Spec.ExecMode.
const (
	Fork    = "fork"
	Cluster = "cluster"
)

// Spec describes one app. Once the daemon has accepted a Spec nobody changes
// it: a new setting makes a new Spec.
type Spec struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`

	// Script is a path, a name on PATH, or a whole command line.
	Script string `json:"script"`
	// Cwd is absolute and keeps its symlinks.
	Cwd             string   `json:"cwd"`
	Args            []string `json:"args,omitempty"`
	Interpreter     string   `json:"exec_interpreter,omitempty"`
	InterpreterArgs []string `json:"node_args,omitempty"`
	User            string   `json:"user,omitempty"`
	Group           string   `json:"gid,omitempty"`

	Instances Instances `json:"instances,omitempty"`
	// ExecMode is Fork, Cluster, or empty to follow Instances.
	ExecMode string   `json:"exec_mode,omitempty"`
	Listen   []string `json:"listen,omitempty"`
	// Share is "bind" to keep a Node script out of Node's cluster protocol.
	Share string `json:"share,omitempty"`
	// Balance is "source-ip" for sticky sessions.
	Balance string `json:"balance,omitempty"`

	// ShellEnv is the environment of the shell that started the app, as
	// KEY=value, after filter_env. It is the lowest layer.
	ShellEnv []string `json:"shell_env,omitempty"`
	EnvFile  []string `json:"env_file,omitempty"`
	// Env is the highest layer, with the chosen env_NAME already merged in.
	Env          map[string]string `json:"env,omitempty"`
	InstanceVar  string            `json:"instance_var"`
	IncrementVar string            `json:"increment_var,omitempty"`

	Agent        bool `json:"pmx"`
	SourceMaps   bool `json:"source_map_support"`
	TraceBlocked bool `json:"trace_blocked,omitempty"`

	Autostart     bool         `json:"autostart"`
	DependsOn     []string     `json:"depends_on,omitempty"`
	WaitReady     bool         `json:"wait_ready,omitempty"`
	ListenTimeout Duration     `json:"listen_timeout"`
	HealthCheck   *HealthCheck `json:"health_check,omitempty"`

	KillTimeout Duration `json:"kill_timeout"`
	// KillSignal is zero to let pmgo choose between SIGTERM and SIGINT.
	KillSignal          Signal `json:"kill_signal,omitempty"`
	ShutdownWithMessage bool   `json:"shutdown_with_message,omitempty"`
	Treekill            bool   `json:"treekill"`

	Autorestart   bool     `json:"autorestart"`
	StopExitCodes []int    `json:"stop_exit_codes,omitempty"`
	MinUptime     Duration `json:"min_uptime"`
	// MaxRestarts counts consecutive unstable runs; nil never gives up.
	MaxRestarts      *int     `json:"max_restarts,omitempty"`
	RestartDelay     Duration `json:"restart_delay,omitempty"`
	ExpBackoffDelay  Duration `json:"exp_backoff_restart_delay,omitempty"`
	MaxMemoryRestart Bytes    `json:"max_memory_restart,omitempty"`
	MaxLoopBlock     Duration `json:"max_loop_block,omitempty"`
	CronRestart      Cron     `json:"cron_restart,omitempty"`
	OnCrash          string   `json:"on_crash,omitempty"`

	// Watch holds paths or globs relative to Cwd; "watch: true" is ["."].
	Watch       []string `json:"watch,omitempty"`
	IgnoreWatch []string `json:"ignore_watch,omitempty"`
	WatchDelay  Duration `json:"watch_delay,omitempty"`

	// These four paths are absolute, or empty for the default. LogFile is
	// "true" for a combined log in the default place.
	OutFile   string `json:"out_file,omitempty"`
	ErrorFile string `json:"error_file,omitempty"`
	LogFile   string `json:"log_file,omitempty"`
	PidFile   string `json:"pid_file,omitempty"`

	// MergeLogs is nil to follow Instances and ExecMode, as PM2 does.
	MergeLogs     *bool  `json:"merge_logs,omitempty"`
	DisableLogs   bool   `json:"disable_logs,omitempty"`
	Time          bool   `json:"time,omitempty"`
	LogDateFormat string `json:"log_date_format,omitempty"`
	LogType       string `json:"log_type,omitempty"`
	// LogMaxSize is zero to turn rotation off.
	LogMaxSize  Bytes `json:"log_max_size"`
	LogMaxFiles int   `json:"log_max_files"`
}

// HealthCheck probes an instance by exactly one of HTTP, TCP and Command.
type HealthCheck struct {
	// HTTP is a URL, or a path on the port where the instance listens.
	HTTP string `json:"http,omitempty"`
	// TCP is host:port, or a port on loopback.
	TCP         string   `json:"tcp,omitempty"`
	Command     string   `json:"command,omitempty"`
	Interval    Duration `json:"interval"`
	Timeout     Duration `json:"timeout"`
	Retries     int      `json:"retries"`
	StartPeriod Duration `json:"start_period,omitempty"`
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
