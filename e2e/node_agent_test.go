package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/pmgo/pmgo/internal/testenv"
)

// blocksOnSignal holds the loop, at no cost in CPU, while a file exists.
const blocksOnSignal = `
process.on('SIGUSR2', function stuckHere() {
  require('fs').writeFileSync('blocked', 'yes');
  while (require('fs').existsSync('blocked')) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
});`

func block(h *Host, pid int) (release func()) {
	h.Kill(pid, syscall.SIGUSR2)
	h.AwaitText("blocked", "yes")
	return func() { h.Check(os.Remove(h.Path("blocked"))) }
}

func awaitLog(h *Host, name, text string) string {
	h.T.Helper()
	return h.AwaitText(filepath.Join(h.Home.Logs(), name), text)
}

func TestNodeBlockedLoopShowsAndIsTraced(t *testing.T) {
	t.Parallel()
	source := NodeServer("one") + blocksOnSignal
	h, _ := nodeHost(t, source)
	h.Write("apps.yaml", "apps: [{script: app.js, trace_blocked: true}]")
	h.MustRun("start", "apps.yaml")
	idle := h.Await("app", 1, "read near zero", func(in Instance) bool {
		return in.Loop != nil && in.Loop.P50 < 1 && in.Loop.Blocked == 0
	})[0]

	release := block(h, idle.Pid)
	seen := h.Await("app", 1, "show as blocked", func(in Instance) bool { return in.Loop.Blocked > 1000 })[0].Loop.Blocked
	line := strings.Count(source[:strings.Index(source, "while (")], "\n") + 1
	if trace := awaitLog(h, "app-error.log", "stuckHere"); !strings.Contains(trace, fmt.Sprintf("app.js:%d:", line)) {
		t.Errorf("want line %d in the trace:\n%s", line, trace)
	}
	release()
	after := h.Await("app", 1, "turn again", func(in Instance) bool { return in.Loop.Blocked == 0 && in.Loop.Max > 500 })[0]
	if after.Loop.Max < seen-500 || after.Loop.Utilization == 0 {
		t.Errorf("after a block of over %v ms the loop reads %+v", seen, *after.Loop)
	}
	mustStopByItself(h)
}

func TestNodeAppSeesNoAgent(t *testing.T) {
	t.Parallel()
	h, _ := nodeHost(t, `
const { Worker, isMainThread } = require('worker_threads');
const agent = require('net').Server.prototype.listen.name === 'listen'; // Node's own has no name
if (!isMainThread) console.log('thread', agent);
else if (process.argv[2] === 'child') console.log('child', agent, require('cluster').isWorker);
else {
  const loaded = process.moduleLoadList.filter((name) => /^NativeModule (https?|http2|tls|inspector|crypto)$/.test(name));
  console.log('main', agent, require.main === module, JSON.stringify([process.argv.slice(2), process.execArgv, loaded]));
  new Worker(__filename).on('exit', () => require('child_process').fork(__filename, ['child']).on('exit', () => {
    for (let i = 0; i < 50000; i++) console.log('line', i);
    process.exit(0);
  }));
}`)
	// Nothing of pmgo's own command line reaches the app, and no line is lost at exit.
	out := h.MustRun("runtime", "app.js", "-i", "1", "--no-autorestart", "--node-args=--no-warnings", "--", "own").Stdout
	for _, want := range []string{`main true true [["own"],["--no-warnings"],[]]`, "thread false", "child false false", "line 49999"} {
		if !strings.Contains(out, want+"\n") {
			t.Errorf("want %q in:\n%.500s", want, out)
		}
	}
	if lines := strings.Count(out, "line "); lines != 50000 {
		t.Errorf("%d of 50000 lines arrived", lines)
	}
}

// An unhandled rejection ends the app, as under plain Node.
func TestNodeCrashesAsUsualWithSourceMaps(t *testing.T) {
	t.Parallel()
	h, _ := nodeHost(t, "setInterval(() => {}, 1000); Promise.reject(new Error('nobody caught this'));\n//# sourceMappingURL=app.js.map\n")
	h.Write("app.js.map", `{"version": 3, "sources": ["app.ts"], "names": [], "mappings": "AAyCA"}`)
	if result := h.MustFail("nobody caught this", "start", "app.js", "-i", "1"); !strings.Contains(result.Stderr, "app.ts:42") {
		t.Errorf("want the source's own line in %s", result)
	}
}

func TestNodeUnderItsPermissionModel(t *testing.T) {
	t.Parallel()
	h, _ := nodeHost(t, NodeServer("one"))
	h.Write("rights.env", `NODE_OPTIONS="--permission --allow-net"`)
	for _, command := range []string{"node --env-file rights.env app.js", "true && node --permission --allow-net app.js"} {
		h.MustRun("start", command, "--name", "app", "-i", "1")
		h.Await("app", 1, "report its loop", reportsLoop)
		h.MustRun("delete", "app")
	}

	// With no right to the network the agent cannot report, and does no harm.
	h.Write("job.js", "setTimeout(() => console.log('done'), 100)")
	h.MustRun("start", "job.js", "--node-args=--permission", "--no-autorestart")
	awaitLog(h, "job-out.log", "done")
}

func TestNodeJobsEnd(t *testing.T) {
	t.Parallel()
	h, _ := nodeHost(t, `const server = require('net').createServer().listen(process.env.PORT, () => server.close(() => console.log('done')));`)
	for _, flags := range [][]string{{"--name", "fork"}, {"--name", "cluster", "-i", "1"}} {
		h.MustRun(append([]string{"start", "app.js", "--no-autorestart", "--merge-logs"}, flags...)...)
		if job := h.AwaitStatus(flags[1], 1, "stopped")[0]; job.Field("exit_code") != "0" {
			t.Errorf("the %s job ended with %q", flags[1], job.Field("exit_code"))
		}
		awaitLog(h, flags[1]+"-out.log", "done")
	}
}

