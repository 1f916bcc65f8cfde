package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/internal/launch"
	"github.com/pmgo/pmgo/internal/testenv"
)

func TestAnyProgramRunsBesideNode(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	h := NewHost(t)
	h.Setenv("PATH", h.Getenv("PATH")+":"+filepath.Dir(Python(t)))
	const idle = "; setInterval(() => {}, 1e6)"
	h.Write("common.js", "console.log(require.main === module, process.argv.slice(2).join('|'))"+idle)
	h.Write("module.mjs", "console.log(import.meta.filename === process.argv[1], process.argv.slice(2).join('|'))"+idle)
	h.Write("bin/www", "#!/usr/bin/env node\r\nconsole.log(true, process.argv.slice(2).join('|'))"+idle)
	h.Write("snake.py", "import sys, time\nprint('true', '|'.join(sys.argv[1:]))\ntime.sleep(1e6)\n")
	h.Write("shell.sh", `echo true "$1|$2"; exec sleep 1000`)
	h.Write("job", "#!/bin/sh\necho true \"$1|$2\"; exec sleep 1000\n")
	scripts := map[string]string{
		"common": "common.js", "module": "module.mjs", "www": "bin/www", "snake": "snake.py", "shell": "shell.sh", "job": "job",
		"binary": "echo true 'a b|c'", "plain": "node common.js", "line": "cd bin && ../job",
	}
	config := "apps:\n"
	for name, script := range scripts {
		config += fmt.Sprintf("- {name: %s, script: %q, args: [a b, c], autorestart: false}\n", name, script)
	}
	h.MustRun("start", h.Write("apps.yaml", config))
	for name := range scripts {
		h.AwaitText(filepath.Join(h.Home.Logs(), name+"-out.log"), "true a b|c")
	}
	if pid := h.App("plain").Pid; !strings.Contains(Proc(pid, "cmdline"), h.Path("common.js")) {
		t.Errorf("a plain command line runs as %q", Proc(pid, "cmdline"))
	}
}

func TestTypeScriptRunsOnNode(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	h := NewHost(t)
	port := h.UsePort()
	h.Write("app.ts", "const typed: number = 1;\n"+NodeServer("one"))
	h.MustRun("start", "app.ts", "--interpreter", "node", "-i", "1")
	AwaitBody(t, port, fmt.Sprint("one ", h.App("app").Pid))
}

// The app boots for longer than a busy program may, on at most half a core.
func TestStartWaitsForABootOnACrowdedCore(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "taskset")
	h := NewHost(t)
	var allowed unix.CPUSet
	h.Check(unix.SchedGetaffinity(0, &allowed))
	core := 0
	for !allowed.IsSet(core) {
		core++
	}
	pinned := []string{"-c", strconv.Itoa(core), "bash", "-c"}
	h.Spawn(h.Command("taskset", append(pinned, "until [[ -e booted ]] || ((SECONDS > 30)); do :; done")...))
	h.MustRun(slices.Concat([]string{"start", "taskset", "--"}, pinned,
		[]string{"end=$((${EPOCHREALTIME/[.,]} + 1300000)); while ((${EPOCHREALTIME/[.,]} < end)); do :; done; echo yes >booted; exec sleep 1000"})...)
	if h.Read("booted") == "" {
		t.Error("start returned while the app was still booting")
	}
}

func TestStartAFolder(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	h := NewHost(t)
	port := h.UsePort()
	h.Write("package.json", `{"main": "lib/main.js"}`)
	h.Write("lib/main.js", NodeServer("one"))
	h.MustRun("start", ".")
	AwaitBody(t, port, fmt.Sprint("one ", h.App("app").Pid))
}

func TestWhatCannotRunLeavesNoApp(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	h.Write("job.sh", "sleep 1000")
	h.Write("notes", "sleep 1000")
	h.MustFail("script not found", "start", "absent.js")
	h.MustFail(`interpreter not found: "absent"`, "start", "job.sh", "--interpreter", "absent")
	h.MustFail("does not exist", "start", "job.sh", "--cwd", "absent")
	h.MustFail(`user "absent" does not exist`, "start", "job.sh", "--user", "absent")
	h.MustFail("absent.env", "start", "job.sh", "--env-file", "absent.env")
	h.MustFail("no #! line", "start", "./notes")
	t.Run("npm", func(t *testing.T) {
		testenv.Need(t, "npm")
		NewHost(t).MustFail("needs a package.json", "start", "npm", "--", "start")
	})
	if list := h.List(); len(list) != 0 {
		t.Errorf("left behind: %+v", list)
	}
}

