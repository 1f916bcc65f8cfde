package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pmgo/pmgo/internal/testenv"
)

// newIdleHost has idle.sh, an app that does nothing and needs no Node.
func newIdleHost(t *testing.T) *Host {
	t.Helper()
	t.Parallel()
	h := NewHost(t)
	h.Write("idle.sh", "while :; do sleep 1000; done\n")
	return h
}

// wantVariables checks NAME=value, or !NAME for one that must be absent, in the
// environment that the instance's process really has.
func wantVariables(t *testing.T, in Instance, wants ...string) {
	t.Helper()
	env := " " + Proc(in.Pid, "environ") + " "
	for _, want := range wants {
		if name, absent := strings.CutPrefix(want, "!"); absent && strings.Contains(env, " "+name+"=") || !absent && !strings.Contains(env, " "+want+" ") {
			t.Errorf("want %s in the environment of %s:%s", want, in.Name, env)
		}
	}
}

// wantApps checks the list, written as "name:status name:status".
func wantApps(t *testing.T, h *Host, want string) {
	t.Helper()
	var got []string
	for _, in := range h.List() {
		got = append(got, in.Name+":"+in.Status())
	}
	if strings.Join(got, " ") != want {
		t.Fatalf("the list is %q, want %q", got, want)
	}
}

func TestStartTellsScriptsFromKnownApps(t *testing.T) {
	h := newIdleHost(t)
	if table := h.MustRun("--name", "a", "--time", "start", "idle.sh", "--", "--depth", "3").Stdout; !strings.Contains(table, "online") {
		t.Errorf("start printed no list:\n%s", table)
	}
	first := h.App("a")
	if line := Proc(first.Pid, "cmdline"); !strings.HasSuffix(line, "idle.sh --depth 3") {
		t.Errorf("the app runs %q", line)
	}
	h.MustFail("already", "start", "idle.sh", "--name", "a")
	h.MustRun("start", "a")
	if h.App("a").Pid == first.Pid {
		t.Error("start NAME did not restart the app")
	}
	h.MustRun("stop", "./idle.sh")
	wantApps(t, h, "a:stopped")
	h.MustRun("start", "idle.sh", "--name", "a")
	h.MustRun("start", "idle.sh", "--name", "a", "-f")
	h.MustRun("start", "sleep", "--", "1000")
	h.MustRun("start", "sleep", "--name", "b", "--no-wait", "--", "1000")
	h.MustRun("start", "sleep 1001")
	h.AwaitStatus("b", 1, "online")
	wantApps(t, h, "a:online a:online sleep:online b:online sleep 1001:online")
	h.MustRun("del", "a", "/^sleep/")
	wantApps(t, h, "b:online")
}

func TestRestartChangesSettings(t *testing.T) {
	h := newIdleHost(t)
	h.With("A=1", "B=1").MustRun("start", "idle.sh", "--max-memory-restart", "1G")
	h.With("A=2").MustRun("restart", "idle")
	wantVariables(t, h.App("idle"), "A=1", "B=1", "max_memory_restart=1073741824")
	h.With("A=2").MustRun("restart", "idle", "--update-env", "--name", "new", "--max-memory-restart", "null")
	wantVariables(t, h.App("new"), "A=2", "B=1", "!max_memory_restart")
	h.MustFail("--env", "restart", "new", "--env", "production")
	h.MustFail("--kill-timeout", "restart", "new", "-k", "soon")
	h.MustFail("nobody", "restart", "nobody", "--time")
	wantApps(t, h, "new:online")
}

