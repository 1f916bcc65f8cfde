package e2e

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/internal/testenv"
	pb "github.com/pmgo/pmgo/proto"
)

// goHost has examples/go-server as ./go-server.
func goHost(t *testing.T) (h *Host, port int) {
	t.Helper()
	h = NewHost(t)
	h.Symlink(Build(t, "./examples/go-server"), "go-server")
	return h, h.UsePort()
}

func reportsLoop(in Instance) bool { return in.Loop != nil }

// getInBackground sends the outcome when the request ends.
func getInBackground(port int, path string) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := Get(port, path)
		done <- err
	}()
	return done
}

func TestGoServerOutsidePmgo(t *testing.T) {
	t.Parallel()
	h, port := goHost(t)
	server := h.Spawn(h.Command("./go-server"))
	AwaitBody(t, port, strconv.Itoa(server.Pid()))
	for _, ms := range []string{"-1", "soon", "60001"} {
		if body, err := Get(port, "/cpu-bound?ms="+ms); err == nil || !strings.Contains(body, "from 0 to 60000") {
			t.Errorf("ms=%s: got %q, %v", ms, body, err)
		}
	}
	if second := h.Spawn(h.Command("./go-server")).MustExit(1); !strings.Contains(second.Stderr, "address already in use") {
		t.Errorf("a second server on the port: %s", second)
	}
	server.Signal(syscall.SIGTERM)
	server.MustExit(0)
}

func TestGoServerSharesItsPort(t *testing.T) {
	t.Parallel()
	h, port := goHost(t)
	h.MustRun("start", "./go-server", "-i", "max")
	count := max(len(h.List()), 2)
	h.MustRun("scale", "go-server", strconv.Itoa(count))
	traffic := StartLoad(t, Load{Port: port, Clients: 8})
	for _, in := range h.Await("go-server", count, "report their loop", reportsLoop) {
		traffic.AwaitBody(strconv.Itoa(in.Pid))
	}
	traffic.MustLoseNothing()

	if reply := h.MustRun("trigger", "go-server", "reset").Stdout; len(regexp.MustCompile(`=[1-9]\d*\n`).FindAllString(reply, -1)) != count {
		t.Errorf("want a count of requests from each of %d workers, got:\n%s", count, reply)
	}
	testenv.Eventually(t, "describe shows the app's metric", func() bool {
		return strings.Contains(h.MustRun("describe", "go-server").Stdout, "requests")
	})
}

// refuseFilters makes seccomp(2) fail in every process that the test starts from
// now on, as some sandboxes do. The thread ends with the test.
func refuseFilters(h *Host) {
	runtime.LockOSThread()
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the call's number
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_SECCOMP, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	h.Check(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		h.Check(errno)
	}
}

func TestGoServerSaysWhenItIsReady(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	port := h.UsePort()
	h.Symlink(Build(t, "./e2e/testdata/warmserver"), "app")
	h.MustFail("did not say that it is ready", "start", "./app", "--name", "cold", "--listen-timeout", "500", "--no-autorestart")
	h.MustRun("delete", "cold")

	start := h.Start("start", "./app")
	testenv.Eventually(t, "the server answers", func() bool {
		_, err := Get(port, "/")
		return err == nil
	})
	start.MustExit(0)
}

func TestGoServerNeedsNoSeccompFilter(t *testing.T) {
	t.Parallel()
	h, port := goHost(t)
	refuseFilters(h)
	h.MustRun("start", "./go-server", "-i", "2")
	traffic := StartLoad(t, Load{Port: port, Clients: 8})
	for _, pid := range h.Pids() {
		traffic.AwaitBody(strconv.Itoa(pid))
	}
	traffic.MustLoseNothing()
	events := h.MustRun("events").Stdout
	if !strings.Contains(events, "seccomp") {
		t.Errorf("the filter was not refused:\n%s", events)
	}
}

func TestGoOnlyWorkOnTheLoopDelaysIt(t *testing.T) {
	t.Parallel()
	const work = 2 * time.Second
	for route, blocks := range map[string]bool{"io-bound": false, "offloaded": false, "cpu-bound": true} {
		t.Run(route, func(t *testing.T) {
			t.Parallel()
			h, port := goHost(t)
			h.MustRun("start", "./go-server", "-i", "1")
			others := StartLoad(t, Load{Port: port, Clients: 1, KeepAlive: true})
			began := time.Now()
			MustGet(t, port, fmt.Sprintf("/%s?ms=%d", route, work.Milliseconds()))
			if took := time.Since(began); took < work {
				t.Errorf("the work took only %v", took)
			}
			others.Await(2)
			slowest := others.MustLoseNothing().Slowest

			// A count of zero marks a report that was made after the work.
			h.MustRun("trigger", "go-server", "reset")
			loop := h.Await("go-server", 1, "has reported since", func(in Instance) bool {
				return reportsLoop(in) && strings.Contains(in.Field("axm_monitor"), "value:0")
			})[0].Loop
			t.Logf("the slowest other request took %v; loop: %+v", slowest, *loop)
			delay := time.Duration(loop.Max * float64(time.Millisecond))
			// The client's time also counts the pauses of the tests' own process.
			if blocks && (delay < work*99/100 || slowest < work/2) || !blocks && (delay > work/2 || slowest > work*9/10) {
				t.Errorf("want blocking to be %v", blocks)
			}
		})
	}
}

