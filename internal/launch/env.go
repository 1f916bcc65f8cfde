package launch

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/home"
	"github.com/pmgo/pmgo/internal/wire"
)

// Instance is what a process is told about itself.
type Instance struct {
	ID, Index, Restarts, UnstableRestarts int
	CreatedAt, StartedAt                  time.Time

	UniqueID, Home, OutLog, ErrLog, CombinedLog, PidFile string
}

type environment map[string]string

// Env is an instance's environment as sorted KEY=value, without the variables
// that name its descriptors and its agent.
func (p *Program) Env(spec *app.Spec, in Instance) []string {
	env := p.layers(spec, p.describe(spec, in))
	env["pm_id"] = strconv.Itoa(in.ID)
	if name := spec.IncrementVar; name != "" {
		first, _ := strconv.Atoi(env[name]) // Resolve has checked it
		env[name] = strconv.Itoa(first + in.Index)
	}
	if name := spec.InstanceVar; name != "" && name != spec.IncrementVar {
		env[name] = strconv.Itoa(in.Index)
	}
	list := make([]string, 0, len(env)+8) // with room for the caller's own
	for name, value := range env {
		if !isHandover(name) {
			list = append(list, name+"="+value)
		}
	}
	slices.Sort(list)
	return list
}

// layers merges the sources. What the user wrote for the app beats what pmgo
// says about it, which beats whatever the shell happened to hold.
func (p *Program) layers(spec *app.Spec, about environment) environment {
	env := make(environment, len(spec.ShellEnv)+len(about)+len(spec.Env))
	for _, entry := range spec.ShellEnv {
		if name, value, ok := strings.Cut(entry, "="); ok && name != "NODE_APP_INSTANCE" {
			env[name] = value
		}
	}
	env["PWD"] = p.Dir
	if p.UserHome != "" {
		env["HOME"], env["USER"], env["LOGNAME"] = p.UserHome, p.Username, p.Username
	}
	for _, layer := range []environment{about, p.FileEnv, spec.Env, p.CommandEnv} {
		maps.Copy(env, layer)
	}
	return env
}

// OwnVariables names those that pmgo sets over the shell's, and env may replace.
func OwnVariables(spec *app.Spec) []string {
	return slices.Collect(maps.Keys(new(Program).describe(spec, Instance{})))
}

// describe gives the variables that PM2 gives.
func (p *Program) describe(spec *app.Spec, in Instance) environment {
	mode := "fork_mode"
	if p.Cluster {
		mode = "cluster_mode"
	}
	env := environment{
		home.Var:            in.Home,
		"PM2_HOME":          in.Home,
		"PM2_USAGE":         "CLI",
		"name":              spec.Name,
		"namespace":         spec.Namespace,
		"status":            "launching",
		"username":          p.Username,
		"version":           p.Version,
		"unique_id":         in.UniqueID,
		"exec_mode":         mode,
		"exec_interpreter":  p.Interpreter,
		"instances":         strconv.Itoa(p.Instances),
		"instance_var":      spec.InstanceVar,
		"pm_exec_path":      p.Script,
		"pm_cwd":            p.Dir,
		"pm_out_log_path":   in.OutLog,
		"pm_err_log_path":   in.ErrLog,
		"pm_pid_path":       in.PidFile,
		"pm_uptime":         strconv.FormatInt(max(in.StartedAt.UnixMilli(), 0), 10),
		"created_at":        strconv.FormatInt(in.CreatedAt.UnixMilli(), 10),
		"restart_time":      strconv.Itoa(in.Restarts),
		"unstable_restarts": strconv.Itoa(in.UnstableRestarts),
		"autorestart":       strconv.FormatBool(spec.Autorestart),
		"autostart":         strconv.FormatBool(spec.Autostart),
		"treekill":          strconv.FormatBool(spec.Treekill),
		"pmx":               strconv.FormatBool(spec.Agent),
		"watch":             strconv.FormatBool(len(spec.Watch) > 0),
		"kill_timeout":      milliseconds(spec.KillTimeout),
		"listen_timeout":    milliseconds(spec.ListenTimeout),
		"min_uptime":        milliseconds(spec.MinUptime),
	}
	for name, value := range optionalSettings(spec, in) {
		if value != "" && value != "0" && value != "false" {
			env[name] = value
		}
	}
	if spec.MaxRestarts != nil {
		env["max_restarts"] = strconv.Itoa(*spec.MaxRestarts)
	}
	return env
}

// optionalSettings are passed on only when they are set.
func optionalSettings(spec *app.Spec, in Instance) environment {
	return environment{
		"pm_log_path":               in.CombinedLog,
		"increment_var":             spec.IncrementVar,
		"wait_ready":                strconv.FormatBool(spec.WaitReady),
		"shutdown_with_message":     strconv.FormatBool(spec.ShutdownWithMessage),
		"restart_delay":             milliseconds(spec.RestartDelay),
		"exp_backoff_restart_delay": milliseconds(spec.ExpBackoffDelay),
		"watch_delay":               milliseconds(spec.WatchDelay),
		"max_memory_restart":        strconv.FormatInt(int64(spec.MaxMemoryRestart), 10),
		"cron_restart":              string(spec.CronRestart),
		"log_date_format":           spec.LogDateFormat,
		"log_type":                  spec.LogType,
		"time":                      strconv.FormatBool(spec.Time),
	}
}

func milliseconds(d app.Duration) string { return strconv.FormatInt(d.Std().Milliseconds(), 10) }

// isHandover knows the variables that speak of one process's descriptors or
// supervisor, and would mislead any other.
func isHandover(name string) bool {
	switch name {
	case "NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID", "JOURNAL_STREAM", "INVOCATION_ID", "SYSTEMD_EXEC_PID",
		"LISTEN_FDS", "LISTEN_PID", "LISTEN_FDNAMES", "LISTEN_PIDFDID",
		"NODE_CHANNEL_FD", "NODE_CHANNEL_SERIALIZATION_MODE", "NODE_UNIQUE_ID",
		wire.SocketVar, wire.TraceVar, wire.HoldVar:
		return true
	}
	return false
}

func (r *resolver) readEnv() error {
	r.FileEnv = map[string]string{}
	for _, path := range r.spec.EnvFile {
		values, err := app.ReadEnvFile(r.local(path))
		if err != nil {
			return err
		}
		maps.Copy(r.FileEnv, values)
	}
	r.env = r.layers(r.spec, nil)
	if name := r.spec.IncrementVar; name != "" {
		if _, err := strconv.Atoi(cmp.Or(r.env[name], "0")); err != nil {
			return fmt.Errorf("increment_var names %s, whose value is not a whole number; set it to the first instance's number", name)
		}
	}
	return nil
}