func TestExpressOnEveryCore(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	h.NeedPackages("express")
	port := h.UsePort()
	h.Write("app.js", `require('express')().get('/', (req, res) => res.send(String(process.pid))).listen(process.env.PORT, '127.0.0.1');`)
	h.MustRun("start", "app.js", "-i", "max")
	pids := h.Pids("app")
	if len(pids) != launch.Cores() {
		t.Fatalf("%d workers for %d cores", len(pids), launch.Cores())
	}
	// With the others held, only a worker that already listens can answer.
	for _, pid := range pids {
		others := slices.DeleteFunc(slices.Clone(pids), func(other int) bool { return other == pid })
		for _, other := range others {
			h.Kill(other, syscall.SIGSTOP)
			testenv.Eventually(t, "a worker is held", func() bool { return strings.Contains(Proc(other, "status"), "State:\tT") })
		}
		body, err := Get(port, "/")
		for _, other := range others {
			h.Kill(other, syscall.SIGCONT)
		}
		if body != strconv.Itoa(pid) {
			t.Errorf("worker %d does not answer: got %q, %v", pid, body, err)
		}
	}
	h.Await("app", len(pids), "report their loop", func(in Instance) bool { return in.Loop != nil })
	if table := h.MustRun("list").Stdout; strings.Count(table, "ms") < len(pids) {
		t.Errorf("no loop delay for each worker in:\n%s", table)
	}
}

func TestPlainNpmScriptsRunDirectly(t *testing.T) {
	t.Parallel()
	for _, manager := range []string{"npm", "yarn", "pnpm"} {
		t.Run(manager, func(t *testing.T) {
			t.Parallel()
			h := NewHost(t)
			if manager == "npm" {
				testenv.Need(t, "npm")
			}
			h.NeedPackages("yarn", "pnpm")
			port := h.UsePort()
			h.Write("package.json", `{"version": "1.2.3", "scripts": {"start": "MODE=fast node app.js"}}`)
			h.Write("app.js", `const { env, pid } = process;
require('http').createServer((req, res) => res.end([pid, env.MODE, env.npm_package_version, env.npm_lifecycle_event].join())).listen(env.PORT, '127.0.0.1');`)
			h.MustRun("start", manager, "--name", "web", "-i", "1", "--", "start")
			web := h.App("web")
			if got, want := MustGet(t, port, "/"), fmt.Sprint(web.Pid, ",fast,1.2.3,start"); got != want || web.Field("version") != "1.2.3" {
				t.Errorf("got %q, want %q, from %+v", got, want, web)
			}
		})
	}
}

func TestExampleEcosystemRunsUnderNode(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	testenv.Need(t, "python3")
	h := NewHost(t).In(Repo())
	// The file as it is, but for its ports, which may be taken on this machine.
	web, api := FreePort(t), FreePort(t)
	ports := strings.NewReplacer("PORT: 3000", fmt.Sprint("PORT: ", web), "PORT: 8000", fmt.Sprint("PORT: ", api))
	file := filepath.Join(t.TempDir(), "ecosystem.example.yaml")
	h.Check(os.WriteFile(file, []byte(ports.Replace(h.Read("ecosystem.example.yaml"))), 0o644))
	if result := h.MustRun("start", file, "--env", "production"); strings.Contains(result.Stderr, "warning") {
		t.Error(result)
	}
	for port, want := range map[int]string{web: "Hello from Node", api: "Hello from Python"} {
		if body := MustGet(t, port, "/cpu-bound?ms=1"); !strings.HasPrefix(body, want) {
			t.Errorf("got %q, want %s", body, want)
		}
	}
	log := filepath.Join(h.Home.Logs(), "worker-out.log")
	h.AwaitText(log, "job 1 done")

	load := StartLoad(t, Load{Port: api})
	h.MustRun("reload", "api")
	load.MustLoseNothing()
	h.MustRun("stop", "all")
	h.AwaitText(log, "stopping after")
}

func TestNodeAppRunsAsAnotherUser(t *testing.T) {
	t.Parallel()
	testenv.NeedRoot(t)
	testenv.Need(t, "node")
	h := NewHost(t)
	port := h.UsePort()
	h.Write("app.js", `console.log(process.getuid(), process.getgid(), process.getgroups().sort().join(), process.env.HOME, process.env.USER);`+NodeServer("one"))
	h.MustRun("start", "app.js", "-i", "1", "--merge-logs", "--user", "daemon", "--gid", "7")
	h.AwaitText(filepath.Join(h.Home.Logs(), "app-out.log"), "1 7 1,7 /usr/sbin daemon\n")
	h.Await("app", 1, "report their loop", func(in Instance) bool { return in.Loop != nil })
	load := StartLoad(t, Load{Port: port, KeepAlive: true})
	h.MustRun("reload", "app")
	load.MustLoseNothing()

	h.Write("closed/job.sh", "sleep 1000")
	h.Check(os.Chmod(h.Path("closed"), 0o700))
	if result := h.In("closed").Run("start", "job.sh", "--user", "daemon"); result.Code != 1 || !strings.Contains(result.Stderr, "permission denied") {
		t.Errorf("a folder that the user cannot enter gave %s", result)
	}
}

func TestOnlyRootChoosesTheUser(t *testing.T) {
	t.Parallel()
	h := NewHost(t).AsNobody()
	h.MustFail("run pmgo as root", "start", "sleep 1000", "--user", "root")
}
