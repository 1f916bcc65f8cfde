package e2e

import (
	"slices"
	"strings"
	"testing"
)

func TestBadCronUnderItsAliasIsRefused(t *testing.T) {
	h := newIdleHost(t)
	h.Write("a.json", `{"script": "idle.sh", "cron": "often"}`)
	h.MustFail("is not a schedule", "start", "a.json")
	wantApps(t, h, "")
}

func TestZeroInAFileCounts(t *testing.T) {
	h := newIdleHost(t)
	h.Write("a.json", `[{name: "job", script: "true", stop_exit_codes: 0}, {name: "crash", script: "false", max_restarts: 0}]`)
	h.MustRun("start", "a.json", "--no-wait")
	for name, status := range map[string]string{"job": "stopped", "crash": "errored"} {
		if restarts := h.AwaitStatus(name, 1, status)[0].Restarts(); restarts != 0 {
			t.Errorf("%s was restarted %d times", name, restarts)
		}
	}
}

func TestStopExitCodesTakesSeveral(t *testing.T) {
	h := newIdleHost(t)
	h.MustRun("start", "idle.sh", "-i", "3", "-x")
	before := h.Pids("idle")
	h.Write("job.sh", "exit 2")
	h.MustRun("start", "job.sh", "--no-wait", "--stop-exit-codes", "1", "2")
	h.AwaitStatus("job", 1, "stopped")
	if !slices.Equal(h.Pids("idle"), before) {
		t.Error("the code 2 was taken for a target")
	}
}

func TestShellVariablesAreNotSettings(t *testing.T) {
	h := newIdleHost(t)
	shell := h.With("name=x", "kill_timeout=5", "instances=3")
	shell.MustRun("start", "idle.sh")
	shell.MustRun("restart", "idle", "--update-env")
	if got := h.App("idle").Field("kill_timeout"); got != "10000" {
		t.Errorf("kill_timeout is %s", got)
	}
}

func TestAppWithoutAutostartCanBeStarted(t *testing.T) {
	h := newIdleHost(t)
	for _, command := range []string{"start idle", "restart idle", "restart idle --update-env", "start idle.sh"} {
		h.MustRun("start", "idle.sh", "--no-autostart")
		wantApps(t, h, "idle:stopped")
		h.MustRun(strings.Fields(command)...)
		wantApps(t, h, "idle:online")
		h.MustRun("delete", "idle")
	}
}

func TestFilterEnvAlwaysHolds(t *testing.T) {
	h := newIdleHost(t).With("AWS_KEY=1", "PLAIN=1")
	h.Write("a.json", `[{name: "none", script: "idle.sh", filter_env: true},
		{name: "some", script: "idle.sh", filter_env: ["AWS"], exec_mode: "cluster"}]`)
	for _, command := range []string{"start a.json", "restart all --update-env", "restart a.json --update-env"} {
		h.MustRun(strings.Fields(command)...)
		wantVariables(t, h.App("none"), "!AWS_KEY", "!PLAIN")
		wantVariables(t, h.App("some"), "!AWS_KEY", "PLAIN=1")
	}
}

func TestAFileIsAppliedWhole(t *testing.T) {
	h := newIdleHost(t)
	h.Write("a.yml", "{name: a, script: idle.sh, kill_timeout: 5s, env: {OLD: 1}}")
	h.MustRun("start", "a.yml")
	script := h.Write("next/other.sh", h.Read("idle.sh"))
	h.Write("a.yml", "{name: a, script: other.sh, cwd: next, instances: 2, exec_mode: cluster, env: {NEW: 1}}")
	h.MustRun("restart", "a.yml")
	wantApps(t, h, "a:online a:online")
	for _, in := range h.List() {
		wantVariables(t, in, "NEW=1", "!OLD", "kill_timeout=10000", "exec_mode=cluster_mode", "pm_exec_path="+script, "PWD="+h.Path("next"))
	}
}

func TestIncrementVarSurvivesARestartOfTheFile(t *testing.T) {
	h := newIdleHost(t)
	h.Write("a.yml", "{script: idle.sh, instances: 2, exec_mode: fork, increment_var: SLOT, env: {SLOT: 10}}")
	for _, verb := range []string{"start", "restart"} {
		h.MustRun(verb, "a.yml")
		list := h.List()
		wantVariables(t, list[0], "SLOT=10")
		wantVariables(t, list[1], "SLOT=11")
	}
}

func TestNoTargetIsSkipped(t *testing.T) {
	h := newIdleHost(t)
	h.Write("a.yml", "apps:\n- {name: a, script: idle.sh}\n- {name: b, script: idle.sh}\n- {name: c, script: idle.sh, append_env_to_name: true, env_live: {}}")
	h.MustFail("typo", "start", "a.yml", "--only", "typo")
	h.MustRun("start", "a.yml", "--env", "live")
	before := h.Pids("a", "b")
	h.MustRun("reload", "a", "b")
	if after := h.Pids("a", "b"); after[0] == before[0] || after[1] == before[1] {
		t.Errorf("reload left one of %v: %v", before, after)
	}
	h.MustRun("stop", "a.yml", "--only", "a,b")
	wantApps(t, h, "a:stopped b:stopped c-live:online")
	h.MustRun("delete", "a.yml", "--env", "live")
	wantApps(t, h, "")
}

func TestInitNeverOverwrites(t *testing.T) {
	h := newIdleHost(t)
	h.Write("package.json", `{"name": "shop", "main": "idle.sh"}`)
	h.MustRun("init", "simple")
	if summary := h.MustRun("validate").Stdout; !strings.HasPrefix(summary, "shop: ") {
		t.Errorf("the new file reads as %q", summary)
	}
	h.Write("ecosystem.config.js", "// mine")
	h.MustFail("already exists", "init")
	if text := h.Read("ecosystem.config.js"); text != "// mine" {
		t.Errorf("the file now holds %q", text)
	}
}

func TestNamesCountsAndScriptsAreTakenAsWritten(t *testing.T) {
	h := newIdleHost(t)
	h.MustFail(`"foo" is not a count`, "start", "idle.sh", "-i", "foo")
	h.Write("run", "#!/bin/sh\n"+h.Read("idle.sh"))
	h.MustRun("--name", "log", "start", "run")
	wantApps(t, h, "log:online")
}
