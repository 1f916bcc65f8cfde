package pm2dump

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/ecosystem"
)

func read(t *testing.T, text string) ([]*app.Spec, error) {
	path := filepath.Join(t.TempDir(), "dump.pm2")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(path, &ecosystem.Loader{Dir: "/", Flags: &ecosystem.Flags{}, Environ: []string{"PATH=/bin"}, Warn: t.Logf})
}

func TestRecordsBecomeApps(t *testing.T) {
	const common = `"pm_cwd": "/srv", "exec_mode": "fork_mode", "instance_var": "I", "merge_logs": true, "PM2_HOME": "/p", "PATH": "/bin", "status": "online"`
	var records []string
	for _, fields := range []string{
		`"name": "web", "pm_exec_path": "/srv/a.js", "exec_interpreter": "node", "exec_mode": "cluster_mode", "I": 1, "PORT": 3001, "increment_var": "PORT", "merge_logs": null`,
		`"name": "line", "pm_exec_path": "/bin/bash", "args": ["-c", "a && b"], "exec_interpreter": "none", "status": "stopped", "pm_out_log_path": "/l/e-2024.log"`,
		`"name": "web", "pm_exec_path": "/srv/a.js", "exec_interpreter": "node", "exec_mode": "cluster_mode", "I": 0, "PORT": 3000, "increment_var": "PORT", "merge_logs": null,
			"pm_out_log_path": "/l/out-12.log", "pm_err_log_path": "/p/logs/web-error-12.log", "pm_log_path": "/p/logs/web-12.log", "max_memory_restart": 209715200,
			"SSH_TTY": "/dev/pts/0", "lower": "top", "env": {"user": "bob", "web": "{}", "unique_id": "x"}, "axm_options": {}`,
		`"name": "twin", "pm_exec_path": "/srv/b", "exec_interpreter": "none", "QUEUE": "a"`,
		`"name": "twin", "pm_exec_path": "/srv/b", "exec_interpreter": "none", "QUEUE": "b"`,
		`"name": "site", "pm_exec_path": "/x/pm2/lib/API/Serve.js", "exec_interpreter": "node", "PM2_SERVE_SPA": true`,
	} {
		records = append(records, fmt.Sprintf("{%s, %s}", common, fields))
	}
	specs, err := read(t, "["+strings.Join(records, ",")+"]")
	if err != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	if err := ecosystem.WriteYAML(&got, specs); err != nil {
		t.Fatal(err)
	}
	want := `apps:
		- name: web  script: ./a.js  cwd: /srv  instances: 2  exec_mode: cluster  env: PORT: "3000" lower: top user: bob
		  instance_var: I  increment_var: PORT  max_memory_restart: 200M  out_file: /l/out.log  log_file: "true"
		- name: line  script: a && b  cwd: /srv  instance_var: I  autostart: false  kill_signal: SIGINT  out_file: /l/e-2024.log
		- name: twin  script: ./b  cwd: /srv  exec_interpreter: none  env: QUEUE: a  instance_var: I  kill_signal: SIGINT
		- name: twin-2  script: ./b  cwd: /srv  exec_interpreter: none  env: QUEUE: b  instance_var: I  kill_signal: SIGINT
		- name: site  script: serve  cwd: /srv  env: PM2_SERVE_SPA: "true"  instance_var: I`
	if !slices.Equal(strings.Fields(got.String()), strings.Fields(want)) {
		t.Errorf("got\n%s", &got)
	}
	if shell := specs[0].ShellEnv; !slices.Equal(shell, []string{"PATH=/bin", "SSH_TTY=/dev/pts/0"}) {
		t.Errorf("the shell's layer is %q", shell)
	}
}

func TestBadDumps(t *testing.T) {
	for text, cause := range map[string]string{
		"": "damaged", `[{"name": "a"`: "damaged", `{"apps": []}`: "not a list", "[]": "no apps", "[null]": "entry 1 names no script",
		`[{"name": "a", "pm_exec_path": "/a", "kill_timeout": "soon"}]`: "kill_timeout",
	} {
		if _, err := read(t, text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %s", text, err, cause)
		}
	}
}
