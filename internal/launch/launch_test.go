package launch

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/files"
	"github.com/pmgo/pmgo/internal/testenv"
)

const elf = "\x7fELF"

// sandbox is a folder with an app in app/ and all of PATH in bin/. Nothing in
// it is ever run.
type sandbox struct {
	*testing.T
	root string
}

func newSandbox(t *testing.T, written contents) sandbox {
	s := sandbox{t, files.RealPath(t.TempDir())}
	for _, name := range []string{"node", "python3", "bash", "java", "sleep"} {
		s.write("../bin/"+name, elf)
	}
	for _, name := range []string{"npm", "yarn", "pnpm", "npx"} {
		s.write("../bin/"+name, "#!/usr/bin/env node\n")
	}
	s.write("app.js", "")
	for name, text := range written {
		s.write(name, text)
	}
	return s
}

func (s sandbox) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// write makes a symlink of text that starts with "->".
func (s sandbox) write(name, text string) {
	s.Helper()
	path, mode := filepath.Join(s.root, "app", name), os.FileMode(0o644)
	s.check(os.MkdirAll(filepath.Dir(path), 0o755))
	if target, ok := strings.CutPrefix(text, "->"); ok {
		os.Remove(path)
		s.check(os.Symlink(target, path))
		return
	}
	if text == elf || strings.HasPrefix(text, "#") {
		mode = 0o755
	}
	s.check(os.WriteFile(path, []byte(text), mode))
}

func (s sandbox) spec(settings string) *app.Spec {
	s.Helper()
	spec := app.New()
	spec.Name, spec.Cwd, spec.ShellEnv = "app", s.root+"/app", []string{"PATH=" + s.root + "/bin", "HOME=" + s.root}
	s.check(json.Unmarshal([]byte("{"+strings.ReplaceAll(settings, "ROOT", s.root)+"}"), spec))
	return spec
}

func (s sandbox) resolve(settings string) *Program {
	s.Helper()
	spec := s.spec(settings)
	program, err := Resolve(spec)
	s.check(err)
	return program
}

func (s sandbox) command(p *Program) string {
	return strings.NewReplacer(s.root+"/bin/", "", s.root+"/app", ".").Replace(string(p.Kind) + ": " + strings.Join(p.Args, "|"))
}

