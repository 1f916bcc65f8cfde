package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pmgo/pmgo/internal/testenv"
)

func TestImportARealPM2Save(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "npm")
	h := NewHost(t)
	needPM2(h)
	web, npm, site := FreePort(t), FreePort(t), FreePort(t)
	h.Write("app.js", NodeServer("one"))
	h.Write("package.json", `{"scripts": {"start": "node app.js"}}`)
	h.Write("job.sh", `echo "job $SLOT $1 $FROM_SHELL $FROM_FILE"; exec sleep 1000`)
	h.Write("site/index.html", "site")
	h.Write("apps.config.js", fmt.Sprintf(`module.exports = { apps: [
  { name: 'web', script: 'app.js', instances: 2, env: { PORT: %d }, max_memory_restart: '500M' },
  { name: 'npm', script: 'npm', args: 'start', env: { PORT: %d } },
  { name: 'job', script: 'job.sh', args: ['a b'], instances: 2, increment_var: 'SLOT', env: { SLOT: 5, FROM_FILE: 'file' }, out_file: 'job.log', merge_logs: true },
  { name: 'line', script: 'sleep 1000 && true', autostart: false },
  { name: 'site', script: 'serve', env: { PM2_SERVE_PATH: 'site', PM2_SERVE_PORT: %d, PM2_SERVE_HOST: '127.0.0.1' } },
] };`, web, npm, site))

	pm2Home := filepath.Join(h.Getenv("HOME"), ".pm2")
	pm2 := func(args ...string) {
		if result := runPM2(h.With("FROM_SHELL=shell"), args...); result.Code != 0 {
			t.Fatal(result)
		}
	}
	h.MustFail("run `pm2 save` first", "import")
	pm2("start", "apps.config.js")
	pm2("save")
	h.MustFail("pm2 kill", "import")
	pm2("kill")
	h.AwaitGone(h.Processes()...)
	h.Write("job.log", "")

	files := func() map[string]string {
		texts := map[string]string{}
		for _, pattern := range []string{"*", "*/*"} {
			paths, _ := filepath.Glob(filepath.Join(pm2Home, pattern))
			for _, path := range paths {
				texts[path] = h.Read(path)
			}
		}
		return texts
	}
	check := func() {
		t.Helper()
		for port, want := range map[int]string{web: "one ", npm: "one ", site: "site"} {
			if body := MustGet(t, port, "/"); !strings.HasPrefix(body, want) {
				t.Errorf("got %q, want %q", body, want)
			}
		}
		h.AwaitText("job.log", "job 5 a b shell file\n")
		h.AwaitText("job.log", "job 6 a b shell file\n")
		if list := h.List("web"); len(list) != 2 || list[0].Field("max_memory_restart") != "524288000" || h.App("line").Status() != "stopped" {
			t.Errorf("got %+v", h.List())
		}
	}
	before := files()
	h.MustRun("import", "--only", "web")
	first := h.Pids("web")
	wantText(t, h.MustRun("import").Output(), "sleep 1000 && true", "job.sh 'a b'", "web is left alone")
	if !slices.Equal(first, h.Pids("web")) {
		t.Error("the second import restarted web")
	}
	check()

	// The next deploy comes from a shell without FROM_SHELL.
	h.Write("job.log", "")
	h.MustRun("restart", "apps.config.js", "--only", "job")
	check()

	h.MustRun("delete", "all")
	h.Write("job.log", "")
	h.MustRun("start", h.Write("printed.yaml", h.MustRun("import", "--print").Stdout))
	check()
	h.MustFail("no such app", "import", "--only", "typo")
	if !maps.Equal(before, files()) {
		t.Error("PM2's files have changed")
	}
}

func TestImportRefusesWhilePM2StartsAtBoot(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/etc/systemd/system"); err != nil {
		testenv.Missing(t, "needs /etc/systemd/system to mount over")
	}
	h := NewHost(t)
	h.Write("pm2/dump.pm2", `[{"name": "job", "pm_exec_path": "/bin/sleep", "args": ["600"], "pm_cwd": "/", "exec_interpreter": "none"}]`)
	h.Write("units/multi-user.target.wants/pm2-root.service", "[Service]\nEnvironment=PM2_HOME="+h.Path("pm2")+"\n")
	h = inNamespace(h, `mount -t tmpfs tmpfs /run
		mkdir -p /run/systemd/system
		mount --bind units /etc/systemd/system
		echo mounted
		exec sleep 600`)
	wantText(t, h.MustRun("import", "pm2", "--dry-run").Stderr, "pm2 unstartup")
	wantText(t, h.MustFail("pm2 unstartup", "import", "pm2").Stderr, "pm2-root.service")
}