func TestDeployScriptWithAJavaScriptFile(t *testing.T) {
	testenv.Need(t, "node")
	h := newIdleHost(t)
	h.Write("ecosystem.config.js", `module.exports = {apps: [{name: "a", script: "idle.sh",
		env: {MODE: "dev", RELEASE: process.env.NEXT}, env_production: {MODE: "live"}}]}`)
	h.MustRun("delete", "ecosystem.config.js")
	h.With("NEXT=1", "SHELL_ONLY=1").MustRun("startOrReload")
	wantVariables(t, h.App("a"), "MODE=dev", "RELEASE=1", "SHELL_ONLY=1")
	h.With("NEXT=2", "SHELL_ONLY=2").MustRun("reload", "ecosystem.config.js", "--env", "production")
	wantVariables(t, h.App("a"), "MODE=live", "RELEASE=2", "SHELL_ONLY=1")
	h.MustFail(`did you mean "production"`, "reload", "ecosystem.config.js", "--env", "prodution")
	h.With("SHELL_ONLY=3").MustRun("restart", "ecosystem.config.js", "--update-env")
	wantVariables(t, h.App("a"), "MODE=dev", "!RELEASE", "SHELL_ONLY=3")
}

func TestFileOnStandardInputWithDuplicateNames(t *testing.T) {
	h := newIdleHost(t)
	for _, round := range []string{"1", "2"} {
		cmd := h.Command(h.Binary, "start", "-")
		cmd.Stdin = strings.NewReader(fmt.Sprintf(`[{script: "idle.sh", env: {A: %s}}, {script: "idle.sh", env: {B: %[1]s}}]`, round))
		h.Spawn(cmd).MustExit(0)
		wantApps(t, h, "idle:online idle:online")
		wantVariables(t, h.List()[0], "A="+round, "!B")
		wantVariables(t, h.List()[1], "B="+round, "!A")
	}
}

func TestApplyRollsOnlyWhatChanged(t *testing.T) {
	h := newIdleHost(t)
	write := func(password, more string) {
		h.Write("ecosystem.yaml", "apps:\n- {name: same, script: idle.sh}\n- {name: edited, script: idle.sh, env: {DB_PASSWORD: "+password+"}}\n"+
			"- {name: dotenv, script: idle.sh, env_file: .env}\n"+more)
		h.Write(".env", "TOKEN="+password)
	}
	write("hunter1", "")
	h.MustRun("apply")
	before := h.Pids()

	write("hunter2", "- {name: added, script: idle.sh}\n")
	plan := h.MustRun("apply", "--dry-run")
	for _, part := range []string{"env.DB_PASSWORD", "env_file", "added"} {
		if !strings.Contains(plan.Stdout, part) || strings.Contains(plan.Output(), "hunter") {
			t.Errorf("want %q and no secret from %s", part, plan)
		}
	}
	if !slices.Equal(h.Pids(), before) {
		t.Fatal("a dry run changed something")
	}

	h.With("OTHER_SHELL=1").MustRun("apply")
	wantApps(t, h, "same:online edited:online dotenv:online added:online")
	wantVariables(t, h.App("edited"), "DB_PASSWORD=hunter2")
	wantVariables(t, h.App("dotenv"), "TOKEN=hunter2")
	if h.App("same").Pid != before[0] {
		t.Error("an unchanged app was restarted")
	}
}

func TestBadFileStartsNothing(t *testing.T) {
	h := newIdleHost(t)
	const good = "apps:\n- script: idle.sh\n  wacth: true\n"
	h.Write("value.yml", good+"- name: b\n  script: idle.sh\n  kill_timeout: soon\n")
	h.Write("script.yml", good+"- script: gone.sh\n")
	for _, verb := range []string{"validate", "runtime", "start"} {
		h.MustFail(`value.yml:6: cannot use kill_timeout of app "b"`, verb, "value.yml")
		h.MustFail("gone.sh", verb, "script.yml")
	}
	wantApps(t, h, "")

	h.Write("good.yml", good)
	if result := h.MustRun("validate", "good.yml"); !strings.Contains(result.Stderr, `did you mean "watch"?`) || !strings.Contains(result.Stdout, "idle: 1 instance") {
		t.Error(result)
	}
}

func TestStartAttachFollowsTheLogs(t *testing.T) {
	h := newIdleHost(t)
	h.Start("start", "echo hello-$((6*7)); sleep 1000", "--name", "a", "--attach").Await("hello-42")
}