func envMap(list []string) map[string]string {
	env := map[string]string{}
	for _, entry := range list {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return env
}

type contents = map[string]string

func scripts(body string) contents { return contents{"package.json": `{"scripts": {` + body + `}}`} }

func TestCommand(t *testing.T) {
	t.Parallel()
	const npmStart = `"script": "npm", "args": ["start"]`
	for _, c := range []struct {
		settings string
		files    contents
		want     string
	}{
		{`"script": "app.js", "args": ["a b"], "node_args": ["--x"]`, nil, "node: node|--x|./app.js|a b"},
		{`"script": "my app.mjs"`, contents{"my app.mjs": ""}, "node: node|./my app.mjs"},
		{`"script": "app.js", "share": "bind"`, nil, "wrapper: node|./app.js"},
		{`"script": "app.js", "node_args": ["--watch"]`, nil, "wrapper: node|--watch|./app.js"},
		{`"script": "."`, contents{"index.js": ""}, "node: node|."},
		{`"script": "a.py"`, contents{"a.py": "#!/bin/false"}, "other: python3|./a.py"},
		{`"script": "a.py", "exec_interpreter": "venv/bin/python"`, contents{"a.py": "", "venv/bin/python": "->../../../bin/python3"}, "other: ./venv/bin/python|./a.py"},
		{`"script": "a.sh"`, contents{"a.sh": ""}, "wrapper: bash|./a.sh"},
		{`"script": "a.jar", "node_args": ["-Xmx1g"]`, contents{"a.jar": "PK"}, "other: java|-Xmx1g|-jar|./a.jar"},
		{`"script": "a.ts"`, contents{"a.ts": ""}, "node: node|./a.ts"},
		{`"script": "a.ts"`, contents{"a.ts": "", "../bin/bun": elf}, "other: bun|./a.ts"},
		{`"script": "a.ts", "exec_interpreter": "tsx"`, contents{"a.ts": "", "node_modules/.bin/tsx": "#!/usr/bin/env node"}, "wrapper: ./node_modules/.bin/tsx|./a.ts"},
		{`"script": "www"`, contents{"www": "#!/usr/bin/env node\r\n"}, "node: node|./www"},
		{`"script": "www"`, contents{"www": "\uFEFF#! /usr/bin/env -S node --x\n"}, "node: node|--x|./www"},
		{`"script": "job"`, contents{"job": "#!/bin/sh -eu\n"}, "wrapper: " + calledAs("/bin/sh") + "|-eu|./job"},
		{`"script": "tool"`, contents{"../bin/tool": "# no first line\n"}, "wrapper: " + calledAs("/bin/sh") + "|tool"},
		{`"script": "server.v2"`, contents{"server.v2": elf}, "other: ./server.v2"},
		{`"script": "sleep", "args": ["9"], "exec_interpreter": "none"`, contents{"sleep/x": ""}, "other: sleep|9"},
		{`"script": "app.js", "exec_interpreter": "node@20", "env": {"NVM_DIR": "ROOT/app"}`,
			contents{"versions/node/v20.9.0/bin/node": elf, "versions/node/v20.11.1/bin/node": elf, "versions/node/v200.0.0/bin/node": elf},
			"node: ./versions/node/v20.11.1/bin/node|./app.js"},

		{`"script": "node", "args": ["-r", "x", "app.js", "--watch"]`, nil, "node: node|-r|x|./app.js|--watch"},
		{`"script": "A=1 exec node app.js 'a b' --c=\"d e\"", "args": ["f"]`, nil, "node: node|./app.js|a b|--c=d e|f"},
		{`"script": "app.js --port 1"`, nil, "node: node|./app.js|--port|1"},
		{`"script": "node --disable-warning DEP0040 --watch app.js"`, nil, "wrapper: node|--disable-warning|DEP0040|--watch|./app.js"},
		{`"script": "node --allow-fs-read . --max_http_header_size 9 app.js"`, nil, "node: node|--allow-fs-read|.|--max_http_header_size|9|./app.js"},
		{`"script": "node --run start"`, nil, "wrapper: node|--run|start"},
		{`"script": "node app.js > out"`, nil, "wrapper: bash|-c|node app.js > out"},
		{`"script": "cd x && node app.js", "args": ["$a"]`, nil, `wrapper: bash|-c|cd x && node app.js "$@"|bash|$a`},
		{`"script": "exit 7"`, nil, "wrapper: bash|-c|exit 7"},
		{`"script": "npx next start"`, nil, "wrapper: node|npx|next|start"},
		{`"script": "node_modules/t/cli.js"`, contents{"node_modules/t/cli.js": ""}, "wrapper: node|./node_modules/t/cli.js"},

		{npmStart, scripts(`"start": "node app.js"`), "node: node|./app.js"},
		{npmStart, contents{"package.json": "\uFEFF{}", "server.js": ""}, "node: node|./server.js"},
		{`"script": "npm run -s a -- --b"`, scripts(`"a": "yarn start:prod", "start:prod": "X=1 node app.js"`), "wrapper: node|yarn|start:prod|--b"},
		{`"script": "npm run -s a -- --b"`, scripts(`"a": "node app.js"`), "node: node|./app.js|--b"},
		{`"script": "pnpm run a"`, scripts(`"a": "yarn start:prod", "start:prod": "X=1 node app.js"`), "node: node|./app.js"},
		{`"script": "yarn", "args": ["start"], "exec_interpreter": "bash"`, scripts(`"start": "node app.js"`), "node: node|./app.js"},
		{npmStart, contents{"package.json": `{"scripts": {"start": "next start"}}`, "node_modules/.bin/next": "#!/usr/bin/env node"}, "wrapper: node|./node_modules/.bin/next|start"},
		{npmStart, scripts(`"start": "node app.js", "prestart": "tsc"`), "wrapper: node|npm|start"},
		{npmStart, scripts(`"start": "tsc && node app.js"`), "wrapper: node|npm|start"},
		{npmStart, scripts(`"start": "npm start"`), "wrapper: node|npm|start"},
		{npmStart, contents{"package.json": `{"scripts": {"start": "node app.js"}}`, ".npmrc": "node-options=--x"}, "wrapper: node|npm|start"},
		{`"script": "yarn start"`, contents{"package.json": `{"scripts": {"start": "node app.js"}}`, ".pnp.cjs": ""}, "wrapper: node|yarn|start"},
		{`"script": "npm start --prefix x"`, nil, "wrapper: node|npm|start|--prefix|x"},
	} {
		s := newSandbox(t, c.files)
		if program := s.resolve(c.settings); s.command(program) != c.want || !program.Exists() {
			t.Errorf("%s with %q\n got %s\nwant %s", c.settings, c.files, s.command(program), c.want)
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, contents{
		"a.rb": "", "notes": "text", "dir/x": "", "copied": elf + "2", "job": "#!/no/shell", "package.json": "{}",
	})
	if err := os.Symlink("releases/9", s.root+"/current"); err != nil {
		t.Fatal(err)
	}
	for settings, want := range map[string]string{
		`"script": "app.js", "cwd": "ROOT/current"`:           `links to "releases/9", which does not exist`,
		`"script": "nope.js"`:                                 `script not found: "nope.js"`,
		`"script": "node nope.js"`:                            `script not found: "` + s.root + `/app/nope.js"`,
		`"script": "nope --flag"`:                             `script not found: "nope"`,
		`"script": "dir"`:                                     "is not a file",
		`"script": "/dev/null"`:                               "is not a file",
		`"script": "notes"`:                                   "no #! line",
		`"script": "copied"`:                                  "chmod +x",
		`"script": "a.rb"`:                                    `interpreter not found: "ruby"`,
		`"script": "job"`:                                     `interpreter not found: "/no/shell"`,
		`"script": "npm run web"`:                             `has no script "web"`,
		`"script": "app.js", "exec_interpreter": "node@4"`:    "nvm install 4",
		`"script": "app.js", "cwd": "/no/where"`:              `cwd "/no/where" does not exist`,
		`"script": "app.js", "cwd": "/dev/null"`:              "not a folder",
		`"script": "app.js", "user": "no-such-user"`:          `user "no-such-user" does not exist`,
		`"script": "app.js", "user": "4294967295"`:            "does not exist",
		`"script": "app.js", "gid": "no-such-group"`:          `group "no-such-group" does not exist`,
		`"script": "app.js", "env_file": ["ROOT/absent.env"]`: "absent.env",
		`"script": "app.js", "increment_var": "PATH"`:         "not a whole number",
	} {
		if _, err := Resolve(s.spec(settings)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", settings, err, want)
		}
	}
}

func TestMode(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, scripts(`"start": "a && b"`))
	for settings, cluster := range map[string]bool{
		`"script": "app.js"`:                                      false,
		`"script": "app.js", "instances": 1`:                      true,
		`"script": "npm start", "instances": 1`:                   true,
		`"script": "app.js", "instances": 2, "exec_mode": "fork"`: false,
		`"script": "sleep", "instances": 1`:                       false,
		`"script": "sleep", "instances": 2`:                       true,
		`"script": "sleep", "instances": "max"`:                   true,
		`"script": "sleep", "exec_mode": "cluster"`:               true,
	} {
		if program := s.resolve(settings); program.Cluster != cluster {
			t.Errorf("%s: cluster is %v", settings, program.Cluster)
		}
	}
}

func TestProgramKeepsItsRelease(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, contents{"1/a.js": "", "1/package.json": `{"version": "1.0.0"}`, "2/a.js": "", "current": "->1"})
	for _, settings := range []string{`"script": "a.js", "cwd": "ROOT/app/current"`, `"script": "current/a.js"`, `"script": "node current/a.js"`} {
		s.write("current", "->1")
		before := s.resolve(settings)
		s.write("current", "->2")
		after := s.resolve(settings)
		if s.command(before) != "node: node|./1/a.js" || s.command(after) != "node: node|./2/a.js" || before.Version != "1.0.0" {
			t.Errorf("%s: %+v, then %+v", settings, before, after)
		}
		s.check(os.Rename(s.root+"/app/1", s.root+"/app/gone"))
		if before.Exists() {
			t.Errorf("%s: a removed release still exists", settings)
		}
		s.check(os.Rename(s.root+"/app/gone", s.root+"/app/1"))
	}
}

