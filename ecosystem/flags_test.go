package ecosystem

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pmgo/pmgo/app"
)

func TestFlags(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"a.js -i -1 -n x":                       `"name":"x"`,
		"a.js -i max -x":                        `"instances":"max","exec_mode":"fork"`,
		"a.js -- --time b.js":                   `"args":["--time","b.js"]`,
		"--watch a.js":                          `"watch":["."]`,
		"a.js --watch":                          `"watch":["."]`,
		"a.js --watch src --watch=lib":          `"watch":["src","lib"]`,
		"--watch src a.js":                      `"watch":["src"]`,
		"a.js --watch src --ext js":             `"watch":["src/**/*.js"]`,
		"a.js --watch-delay 2":                  `"watch_delay":2000`,
		"a.js --watch-delay 400ms":              `"watch_delay":400`,
		"a.js --stop-exit-codes 1 2":            `"stop_exit_codes":[1,2]`,
		"--stop-exit-codes 0,1 2 a.js":          `"stop_exit_codes":[0,1,2]`,
		"a.js --filter-env A --filter-env B":    `"filter_env":["A","B"]`,
		"a.js --filter-env":                     `"filter_env":["*"]`,
		"a.js -l":                               `"log_file":"true"`,
		"a.js -l /x.log":                        `"log_file":"/x.log"`,
		"a.js --no-autorestart --no-vizion":     `"autorestart":false`,
		"a.js --merge-logs false":               `"merge_logs":false`,
		"a.js --disable-logs":                   `"disable_logs":true`,
		"a.js --disable-source-map-support":     `"source_map_support":false`,
		"a.js --interpreter-args --inspect":     `"node_args":["--inspect"]`,
		"a.js --cron @daily --max-restarts 0":   `"max_restarts":0,"cron_restart":"@daily"`,
		"a.js --port 80 --depends-on db,broker": `"depends_on":["db","broker"]`,
	} {
		r := newRig(t, strings.Fields(line)...)
		equal(t, r.Flags.Targets(), []string{"a.js"})
		spec, err := r.Script("a.js")
		r.check(err)
		contains(t, string(spec.JSON()), want)
	}
}

func TestBadFlagIsNamed(t *testing.T) {
	t.Parallel()
	_, err := newRig(t, "-k", "soon").Script("a.js")
	contains(t, fmt.Sprint(err), "--kill-timeout", `"soon"`)
}

func TestFlagsBesideAFile(t *testing.T) {
	t.Parallel()
	const text = `[{script: "a.js", instances: 1, watch: "src"}, {script: "b.js"}]`
	for _, spec := range newRig(t, "-i", "3", "--time", "--watch=lib").load("a.json", text) {
		contains(t, string(spec.JSON()), `"instances":"3"`, `"time":true`, `"watch":["lib"]`)
	}
	newRig(t, "--name", "x").refuses("a.json", text, "--name", "--only")
	equal(t, names(newRig(t, "--name", "x", "--only", "b").load("a.json", text)), "x")
}

func TestUpdate(t *testing.T) {
	t.Parallel()
	old := newRig(t).load("a.yml", "{script: a.js, cron: '* * * * *', max_memory_restart: 1G, filter_env: [SECRET], env: {A: file, B: file}}")[0]
	old.ShellEnv = []string{"KEPT=old", "C=old"}
	before := string(old.JSON())

	r := newRig(t, "--cron-restart", "0", "--max-memory-restart", "null")
	r.Environ = []string{"A=shell", "C=shell", "MY_SECRET=x"}
	next, err := r.Update(old, false)
	r.check(err)
	equal(t, app.Diff(old, next), []string{"max_memory_restart: 1G → (none)", `cron_restart: "* * * * *" → (none)`})
	equal(t, next.ShellEnv, old.ShellEnv)

	next, err = r.Update(old, true)
	r.check(err)
	equal(t, next.ShellEnv, []string{"KEPT=old", "A=shell", "C=shell"})
	equal(t, next.Env, map[string]string{"A": "shell", "B": "file"})
	equal(t, string(old.JSON()), before)
}
