package ecosystem

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/files"
)

func TestShapes(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		`{apps: [{script: "a.js"}, false, {script: "b.js"}]}`:          "a b",
		`{apps: {script: "a.js"}}`:                                     "a",
		`{apps: {x: {script: "a.js"}, y: {cmd: "b.js", name: "z"}}}`:   "x z",
		`{pm2: [{script: "a.js"}], deploy: {}, $schema: "x"}`:          "a",
		`[{script: "a/index.js"}, {script: "b/index.js"}]`:             "index index",
		`{exec: "a.js", deploy: {production: {}}}`:                     "a",
		`{static: [{path: "www", port: 81}, {path: ".", name: "ui"}]}`: "static-page-server-81 ui",
		`'use strict'; module.exports = {script: "a.js"};`:             "a",
	} {
		r := newRig(t)
		equal(t, names(r.load("a.json", text)), want)
		r.Stdin = strings.NewReader(text)
		specs, err := r.Load(t.Context(), Stdin)
		r.check(err)
		equal(t, names(specs), want)
		equal(t, r.warnings, []string(nil))
	}
}

func TestYAMLOnStdin(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Stdin = strings.NewReader("# mine\napps:\n  - script: a.js\n")
	specs, err := r.Load(t.Context(), Stdin)
	r.check(err)
	equal(t, specs[0].Cwd, r.Dir)
}

// Each line of YAML must put that piece in the Spec's JSON.
func TestValues(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for line, want := range map[string]string{
		`killTimeout: 5s`:                            `"kill_timeout":5000`,
		`kill-timeout: "1500"`:                       `"kill_timeout":1500`,
		`kill_timeout: 0`:                            `"kill_timeout":10000`,
		`min_uptime: 1.5 min`:                        `"min_uptime":90000`,
		`max_restarts: 0`:                            `"max_restarts":0`,
		`stop_exit_codes: 0`:                         `"stop_exit_codes":[0]`,
		`stop_exit_codes: ["1", 2]`:                  `"stop_exit_codes":[1,2]`,
		`autorestart: "false"`:                       `"autorestart":false`,
		`autorestart: no`:                            `"autorestart":false`,
		`autorestart:`:                               `"autorestart":true`,
		`combine_logs: false`:                        `"merge_logs":false`,
		`log_max_size: false`:                        `"log_max_size":0`,
		`kill_signal: hup`:                           `"kill_signal":"SIGHUP"`,
		`exec_mode: Cluster_Mode`:                    `"exec_mode":"cluster"`,
		`execute_command: true`:                      `"exec_mode":"fork"`,
		`instances: 0`:                               `"instances":"max"`,
		`automation: false`:                          `"pmx":false`,
		`disable_source_map_support: true`:           `"source_map_support":false`,
		`name: " api "`:                              `"name":"api"`,
		`uid: 1000`:                                  `"user":"1000"`,
		`name: "@scope/api"`:                         `"name":"@scope/api"`,
		`interpreterArgs: --a --b="c d" 'e'`:         `"node_args":["--a","--b=\"c d\"","e"]`,
		`args: [1, "", true]`:                        `"args":["1","","true"]`,
		`args: it's o'clock`:                         `"args":["it's","o'clock"]`,
		`watch: "true"`:                              `"watch":["."]`,
		`ext: js,.ts`:                                `"watch":["**/*.{js,ts}"]`,
		`log: true`:                                  `"log_file":"true"`,
		`out: "NULL"`:                                `"out_file":"/dev/null"`,
		`err_log: ~/e.log`:                           `"error_file":"/home/me/e.log"`,
		`pid: run/a.pid`:                             `"pid_file":"` + r.Dir + `/run/a.pid"`,
		`listen: [8080, "udp://:53"]`:                `"listen":[":8080","udp://:53"]`,
		`health_check: /up`:                          `"health_check":{"http":"/up","interval":10000,"timeout":5000,"retries":3}`,
		`health_check: {tcp: 80, startPeriod: 1m}`:   `"tcp":"80","interval":10000,"timeout":5000,"retries":3,"start_period":60000`,
		`env: {V: 1.10, Z: 007, B: True, E: , N: ~}`: `"env":{"B":"true","E":"","N":"null","V":"1.10","Z":"007"}`,
		`env: {J: {a: [1, "<"]}}`:                    `"env":{"J":"{\"a\":[1,\"<\"]}"}`,
		`env: [A=b=c]`:                               `"env":{"A":"b=c"}`,
		`filter_env: true`:                           `"shell_env":["` + r.Environ[0] + `"]`,
		`filter_env: [AT]`:                           `"shell_env":["HOME=/home/me"]`,
		`filter_env: AT`:                             `"shell_env":["` + r.Environ[0] + `","HOME=/home/me"]`,
	} {
		contains(t, string(r.load("a.yml", "script: a.js\n"+line)[0].JSON()), want)
	}
	equal(t, r.warnings, []string(nil))
}

