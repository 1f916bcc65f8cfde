package pm2dump

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pmgo/pmgo/internal/launch"
)

// A record mixes three things at one level: these settings, which mean the same
// in a config file, PM2's own bookkeeping, and the process's variables.
const (
	settingNames = ` name namespace args node_args exec_interpreter uid gid filter_env instance_var increment_var
		autorestart treekill pmx automation source_map_support disable_source_map_support wait_ready
		shutdown_with_message listen_timeout kill_timeout min_uptime max_restarts restart_delay
		exp_backoff_restart_delay stop_exit_codes max_memory_restart cron_restart watch ignore_watch watch_delay
		time log_date_format log_type disable_logs `
	bookkeepingNames = ` script cwd instances exec_mode execute_command autostart merge_logs status created_at
		restart_time unstable_restarts prev_restart_delay exit_code version node_version username vizion
		vizion_running km_link windowsHide kill_retry_time append_env_to_name out_file error_file log_file
		pid_file port cron force write trace disable_trace v8 event_loop_inspector deep_monitoring name_prefix
		install_url instance_id _pm2_version `
	sessionNames = ` HOME USER LOGNAME SHELL MAIL PWD OLDPWD SHLVL _ TERM COLORTERM LS_COLORS LESSOPEN LESSCLOSE
		MOTD_SHOWN HOSTNAME HISTSIZE HISTCONTROL EDITOR PAGER TMUX TMUX_PANE STY DBUS_SESSION_BUS_ADDRESS `
)

func among(names, name string) bool {
	for known := range strings.FieldsSeq(names) {
		if known == name {
			return true
		}
	}
	return false
}

// ofSession knows the variables that come from logging in, not from the app's config.
func ofSession(name string) bool {
	return among(sessionNames, name) || slices.ContainsFunc([]string{"SSH_", "XDG_", "SUDO_", "TERM_", "BASH_FUNC_"},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// record is one process as PM2 saved it.
type record map[string]any

func (r record) text(name string) string {
	if r[name] == nil {
		return ""
	}
	return fmt.Sprint(r[name])
}

func (r record) clustered() bool { return r.text("exec_mode") == "cluster_mode" }

func (r record) index() int {
	index, _ := strconv.Atoi(r.text(r.text("instance_var")))
	return index
}

// variables reads both copies, since after a restart from a file "env" holds
// only the file's.
func (r record) variables() map[string]string {
	env := map[string]string{}
	add := func(name string, value any) {
		switch value.(type) {
		case nil, map[string]any, []any:
			return
		}
		fromPM2 := name == "unique_id" || name == "NODE_APP_INSTANCE" || name == r.text("instance_var") ||
			strings.HasPrefix(name, "pm_") || strings.HasPrefix(name, "PM2_") && !strings.HasPrefix(name, "PM2_SERVE_") ||
			name == r.text("name") && value == "{}"
		if !fromPM2 {
			env[name] = fmt.Sprint(value)
		}
	}
	inner, _ := r["env"].(map[string]any)
	for name, value := range inner {
		add(name, value)
	}
	for name, value := range r {
		if !among(settingNames, name) && !among(bookkeepingNames, name) {
			add(name, value)
		}
	}
	return env
}

// settings gives the record as the keys of a config file.
func (r record) settings() map[string]any {
	keys := map[string]any{"cwd": r["pm_cwd"]}
	for name := range strings.FieldsSeq(settingNames) {
		if r[name] != nil {
			keys[name] = r[name]
		}
	}
	if r["time"] == true {
		delete(keys, "log_date_format") // PM2 derives it
	}
	// A program's clean-up was written for PM2's signal. In Node the agent finds that out.
	if filepath.Base(r.text("exec_interpreter")) != "node" {
		keys["kill_signal"] = "SIGINT"
	}
	r.setScript(keys)
	for key, field := range map[string]string{"out_file": "pm_out_log_path", "error_file": "pm_err_log_path", "log_file": "pm_log_path", "pid_file": "pm_pid_path"} {
		switch path := r.text(field); {
		case path == "":
		case !r.inPM2Home(path):
			keys[key] = withoutID(path, key == "pid_file" || r["merge_logs"] != true)
		case key == "log_file":
			keys[key] = true
		}
	}
	return keys
}

// setScript undoes what PM2 made of the script that the user wrote.
func (r record) setScript(keys map[string]any) {
	script, interpreter := r.text("pm_exec_path"), r.text("exec_interpreter")
	args, _ := r["args"].([]any)
	isShell := filepath.Base(script) == "bash" || filepath.Base(script) == "sh"
	switch {
	case strings.HasSuffix(script, "/lib/API/Serve.js"):
		script, interpreter = launch.ServeScript, ""
		delete(keys, "args")
	case isShell && len(args) == 2 && args[0] == "-c" && strings.Contains(fmt.Sprint(args[1]), " "):
		script, interpreter = fmt.Sprint(args[1]), ""
		delete(keys, "args")
	case interpreter == "node" && slices.Contains([]string{".js", ".cjs", ".mjs"}, filepath.Ext(script)):
		interpreter = ""
	}
	if rel, ok := strings.CutPrefix(script, r.text("pm_cwd")+"/"); ok && script == r.text("pm_exec_path") {
		script = "./" + rel
	}
	keys["script"], keys["exec_interpreter"] = script, interpreter
}

// inPM2Home spots the default paths, which move to pmgo's own home.
func (r record) inPM2Home(path string) bool {
	home := r.text("PM2_HOME")
	return strings.Contains(path, "/.pm2/") || home != "" &&
		(filepath.Dir(path) == filepath.Join(home, "logs") || filepath.Dir(path) == filepath.Join(home, "pids"))
}

// withoutID takes off the process's id, as in "out-3.log".
func withoutID(path string, hasID bool) string {
	ext := filepath.Ext(path)
	stem, ok := strings.CutSuffix(strings.TrimRight(strings.TrimSuffix(path, ext), "0123456789"), "-")
	if hasID && ok && (ext == ".log" || ext == ".pid") {
		return stem + ext
	}
	return path
}