func TestEnv(t *testing.T) {
	t.Parallel()
	s := newSandbox(t, contents{".env": "B=file\nC=file\nPORT=4000\n", "a.py": ""})
	spec := s.spec(`"script": "a.py", "env_file": ["ROOT/app/.env"], "env": {"C": "env", "status": "mine", "pm_id": "x"},
		"increment_var": "PORT", "instance_var": "INDEX", "restart_delay": 250`)
	spec.ShellEnv = append(spec.ShellEnv, "A=shell", "B=shell", "C=shell", "name=shell", "PWD=/", "LISTEN_ADDR=:1",
		"LISTEN_FDS=1", "NOTIFY_SOCKET=/x", "NODE_UNIQUE_ID=1", "NODE_CHANNEL_FD=3", "NODE_APP_INSTANCE=9", "PMGO_AGENT_SOCKET=/x")
	resolved, err := Resolve(spec)
	s.check(err)
	stored, _ := json.Marshal(resolved)
	var program Program
	s.check(json.Unmarshal(stored, &program))

	env := envMap(program.Env(spec, Instance{ID: 7, Index: 2, Home: "/h"}))
	for name, want := range map[string]string{
		"A": "shell", "B": "file", "C": "env", "name": "app", "status": "mine", "PWD": s.root + "/app", "LISTEN_ADDR": ":1",
		"pm_id": "7", "INDEX": "2", "PORT": "4002", "PMGO_HOME": "/h", "exec_mode": "fork_mode", "restart_delay": "250", "PYTHONUNBUFFERED": "1",
		"pm_uptime": "0",
	} {
		if env[name] != want {
			t.Errorf("%s=%q, want %q", name, env[name], want)
		}
	}
	for _, name := range []string{"LISTEN_FDS", "NOTIFY_SOCKET", "NODE_UNIQUE_ID", "NODE_CHANNEL_FD", "NODE_APP_INSTANCE", "PMGO_AGENT_SOCKET", "cron_restart"} {
		if _, set := env[name]; set {
			t.Errorf("%s is set", name)
		}
	}
}