func TestBadValuesNameTheirPlace(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for line, want := range map[string]string{
		`instances: foo`:                     `instances of app "api": "foo" is not a count`,
		`instances: 1025`:                    "limit of 1,024",
		`cron: 61 * * * *`:                   "cron_restart",
		`kill_timeout: 5 parsecs`:            "is not a duration",
		`kill_timeout: -1`:                   "is not a duration",
		`max_memory_restart: 500`:            "add a unit",
		`max_memory_restart: 1,5G`:           "is not a size",
		`autorestart: maybe`:                 "true or false",
		`exec_mode: clutser`:                 "write fork or cluster",
		`args: {a: 1}`:                       "it is a map",
		`cwd: [a]`:                           "it is a list",
		`env: production`:                    "not a map",
		`env: {A: "a\0"}`:                    "NUL",
		`health_check: {htp: /}`:             `did you mean "http"`,
		`listen: nowhere:x`:                  "not an address",
		`stop_exit_codes: [256]`:             "0 to 255",
		`ext: ` + strings.Repeat("js,", 400): "limit of 1 KB",
		`depends_on: good`:                   "",
		`namespace: ../x`:                    "reads as a path",
		`health_check: {tcp: 1, http: /}`:    "exactly one",
	} {
		text := "apps:\n  - {name: good, script: a.js, depends_on: api}\n  - name: api\n    script: a.js\n    " + line
		if want == "" {
			r.refuses("a.yml", text, "a.yml:2: ", "good → api → good is a cycle")
			continue
		}
		r.refuses("a.yml", text, "a.yml:5: ", `app "api"`, want)
	}
	r.refuses("a.json", "{apps: [\n{name: 'api'}]}", "a.json:2: ", "script", "missing")
}

func TestUnreadableFiles(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	bomb := "a0: &a0 [x, x]\n"
	for i := range 60 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	r.refuses("bomb.yml", bomb, "bomb.yml", "aliases expand past the limit")
	r.refuses("self.yml", "apps: &a [*a]", "inside its own anchor")
	r.refuses("big.yml", strings.Repeat("#", app.MaxFileSize+1), "10 MB")
	r.refuses("deep.yml", strings.Repeat("[", 500)+strings.Repeat("]", 500), "nest")
	r.refuses("tab.yml", "apps:\n\t- script: a.js", "line 2", "tabs")
	r.refuses("open.yml", "name: a\nscript: \"a.js\ntime: true\n", "line 4", "from line 2")
	r.refuses("fenced.yml", "```yaml\nscript: a.js\n```", "Markdown fence")
	r.refuses("pasted.yml", "name:\u00a0a\nscript: a.js", "line 1 has a no-break space")
	r.refuses("two.yml", "script: a.js\n---\nscript: b.js", "second YAML document")
	r.refuses("empty.yml", "# nothing", "no apps")
	r.refuses("text.yml", "hello", "not a map")
	r.refuses("comma.json", "{\n\"script\": \"a.js\"\n\"name\": \"a\"}", `line 3: expected "," or "}"`)
	r.refuses("cut.json", `{"apps": [`, "the file ends")
}

func TestSharedVariablesAreBounded(t *testing.T) {
	t.Parallel()
	text := "{apps: [" + strings.Repeat("{script: 'a.js'},", 1001) + "], deploy: {live: {env: {" + strings.Repeat("A: 1,", 1000) + "}}}}"
	newRig(t, "--env", "live").refuses("a.json", text, "1001 apps", "1000 variables", "limit of 1,000,000")
}

func TestUnknownKeysWarn(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.load("a.yml", "instances: 2\napps:\n- script: a.js\n  merge_log: true\n  wacth: true\n  max_memory: 1G\n  colour: red\n  vizion: false\n  cmd: b.js\n")
	equal(t, r.warnings, []string{
		"a.yml:1: instances has no effect outside an app; move it into one",
		"a.yml:9: script is set twice in one app; the last one counts",
		`a.yml:4: unknown key "merge_log" in app "b" has no effect; did you mean "merge_logs"?`,
		`a.yml:5: unknown key "wacth" in app "b" has no effect; did you mean "watch"?`,
		`a.yml:6: unknown key "max_memory" in app "b" has no effect; did you mean "max_memory_restart"?`,
		`a.yml:7: unknown key "colour" in app "b" has no effect`,
	})
}

func TestYAMLMerges(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	specs := r.load("a.yml", "base: &base {script: a.js, time: true, instances: 2}\napps:\n- {instances: 3, <<: *base}\n")
	contains(t, string(specs[0].JSON()), `"instances":"3"`, `"time":true`)
	equal(t, r.warnings, []string(nil))
}

