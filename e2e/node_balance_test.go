package e2e

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/pmgo/pmgo/internal/testenv"
)

// holdConnections opens keep-alive connections at once, each from the address
// that from gives it, and returns the answer on each.
func holdConnections(h *Host, port, count int, from func(i int) net.IP) []string {
	bodies := make([]string, count)
	var clients sync.WaitGroup
	for i := range count {
		conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: from(i)}}).Dial("tcp", Address(port))
		h.Check(err)
		h.T.Cleanup(func() { conn.Close() })
		h.Check(conn.SetDeadline(time.Now().Add(30 * time.Second)))
		clients.Go(func() {
			fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: x\r\n\r\n")
			response, err := http.ReadResponse(bufio.NewReader(conn), nil)
			if err != nil {
				h.T.Errorf("connection %d: %v", i, err)
				return
			}
			body, _ := io.ReadAll(response.Body)
			bodies[i] = string(body)
		})
	}
	clients.Wait()
	return bodies
}

func fromLoopback(int) net.IP { return net.IPv4(127, 0, 0, 1) }

func countEach(bodies []string) map[string]int {
	counts := map[string]int{}
	for _, body := range bodies {
		counts[body]++
	}
	return counts
}

const keepsConnections = "server.keepAliveTimeout = 0;\n"

func TestNodeSpreadsLongLivedConnections(t *testing.T) {
	t.Parallel()
	h, port := nodeHost(t, NodeServer("one")+keepsConnections)
	workers := testenv.Size(4, 8)
	h.MustRun("start", "app.js", "-i", fmt.Sprint(workers))
	counts := slices.Sorted(maps.Values(countEach(holdConnections(h, port, 50*workers, fromLoopback))))
	t.Log(counts)
	if slices.Max(counts) > 70 {
		t.Errorf("workers hold %v connections, want at most 70 each", counts)
	}
}

// The blocked worker stays so until every answer is in, so a connection that
// went to it would never be answered.
func TestNodeBlockedWorkerGetsNoConnection(t *testing.T) {
	t.Parallel()
	h, port := nodeHost(t, NodeServer("one")+keepsConnections+blocksOnSignal)
	h.MustRun("start", "app.js", "-i", "2", "--merge-logs")
	pids := h.Pids()
	release := block(h, pids[0])
	counts := countEach(holdConnections(h, port, 60, fromLoopback))
	load := StartLoad(t, Load{Port: port})
	for began := time.Now(); time.Since(began) < time.Duration(testenv.Size(100, 2000))*time.Millisecond; {
		load.Await(20)
	}
	tally := load.MustLoseNothing()
	t.Logf("the slowest of %d new connections beside a blocked worker took %v", tally.OK, tally.Slowest)
	// Only a full run has the machine to itself.
	if testenv.Full() && tally.Slowest > 150*time.Millisecond {
		t.Error("want at most 150ms")
	}
	release()
	if counts[fmt.Sprint("one ", pids[1])] != 60 {
		t.Errorf("answers came from %v", counts)
	}
}

func TestNodeBalancesBySourceIP(t *testing.T) {
	t.Parallel()
	h, port := nodeHost(t, NodeServer("one"))
	h.Write("apps.yaml", "apps: [{script: app.js, instances: 3, balance: source-ip}]")
	h.MustRun("start", "apps.yaml")
	const clients = 20
	bodies := holdConnections(h, port, 5*clients, func(i int) net.IP { return net.IPv4(127, 0, 0, byte(1+i%clients)) })
	for i, body := range bodies {
		if first := bodies[i%clients]; body != first {
			t.Errorf("client %d reached both %q and %q", i%clients, first, body)
		}
	}
	if counts := countEach(bodies); len(counts) != 3 {
		t.Errorf("want all three workers in use, got %v", counts)
	}
}

// With source-ip every connection goes through the daemon.
func TestNodePassedConnectionsSurviveTheDaemon(t *testing.T) {
	t.Parallel()
	h, port := nodeHost(t, NodeServer("one"))
	h.Write("apps.yaml", "apps: [{script: app.js, instances: 2, balance: source-ip}]")
	h.MustRun("start", "apps.yaml")
	pids := h.Pids()
	load := StartLoad(t, Load{Port: port, Clients: 8, Pause: time.Microsecond})
	random := rand.New(rand.NewPCG(1, 2))
	for range testenv.Size(6, 200) {
		daemon := h.DaemonPid()
		load.Await(1 + random.IntN(50))
		h.Kill(daemon, syscall.SIGKILL)
		h.AwaitGone(daemon)
	}
	h.Info()
	if answers := load.MustLoseNothing().Bodies; len(answers) != 1 {
		t.Errorf("one client reached several workers: %v", answers)
	}
	if now := h.Pids(); !slices.Equal(now, pids) {
		t.Errorf("workers %v became %v", pids, now)
	}
}

func TestNodeServesWhileTheDaemonHangs(t *testing.T) {
	t.Parallel()
	h, port := nodeHost(t, NodeServer("one")+keepsConnections)
	h.MustRun("start", "app.js", "-i", "2")
	daemon := h.DaemonPid()
	h.Kill(daemon, syscall.SIGSTOP)
	resume := sync.OnceFunc(func() { h.Kill(daemon, syscall.SIGCONT) })
	defer resume()

	// Only the one connection that each worker has offered may wait.
	const clients = 40
	answers := make(chan error, clients)
	for range clients {
		go func() {
			_, err := Get(port, "/300")
			answers <- err
		}()
	}
	for i := range clients {
		if i == clients-2 {
			resume()
		}
		h.Check(<-answers)
	}
}