func TestDirectRunSeesWhatNpmGives(t *testing.T) {
	t.Parallel()
	npm := testenv.Need(t, "npm")
	s := newSandbox(t, contents{"sub/x": "", "package.json": `{"name": "@a/b", "version": "1.2.3", "engines": {"node": ">=18"},
		"config": {"port": 8080, "deep": {"on": true, "off": false, "none": null, "list": [1.5, "b"]}},
		"scripts": {"start": "A='b c' env"}}`})
	spec := s.spec(`"script": "npm start", "cwd": "ROOT/app/sub"`)
	spec.ShellEnv = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.root, "npm_config_update_notifier=false"}
	program, err := Resolve(spec)
	s.check(err)
	got := envMap(program.Env(spec, Instance{}))

	cmd := exec.Command(npm, "start", "--silent")
	cmd.Dir, cmd.Env = spec.Cwd, spec.ShellEnv
	output, err := cmd.Output()
	s.check(err)
	want := envMap(strings.Split(strings.TrimSpace(string(output)), "\n"))
	want["PATH"] = strings.Join(slices.DeleteFunc(strings.Split(want["PATH"], ":"), func(dir string) bool { return strings.HasSuffix(dir, "node-gyp-bin") }), ":")
	for name, value := range want {
		// npm's own settings, and what it sets for its own children.
		own := strings.HasPrefix(name, "npm_config_") || slices.Contains([]string{"COLOR", "EDITOR", "SHLVL", "_"}, name)
		if found, set := got[name]; !own && (!set || found != value) {
			t.Errorf("%s=%q, but npm gives %q", name, found, value)
		}
	}
	if filepath.Base(program.Path) != "env" || program.Dir != want["PWD"] || !strings.HasPrefix(want["npm_config_user_agent"], got["npm_config_user_agent"]+" ") {
		t.Errorf("got %+v", program)
	}
}