func TestGoBlockedWorkerIsSeenTracedAndAvoided(t *testing.T) {
	t.Parallel()
	h, port := goHost(t)
	h.Write("ecosystem.yaml", "apps:\n  - {name: go-server, script: ./go-server, instances: 2, trace_blocked: true, merge_logs: true}\n")
	h.MustRun("start", "ecosystem.yaml")
	h.Await("go-server", 2, "report their loop", reportsLoop)

	// On a busy machine the block can be over before a command has started.
	daemon := h.Client()
	began, blocking := time.Now(), getInBackground(port, "/cpu-bound?ms=4000")
	var blocked int
	testenv.Eventually(t, "a worker shows as blocked", func() bool {
		list, err := daemon.List(h.Context(), &pb.ListRequest{})
		h.Check(err)
		i := slices.IndexFunc(list.Instances, func(in *pb.Instance) bool { return in.Loop.GetBlockedMs() > 0 })
		if i >= 0 {
			blocked = int(list.Instances[i].Pid)
		}
		return i >= 0
	})
	t.Logf("the block showed after %v", time.Since(began))
	for range 20 {
		duringBlock := time.Since(began) < 3*time.Second
		if body := MustGet(t, port, "/"); duringBlock && strings.TrimSpace(body) == strconv.Itoa(blocked) {
			t.Error("a new connection waited for the blocked worker")
		}
	}
	h.Check(<-blocking)

	log := h.AwaitText(h.Home.Logs()+"/go-server-error.log", "eventloop.(*Loop).Run")
	frame := regexp.MustCompile(`main\.compute\(.*\n\s*(\S+main\.go):(\d+)`).FindStringSubmatch(log)
	if frame == nil || strings.Count(log, "pmgo: event loop blocked for over 1s") != 1 {
		t.Fatalf("want one trace through main.compute in:\n%s", log)
	}
	source, err := os.ReadFile(Repo("examples", "go-server", "main.go"))
	h.Check(err)
	number, _ := strconv.Atoi(frame[2])
	if line := strings.Split(string(source), "\n")[number-1]; !strings.Contains(line, "Sum256") && !strings.Contains(line, "hashes++") {
		t.Errorf("the trace names line %d, which is %q", number, line)
	}
}

func TestGoReloadsLoseNothing(t *testing.T) {
	t.Parallel()
	h, port := goHost(t)
	h.MustRun("start", "./go-server", "-i", "max")
	loads := []*Traffic{
		StartLoad(t, Load{Port: port, KeepAlive: true, Clients: 8}),
		StartLoad(t, Load{Port: port, KeepAlive: true, Path: "/io-bound?ms=50"}),
		StartLoad(t, Load{Port: port}),
	}
	reloads := testenv.Size(3, 20)
	for range reloads {
		old := h.Pids()
		h.MustRun("reload", "go-server")
		h.AwaitGone(old...)
	}
	for _, load := range loads {
		tally := load.MustLoseNothing()
		t.Logf("%d reloads: %d requests answered by %d workers, %d lost", reloads, tally.OK, len(tally.Bodies), tally.Failed)
		if len(tally.Bodies) < reloads {
			t.Errorf("only %d workers answered", len(tally.Bodies))
		}
	}
}

func TestGoServerOutlastsTheDaemon(t *testing.T) {
	t.Parallel()
	h, port := goHost(t)
	h.MustRun("start", "./go-server", "-i", "2")
	traffic, pids := StartLoad(t, Load{Port: port, KeepAlive: true}), h.Pids()
	daemon := h.DaemonPid()
	h.Kill(daemon, syscall.SIGKILL)
	h.AwaitGone(daemon)
	h.Info()
	h.Await("go-server", 2, "report to the new daemon", func(in Instance) bool { return reportsLoop(in) && slices.Contains(pids, in.Pid) })
	h.MustRun("reload", "go-server")
	h.AwaitGone(pids...)
	traffic.MustLoseNothing()
}
