package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pmgo/pmgo/internal/testenv"
)

// countingServer prints numbered lines for as long as it runs, and its count
// when it is asked to stop. SIGUSR2 makes it exit 9.
func countingServer(release string) string {
	return NodeServer(release) + `let n = 0;
setInterval(() => console.log(process.pid, n++, '.'.repeat(n % 200), 'end'), 2);
process.on('SIGUSR2', () => { console.log(process.pid, n, 'total'); process.exit(9); });
process.on('SIGTERM', () => { console.log(process.pid, n, 'total'); process.exit(0); });
`
}

// mustHaveEveryLine checks the log of countingServers that have all ended.
func mustHaveEveryLine(h *Host, file string, workers []int) (lines int) {
	h.T.Helper()
	next, whole := map[int]int{}, map[int]bool{}
	testenv.Eventually(h.T, "each worker's last line is written", func() bool { return strings.Count(h.Read(file), " total\n") >= len(workers) })
	for line := range strings.Lines(h.Read(file)) {
		var pid int
		_, _ = fmt.Sscan(line, &pid)
		switch n := next[pid]; line {
		case fmt.Sprintln(pid, n, strings.Repeat(".", (n+1)%200), "end"):
			next[pid]++
			lines++
		case fmt.Sprintln(pid, n, "total"):
			whole[pid], next[pid] = true, -1
		default:
			h.T.Fatalf("got the line %q, want number %d", line, n)
		}
	}
	for _, pid := range workers {
		if !whole[pid] {
			h.T.Errorf("the lines of %d end at %d", pid, next[pid])
		}
	}
	return lines
}

// killDaemon takes the pid from the file, and so also hits a daemon that is
// still taking over.
func killDaemon(h *Host) {
	h.T.Helper()
	var pid int
	testenv.Eventually(h.T, "pmgo.pid names a daemon", func() bool {
		_, _ = fmt.Sscan(h.Read(h.Home.PidFile()), &pid)
		return slices.Contains(running(h, "pmgo daemon"), pid) && Alive(pid)
	})
	h.Kill(pid, syscall.SIGKILL)
	h.AwaitGone(pid)
}

func TestKilledDaemonLosesNothing(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	h := NewHost(t)
	port := h.UsePort()
	h.Write("app.js", countingServer("one"))
	h.MustRun("start", "app.js", "-i", "2", "--output", "out.log", "--merge-logs")
	workers := h.Pids()
	loads := []*Traffic{StartLoad(t, Load{Port: port, KeepAlive: true}), StartLoad(t, Load{Port: port, Clients: testenv.Size(4, 32)})}

	random, kills := rand.New(rand.NewPCG(1, 1)), testenv.Size(15, 200)
	for range kills {
		time.Sleep(time.Duration(random.Int64N(int64(150 * time.Millisecond))))
		killDaemon(h)
	}
	for i, in := range h.AwaitStatus("app", 2, "online") {
		if in.Pid != workers[i] || in.Restarts() != 0 {
			t.Fatalf("worker %d is now %d, after %d restarts", workers[i], in.Pid, in.Restarts())
		}
	}

	h.Write("app.js", countingServer("two"))
	h.MustRun("reload", "app")
	requests := 0
	for _, load := range loads {
		load.AwaitBody("two")
		requests += load.MustLoseNothing().OK
	}

	workers = append(workers, h.Pids()...)
	killDaemon(h)
	workers = append(workers, crashInherited(h))
	h.MustRun("stop", "app")
	t.Logf("%d kills, %d requests, %d lines", kills, requests, mustHaveEveryLine(h, "out.log", workers))
}

// crashInherited ends the first of two countingServers, whose exit code only
// the keeper can learn, and returns the pid of its replacement.
func crashInherited(h *Host) int {
	h.T.Helper()
	crashed := h.Pids()[0]
	h.Kill(crashed, syscall.SIGUSR2)
	list := h.Await("app", 2, "restarted", func(in Instance) bool { return in.Status() == "online" && in.Pid != crashed })
	if code := list[0].Field("exit_code"); code != "9" {
		h.T.Errorf("the exit code is %q, want 9", code)
	}
	return list[0].Pid
}

// bindingServer gets its port through bind(2), and finishes its request on SIGTERM.
const bindingServer = `import os, signal, socket
stop = []
signal.signal(signal.SIGTERM, lambda *_: stop.append(1))
server = socket.socket()
server.settimeout(0.05)
server.bind(("127.0.0.1", int(os.environ["PORT"])))
server.listen()
while not stop:
    try:
        conn, _ = server.accept()
    except socket.timeout:
        continue
    with conn:
        conn.recv(4096)
        conn.sendall(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 3\r\n\r\none")
`

func TestKillDuringAChangeLeavesNoStray(t *testing.T) {
	t.Parallel()
	t.Run("node", func(t *testing.T) {
		t.Parallel()
		h := NewHost(t)
		killDuringChanges(h, testenv.Need(t, "node"), h.Write("app.js", NodeServer("one")))
	})
	t.Run("python", func(t *testing.T) {
		t.Parallel()
		h := NewHost(t)
		killDuringChanges(h, Python(t), h.Write("app.py", bindingServer))
	})
}

func killDuringChanges(h *Host, interpreter, script string) {
	t, port := h.T, h.UsePort()
	start := []string{"start", script, "--interpreter", interpreter, "-i", "3"}
	random := rand.New(rand.NewPCG(2, 2))
	// settled waits until the list and the machine agree, and returns the count.
	settled := func(allowed ...int) (count int) {
		t.Helper()
		var listed, found []int
		defer func() {
			if t.Failed() {
				t.Logf("listed %v, found %v\n%s", listed, found, h.Run("events"))
			}
		}()
		testenv.Eventually(t, fmt.Sprint("the list holds what runs, one of ", allowed), func() bool {
			listed = nil
			for _, in := range h.List() {
				if listed = append(listed, in.Pid); in.Status() != "online" {
					return false
				}
			}
			found = slices.DeleteFunc(h.Processes(), func(pid int) bool { return !strings.Contains(Proc(pid, "cmdline"), script) })
			slices.Sort(listed)
			slices.Sort(found)
			return slices.Equal(listed, found) && slices.Contains(allowed, len(listed))
		})
		return len(listed)
	}
	// interrupt favours the first moments, where most happens.
	interrupt := func(within time.Duration, args ...string) {
		t.Helper()
		command, share := h.Start(args...), random.Float64()
		time.Sleep(time.Duration(share * share * float64(within)))
		killDaemon(h)
		command.Wait()
		h.Info()
	}

	h.MustRun("ping")
	for range testenv.Size(1, 40) {
		interrupt(200*time.Millisecond, start...)
		if settled(0, 3) == 0 {
			h.MustRun(start...)
		}
		AwaitBody(t, port, "one")

		load := StartLoad(t, Load{Port: port, KeepAlive: true, Pause: 5 * time.Millisecond})
		interrupt(2*time.Second, "reload", "app")
		settled(3)
		load.MustLoseNothing()

		interrupt(50*time.Millisecond, "delete", "app")
		if settled(0, 3) == 3 {
			h.MustRun("delete", "app")
		}
		testenv.Eventually(t, "the port is free", func() bool { return PortIsFree(port) })
	}
}