func TestPlainLinesSplitAsInAShell(t *testing.T) {
	t.Parallel()
	word := rapid.SampledFrom([]string{"a", "é", "=", "-", " ", "\t", "'", `"`, "''", "b c", "%", ",", "^", "$", "*"})
	var script, want strings.Builder
	lines := rapid.SliceOfN(word, 1, 8)
	for seed := range 1000 {
		line := "show " + strings.Join(lines.Example(seed), "")
		if plain, ok := parsePlain(line); ok {
			fmt.Fprintln(&script, line)
			fmt.Fprintln(&want, len(plain.words)-1, strings.Join(plain.words[1:], "|"))
		}
	}
	got, err := exec.Command("sh", "-c", `IFS='|'; show() { echo "$# $*"; }`+"\n"+script.String()).Output()
	if err != nil || string(got) != want.String() || len(got) < 1000 {
		t.Errorf("%v: sh split\n%s\ninto\n%s\nnot\n%s", err, &script, got, &want)
	}
}

func TestUser(t *testing.T) {
	t.Parallel()
	testenv.NeedRoot(t)
	s := newSandbox(t, nil)
	for settings, want := range map[string]*syscall.Credential{
		`"user": "root"`:              nil,
		`"user": "54321"`:             {Uid: 54321, Gid: 54321, Groups: []uint32{54321}},
		`"user": "daemon", "gid":"7"`: {Uid: 1, Gid: 7, Groups: []uint32{7, 1}},
	} {
		if program := s.resolve(`"script": "app.js", ` + settings); !reflect.DeepEqual(program.Credential, want) {
			t.Errorf("%s: got %+v, want %+v", settings, program.Credential, want)
		}
	}
}

func TestQuota(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		cgroup string
		files  contents
		want   int
	}{
		{"0::/a/b\n", contents{"a/b/cpu.max": "max 100000\n"}, 8},
		{"0::/a/b\n", contents{"a/b/cpu.max": "400000 100000\n", "a/cpu.max": "150000 100000\n"}, 2},
		{"0::/\n", contents{"cpu.max": "100000 100000\n"}, 1},
		{"0::/\n", contents{"cpu.max": "5000 100000\n"}, 1},
		{"0::/\n", contents{"cpu.max": "6400000 100000\n"}, 8},
		{"4:cpu,cpuacct:/docker/x\n0::/\n", contents{"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3},
		{"4:cpu:/\n", contents{"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 8},
		{"", nil, 8},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(c.cgroup)}}
		for name, text := range c.files {
			root["sys/fs/cgroup/"+name] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := withinQuota(root, 8); got != c.want {
			t.Errorf("%q with %q: %d cores, want %d", c.cgroup, c.files, got, c.want)
		}
	}
}

func TestPidFile(t *testing.T) {
	t.Parallel()
	for given, want := range map[string]string{"": "/pids/my-app-3.pid", "/run/a-1.pid": "/run/a-1-3.pid", "/run/a": "/run/a"} {
		if got := PidFile(&app.Spec{Name: "my_app", PidFile: given}, "/pids", 3); got != want {
			t.Errorf("%q: got %s, want %s", given, got, want)
		}
	}
}

func benchSpec(b *testing.B) *app.Spec {
	spec := app.New()
	spec.Script, spec.Cwd, spec.ShellEnv = "sleep 1000", b.TempDir(), os.Environ()
	return spec
}

func BenchmarkResolve(b *testing.B) {
	for spec := benchSpec(b); b.Loop(); {
		if _, err := Resolve(spec); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkEnv(b *testing.B) {
	spec := benchSpec(b)
	program, _ := Resolve(spec)
	for b.Loop() {
		program.Env(spec, Instance{})
	}
}

func TestAPipeForAPackageFileIsNotWaitedFor(t *testing.T) {
	s := newSandbox(t, nil)
	s.check(syscall.Mkfifo(s.root+"/app/package.json", 0o644))
	program, err := Resolve(s.spec(`"script": "app.js"`))
	s.check(err)
	if program.Version != "N/A" {
		t.Errorf("got version %q", program.Version)
	}
}
