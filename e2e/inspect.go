package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/pmgo/pmgo/internal/testenv"
	pb "github.com/pmgo/pmgo/proto"
)

// Instance is one element of "pmgo jlist".
type Instance struct {
	Pid   int    `json:"pid"`
	Name  string `json:"name"`
	ID    int    `json:"pm_id"`
	Monit struct {
		Memory int64   `json:"memory"`
		CPU    float64 `json:"cpu"`
	} `json:"monit"`
	Loop *struct {
		P50         float64 `json:"p50_ms"`
		P99         float64 `json:"p99_ms"`
		Max         float64 `json:"max_ms"`
		Utilization float64 `json:"utilization"`
		Blocked     float64 `json:"blocked_ms"`
	} `json:"loop"`
	PM2Env map[string]any `json:"pm2_env"`
}

// Field returns a value of pm2_env as text, or "" if there is none.
func (in Instance) Field(name string) string {
	if in.PM2Env[name] == nil {
		return ""
	}
	return fmt.Sprint(in.PM2Env[name])
}

// Status is online, stopped and so on.
func (in Instance) Status() string { return in.Field("status") }

// Restarts is restart_time.
func (in Instance) Restarts() int {
	number, _ := in.PM2Env["restart_time"].(json.Number)
	n, _ := number.Int64()
	return int(n)
}

// List parses "pmgo jlist", and keeps the named apps if any are named.
func (h *Host) List(names ...string) (list []Instance) {
	h.T.Helper()
	decoder := json.NewDecoder(strings.NewReader(h.MustRun("jlist").Stdout))
	decoder.UseNumber()
	h.Check(decoder.Decode(&list))
	return slices.DeleteFunc(list, func(in Instance) bool { return len(names) > 0 && !slices.Contains(names, in.Name) })
}

// App returns the only instance of an app.
func (h *Host) App(name string) Instance {
	h.T.Helper()
	list := h.List(name)
	if len(list) != 1 {
		h.T.Fatalf("%q has %d instances, want 1", name, len(list))
	}
	return list[0]
}

// Pids returns the pids of the named apps' instances, or of all, in id order.
func (h *Host) Pids(names ...string) (pids []int) {
	h.T.Helper()
	for _, in := range h.List(names...) {
		pids = append(pids, in.Pid)
	}
	return pids
}

// Await waits until an app has count instances, and holds is true of each.
func (h *Host) Await(name string, count int, what string, holds func(Instance) bool) (list []Instance) {
	h.T.Helper()
	testenv.Eventually(h.T, fmt.Sprintf("%d of %q %s", count, name, what), func() bool {
		list = h.List(name)
		return len(list) == count && !slices.ContainsFunc(list, func(in Instance) bool { return !holds(in) })
	})
	return list
}

// AwaitStatus waits until an app has count instances, all with this status.
func (h *Host) AwaitStatus(name string, count int, status string) []Instance {
	h.T.Helper()
	return h.Await(name, count, "are "+status, func(in Instance) bool { return in.Status() == status })
}

// Conn returns a gRPC connection whose calls wait for a daemon to serve.
func (h *Host) Conn() *grpc.ClientConn {
	h.T.Helper()
	quick := grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: 5 * time.Millisecond, Multiplier: 1.5, MaxDelay: 100 * time.Millisecond}, MinConnectTimeout: commandTimeout}
	conn, err := grpc.NewClient((&url.URL{Scheme: "unix", Path: h.Home.Socket()}).String(), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(quick), grpc.WithDefaultCallOptions(grpc.WaitForReady(true)))
	h.Check(err)
	h.T.Cleanup(func() { conn.Close() })
	return conn
}

// Client returns the daemon's API.
func (h *Host) Client() pb.DaemonClient { return pb.NewDaemonClient(h.Conn()) }

// Context bounds a call to the API.
func (h *Host) Context() context.Context {
	ctx, cancel := context.WithTimeout(h.T.Context(), commandTimeout)
	h.T.Cleanup(cancel)
	return ctx
}

// Info waits until a daemon answers, also across a takeover.
func (h *Host) Info() (info *pb.Info) {
	h.T.Helper()
	conn := h.Conn()
	defer conn.Close()
	testenv.Eventually(h.T, "a daemon answers", func() bool {
		ctx, cancel := context.WithTimeout(h.T.Context(), 5*time.Second)
		defer cancel()
		var err error
		info, err = pb.NewDaemonClient(conn).Ping(ctx, &pb.Empty{})
		return err == nil
	})
	return info
}

// DaemonPid is the pid of the daemon that answers.
func (h *Host) DaemonPid() int { return int(h.Info().GetPid()) }

// KeeperPid is the pid of that daemon's keeper.
func (h *Host) KeeperPid() int { return int(h.Info().GetKeeperPid()) }

// Kill signals one process. It refuses the pid 0 of a stopped app, which would
// signal the tests themselves.
func (h *Host) Kill(pid int, signal syscall.Signal) {
	h.T.Helper()
	if pid <= 1 {
		h.T.Fatalf("cannot signal pid %d", pid)
	}
	h.Check(syscall.Kill(pid, signal))
}

// Proc returns a file of /proc/PID with its NULs as spaces, or "".
func Proc(pid int, name string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	return strings.TrimSpace(strings.ReplaceAll(string(text), "\x00", " "))
}

// Alive reports whether a process exists and is no zombie.
func Alive(pid int) bool {
	status := Proc(pid, "status")
	// The first thread of a dying process is a zombie while others still hold its files.
	return status != "" && (!strings.Contains(status, "State:\tZ") || !strings.Contains(status, "Threads:\t1\n"))
}

// AwaitGone waits until none of these processes is alive.
func (h *Host) AwaitGone(pids ...int) {
	h.T.Helper()
	testenv.Eventually(h.T, fmt.Sprint("processes ", pids, " end"), func() bool { return !slices.ContainsFunc(pids, Alive) })
}