func TestEnvironments(t *testing.T) {
	t.Parallel()
	const text = `{
		apps: [
			{name: "a", script: "a.js", port: 1, append_env_to_name: true,
			 env: {NODE_ENV: "dev", PORT: 0, A: 1, B: 1, C: 1}, env_production: {C: [3]}},
			{name: "b", script: "a.js"},
		],
		deploy: {production: {env: {B: 2, C: 2}}},
	}`
	specs := newRig(t, "--env", "production", "--only", "a").load("a.json", text)
	equal(t, names(specs), "a-production")
	equal(t, specs[0].Env, map[string]string{"NODE_ENV": "dev", "PORT": "1", "A": "1", "B": "2", "C": "[3]"})
	equal(t, names(newRig(t, "--env", "dev", "--only", "b, a-dev").load("a.json", text)), "a-dev b")

	newRig(t, "--env", "prodution").refuses("a.json", text, `did you mean "production"?`)
	newRig(t, "--only", "a,typo").refuses("a.json", text, `--only "typo"`)
	newRig(t, "--only", "").refuses("a.json", text, "empty")

	r := newRig(t, "--env", "production")
	r.load("a.json", `{script: "a.js"}`)
	contains(t, fmt.Sprint(r.warnings), "no env_production")
}

func TestEditedEnvFileIsADifference(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	load := func(env string) *app.Spec {
		r.write(".env", env)
		return r.load("a.yml", "script: a.js\nenv_file: .env")[0]
	}
	first := load("A=1")
	equal(t, app.Diff(first, load("# same\r\nA='1'")), []string(nil))
	equal(t, app.Diff(first, load("A=2")), []string{"env_file: its variables changed"})
}

func TestRelativePaths(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, name := range []string{"both.js", "conf/both.js", "conf/beside.js", "conf/sub/a.js", "conf/package.json"} {
		r.write(name, "")
	}
	for keys, want := range map[string]string{
		"script: both.js":           ".",
		"script: beside.js":         "conf",
		"script: node beside.js":    "conf",
		"script: beside.js, cwd: .": "conf",
		"script: a.js, cwd: sub":    "conf/sub",
		"script: npm, args: start":  "conf",
		"script: sleep":             ".",
	} {
		equal(t, r.load("conf/a.yml", "{"+keys+"}")[0].Cwd, filepath.Join(r.Dir, want))
	}
}

func TestPathsKeepSymlinks(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.write("releases/1/a.js", "")
	r.write("releases/common/a.js", "")
	root := r.Dir
	r.Dir = filepath.Join(root, "current")
	r.check(os.Symlink("releases/1", r.Dir))
	equal(t, r.load("a.yml", "script: a.js")[0].Cwd, r.Dir)
	equal(t, r.load("a.yml", "{script: a.js, cwd: ../common}")[0].Cwd, filepath.Join(files.RealPath(root), "releases/common"))
}

func TestWhatIsConfig(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.write("my app.yml", "")
	for _, name := range []string{"-", "a.json", "a.yaml", "x/a.config.cjs", "a.config.ts", "ecosystem.config.prod.js", "app.json.prod", "my app.yml"} {
		equal(t, name+fmt.Sprint(r.IsConfig(name)), name+"true")
	}
	for _, name := range []string{"api", "ecosystem.js", "my.json.js", "my.json.ts", "a.json.py", "json-server db.json", "/a.json/", "a.json/run"} {
		equal(t, name+fmt.Sprint(r.IsConfig(name)), name+"false")
	}
	_, err := r.Find()
	contains(t, fmt.Sprint(err), "pmgo init")
	r.write("ecosystem.yaml", "script: a.js")
	specs, err := r.Load(t.Context(), "")
	r.check(err)
	equal(t, names(specs), "a")
}

func TestStartersLoad(t *testing.T) {
	t.Parallel()
	r := newRig(t, "--env", "production")
	r.write("package.json", "\uFEFF"+`{"name": "shop", "scripts": {"start": "node ."}}`)
	for _, name := range []string{"a.config.js", "a.config.mjs", "a.yaml"} {
		text, err := Starter(r.Dir, name)
		r.check(err)
		contains(t, string(r.load(name, text)[0].JSON()), `"name":"shop"`, `"script":"npm start"`, `"NODE_ENV":"production"`)
	}
	equal(t, r.warnings, []string(nil))
}

func TestDecodeTakesExactKeys(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	spec, err := r.Decode(map[string]any{"script": "a.js", "USER": "me", "args": []string{"x"}, "kill_timeout": 1600.0})
	r.check(err)
	equal(t, spec.User, "")
	contains(t, string(spec.JSON()), `"args":["x"]`, `"kill_timeout":1600`)
}

func TestAForgottenEnvIsAWarning(t *testing.T) {
	const file = `{script: a.js, env: {PORT: 1}, env_staging: {PORT: 2}, env_production: {PORT: 3, TOKEN: x}, env_same: {PORT: 1}}`
	for _, c := range []struct{ before, now, want string }{
		{"--env production", "", "a ran with env_production, and now gets plain env; to keep it, add --env production"},
		{"--env production", "--env production", ""},
		{"--env production", "--env staging", ""},
		{"", "", ""},
	} {
		running := newRig(t, strings.Fields(c.before)...).load("a.yml", file)[0]
		r := newRig(t, strings.Fields(c.now)...)
		r.Inherit(r.load("a.yml", file)[0], running, false)
		equal(t, strings.Join(r.warnings, "\n"), c.want)
	}
}