// wrapperJS starts app.js as npm does, keeping the IPC channel for itself.
const wrapperJS = "#!/bin/sh\nunset NODE_CHANNEL_FD\nnode app.js &\nwait\n"

func TestNodeWaitReady(t *testing.T) {
	t.Parallel()
	for _, command := range [][]string{{"app.js"}, {"app.js", "-i", "1"}, {"./wrapper"}} {
		t.Run(strings.Join(command, " "), func(t *testing.T) {
			t.Parallel()
			h, port := nodeHost(t, `process.on('SIGUSR2', () => process.send('ready'));`+NodeServer("one"))
			h.Write("wrapper", wrapperJS)
			start := h.Start(append([]string{"start", "--name", "app", "--wait-ready"}, command...)...)
			var pid int
			_, err := fmt.Sscanf(AwaitBody(t, port, "one"), "one %d", &pid)
			h.Check(err)
			if status := h.App("app").Status(); status != "launching" {
				t.Errorf("the app is %s before it said so", status)
			}
			h.Kill(pid, syscall.SIGUSR2)
			if result := start.MustExit(0); strings.Contains(result.Stderr, "never") {
				t.Errorf("the message did not arrive: %s", result)
			}
		})
	}
}

// Next.js goes on loading for seconds after it listens.
func TestNodeIsReadyOnceItsLoopTurns(t *testing.T) {
	t.Parallel()
	for _, script := range []string{"app.js", "./wrapper"} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			h, _ := nodeHost(t, `require('http').createServer().listen(process.env.PORT, () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 700));`)
			h.Write("wrapper", wrapperJS)
			h.MustRun("start", script, "-i", "2")
			mustShowLoops(h)
		})
	}
}

// No handler here calls process.exit: the cluster channel must let the app go.
func TestNodeIsAskedToStopItsOwnWay(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, events, want, flag string }{
		{"only SIGINT", "'SIGINT'", "SIGINT", "--merge-logs"},
		{"both signals", "'SIGINT', 'SIGTERM'", "SIGTERM", "--merge-logs"},
		{"SIGINT and a library", "'SIGINT', 'SIGINT', 'SIGTERM'", "SIGINT", "--merge-logs"},
		{"message", "'SIGINT', 'SIGTERM', 'message'", "shutdown", "--shutdown-with-message"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			h, _ := nodeHost(t, `const work = setInterval(() => {}, 1000);
for (const event of [`+c.events+`]) process.on(event, (heard) => (console.log('heard', heard), clearInterval(work)));`)
			h.MustRun("start", "app.js", "-i", "1", "--merge-logs", c.flag)
			h.Await("app", 1, "report", func(in Instance) bool { return in.Loop != nil })
			mustStopByItself(h)
			if log := awaitLog(h, "app-out.log", "heard"); strings.ReplaceAll(log, "heard "+c.want+"\n", "") != "" {
				t.Errorf("want only %s, got %q", c.want, log)
			}
		})
	}
}

func TestNodeCustomMetricsAndActions(t *testing.T) {
	t.Parallel()
	for _, library := range []string{"@pm2/io", "tx2"} {
		for _, script := range []string{"app.js", "./wrapper"} {
			t.Run(library+" in "+script, func(t *testing.T) {
				t.Parallel()
				h, _ := nodeHost(t, `const io = require('`+library+`');
io.metric({ name: 'Queue', unit: 'jobs', value: () => 42 });
io.action('plain', (reply) => reply({ done: true }));
io.action('echo', (param, reply) => reply({ param }));
io.action('mute', (reply) => {});
`+NodeServer("one"))
				h.NeedPackages(library)
				h.Write("wrapper", wrapperJS)
				h.MustRun("start", script, "--name", "app")
				reported := func(in Instance) bool {
					all, _ := json.Marshal([]any{in.PM2Env["axm_monitor"], in.PM2Env["axm_actions"]})
					return strings.Contains(string(all), `"value":42`) && strings.Contains(string(all), "mute")
				}
				h.Await("app", 1, "report", reported)
				h.Kill(h.DaemonPid(), syscall.SIGKILL)
				h.Info()
				h.Await("app", 1, "report to the next daemon", reported)

				for want, args := range map[string][]string{`{"done":true}`: {"plain"}, `{"param":"two words"}`: {"echo", "two", "words"}} {
					if got := h.MustRun(append([]string{"trigger", "app"}, args...)...).Stdout; got != "[app:0:default]="+want+"\n" {
						t.Errorf("trigger %v printed %q", args, got)
					}
				}
				// The shorter time is up before the daemon is reached.
				for _, timeout := range []string{"100ms", "1ns"} {
					h.MustFail("allow more with --timeout", "trigger", "app", "mute", "--timeout", timeout)
				}
				h.MustFail("missing", "trigger", "app", "missing")
			})
		}
	}
}

func TestNodeAgentProtocolExample(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(Repo("docs", "agent-protocol.md"))
	h := NewHost(t)
	h.Check(err)
	_, example, _ := strings.Cut(string(page), "```python\n")
	example, _, _ = strings.Cut(example, "```")
	h.Write("client.py", example)
	h.MustRun("start", "client.py", "--interpreter", Python(t), "--wait-ready")
	testenv.Eventually(t, "the client's action answers", func() bool {
		return h.Run("trigger", "client", "greet", "you").Stdout == `[client:0:default]="hello you"`+"\n"
	})
}
