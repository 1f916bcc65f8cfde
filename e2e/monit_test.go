package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/pmgo/pmgo/internal/testenv"
)

// screen is a command in a real terminal: a tmux server of the test's own.
type screen struct{ h *Host }

func openScreen(h *Host, command string) screen {
	h.T.Helper()
	testenv.Need(h.T, "tmux")
	s := screen{h}
	// A lone argument would go to the user's login shell, which may be nologin or fish.
	s.tmux("-f", "/dev/null", "new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", command+"; echo ended with $?; read _")
	h.T.Cleanup(func() { s.tmux("kill-server") })
	return s
}

func (s screen) tmux(args ...string) string {
	s.h.T.Helper()
	return s.h.Spawn(s.h.Command("tmux", append([]string{"-u", "-S", s.h.Path("tmux.sock")}, args...)...)).MustExit(0).Stdout
}

func (s screen) press(keys ...string) { s.tmux(append([]string{"send-keys", "--"}, keys...)...) }

// await waits until the screen matches every pattern, and returns it.
func (s screen) await(patterns ...string) (text string) {
	s.h.T.Helper()
	found := false
	defer func() {
		if !found {
			s.h.T.Logf("the screen shows:\n%s", text)
		}
	}()
	testenv.Eventually(s.h.T, fmt.Sprintf("the screen shows %q", patterns), func() bool {
		text = s.tmux("capture-pane", "-p")
		for _, pattern := range patterns {
			if !regexp.MustCompile(pattern).MatchString(text) {
				return false
			}
		}
		return true
	})
	found = true
	return text
}

func TestMonitShowsABlockedWorker(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	for name, file := range map[string]string{"node": "app.js:3:", "go": "go-server/main.go:"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := NewHost(t)
			port := h.UsePort()
			script := h.Write("app.js", `require('http').createServer((req, res) => {
  const end = Date.now() + 3000, cell = new Int32Array(new SharedArrayBuffer(4));
  while (Date.now() < end) Atomics.wait(cell, 0, 0, 10);
  res.end();
}).listen(process.env.PORT, '127.0.0.1');`)
			if name == "go" {
				script = Build(t, "./examples/go-server")
			}
			h.Write("app.yml", fmt.Sprintf("{name: app, script: %q, instances: 2, trace_blocked: true, error_file: err}", script))
			h.MustRun("start", "app.yml")
			s := openScreen(h, "pmgo monit")
			s.await(`├ 0 .*online.*ms`, `└ 1 .*online.*ms`)

			answered := make(chan error, 1)
			go func() {
				_, err := Get(port, "/cpu-bound?ms=3000")
				answered <- err
			}()
			s.await(`1 blocked +1 online`, `[├└] \d .*blocked .*blocked (<1|1|2)s`)
			h.Check(<-answered)
			s.await(`2 online`, `[├└] \d .*online.*max (2\.9|[3-9]\.\d)s`)
			// A trace can be longer than the screen.
			s.press("l", "/", file, "Enter")
			s.await(`Logs of app`, `\d│ .*`+regexp.QuoteMeta(file)+`\d+`)
		})
	}
}

func TestMonitKeysResizeAndDaemonRestart(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	s := openScreen(h, "pmgo monit")
	s.await("No daemon is running")
	h.Write("talk.sh", `printf 'hello \033]2;hijacked\007\033[2Jthere\nother\n'; exec sleep 600`)
	h.MustRun("start", "talk.sh")
	s.await(`› talk .*online`, "hello there", `online +talk:0`)
	wantText(t, s.tmux("display-message", "-p", "#{pane_title}"), "!hijacked")

	s.press("+")
	s.await(`talk ×2 .*online`, "✓ scale")
	s.press("j", "j", "s")
	s.await(`stop talk:1\? \(y/n\)`)
	s.press("y")
	s.await(`└ 1 .*stopped`, `1/2 up`)

	s.tmux("resize-window", "-x", "180", "-y", "50")
	s.await(`╮╭─ talk:1`)
	h.Kill(h.DaemonPid(), syscall.SIGKILL)
	s.press("g")
	h.MustRun("restart", "talk", "--no-wait")
	s.await(`2 online`)
	s.press("/", "HELLO", "Enter")
	if text := s.await(`/HELLO`, `(?s)(hello there.*){4}`); strings.Contains(text, "other") {
		t.Errorf("the search let another line through:\n%s", text)
	}
	h.MustRun("kill")
	s.await("no daemon", "as last seen")
	s.press("q")
	s.await("ended with 0")
}

func TestProgressAndListOnATerminal(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	h.Write("app.yml", "{name: "+strings.Repeat("long", 15)+", script: sleep 600, health_check: {command: test -e go}}")
	s := openScreen(h, "pmgo start app.yml")
	s.await(`[⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏] `)
	h.Write("go", "")
	wantText(t, s.await("ended with 0", `\n 0  longlong.*… +online .* -\n`), "✓")
	wantText(t, s.tmux("capture-pane", "-p", "-e"), "\x1b[32monline")
}
