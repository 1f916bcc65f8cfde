package ports

import (
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/pmgo/pmgo/e2e"
	"github.com/pmgo/pmgo/internal/keeper"
	"github.com/pmgo/pmgo/internal/keeper/keepertest"
	"github.com/pmgo/pmgo/internal/testenv"
)

func TestParse(t *testing.T) {
	for _, c := range []struct{ network, address, want string }{
		{"", "8080", ":8080"},
		{"tcp", "0.0.0.0:80", ":80"},
		{"tcp", "[::]:80", ":80"},
		{"tcp6", ":80", "[::]:80"},
		{"tcp", "[::ffff:127.0.0.1]:80", "127.0.0.1:80"},
		{"tcp4", "localhost:80", "127.0.0.1:80"},
		{"udp", "[::1]:53", "[::1]:53/udp"},
		{"", "/run/a.sock", "/run/a.sock"},
		{"unix", "@name", "@name"},
		{"tcp", ":65536", ""},
		{"tcp", "1.2.3.4", ""},
		{"unix", "a.sock", ""},
		{"x", ":80", ""},
	} {
		a, err := Parse(c.network, c.address)
		if c.want == "" && err == nil || c.want != "" && a.String() != c.want {
			t.Errorf("Parse(%q, %q) = %q, %v; want %q", c.network, c.address, a, err, c.want)
		}
	}
}

func TestConnectionsQueueBetweenWorkers(t *testing.T) {
	t.Parallel()
	table, port := openTable(t, keepertest.New(t)), e2e.FreePort(t)
	a := at(t, TCP, "127.0.0.1", port)
	first := table.User(1, 1, nil)
	s := acquire(t, first, a)
	first.Draining()
	first.Release(s)
	first.Leave()
	conn, err := net.Dial(TCP, e2e.Address(port))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if !accepts(acquire(t, table.User(1, 2, nil), a)) {
		t.Error("the next worker did not get the waiting connection")
	}
}

func TestAddressInUse(t *testing.T) {
	t.Parallel()
	table, port := openTable(t, keepertest.New(t)), e2e.FreePort(t)
	worker := table.User(1, 1, nil)
	acquire(t, worker, at(t, TCP, "", port))
	for _, host := range []string{"", "127.0.0.1"} {
		refuse(t, worker, at(t, TCP, host, port), unix.EADDRINUSE)
		refuse(t, table.User(2, 2, nil), at(t, TCP, host, port), unix.EADDRINUSE)
	}
	acquire(t, table.User(2, 2, nil), at(t, UDP, "127.0.0.1", port))

	stranger, err := net.Listen(TCP, "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer stranger.Close()
	refuse(t, worker, at(t, TCP, "127.0.0.1", stranger.Addr().(*net.TCPAddr).Port), unix.EADDRINUSE)
}

func TestPruneFreesThePortBeforeTheKeeperDoes(t *testing.T) {
	t.Parallel()
	v, port := keepertest.New(t), e2e.FreePort(t)
	v.Lazy = true
	table := openTable(t, v)
	worker := table.User(1, 1, nil)
	acquire(t, worker, at(t, TCP, "", port))
	if table.Prune(1); e2e.PortIsFree(port) {
		t.Fatal("Prune closed a socket that a run holds")
	}
	worker.Leave()
	if table.Prune(1); !e2e.PortIsFree(port) || len(table.Apps()) > 0 || len(v.Items) > 0 {
		t.Errorf("left the port, apps %v or items %v", table.Apps(), v.Items)
	}
}

func TestUDPPortIsFreeOnceReleased(t *testing.T) {
	t.Parallel()
	v, a := keepertest.New(t), at(t, UDP, "127.0.0.1", e2e.FreePort(t))
	v.Lazy = true
	worker := openTable(t, v).User(1, 1, nil)
	s := acquire(t, worker, a)
	time.AfterFunc(5*time.Millisecond, v.Close)
	worker.Release(s)
	acquire(t, worker, a)
}

func TestPortZeroIsSharedByIndex(t *testing.T) {
	t.Parallel()
	table := openTable(t, keepertest.New(t))
	zero, one := at(t, TCP, "127.0.0.1", 0), at(t, TCP, "127.0.0.1", 0)
	one.Index = 1
	a, b := table.User(1, 1, nil), table.User(1, 2, nil)
	s := acquire(t, a, zero)
	if s.Fixed() || s.Port() == 0 || acquire(t, b, zero) != s {
		t.Errorf("workers do not share %s", s)
	}
	if acquire(t, a, one) == s || acquire(t, table.User(2, 3, nil), zero) == s {
		t.Error("another index or app got the same socket")
	}
}

func TestFamilies(t *testing.T) {
	t.Parallel()
	needIPv6(t)
	worker := openTable(t, keepertest.New(t)).User(1, 1, nil)
	both, apart := e2e.FreePort(t), e2e.FreePort(t)
	dual := acquire(t, worker, at(t, TCP, "", both))
	if !reaches(dual, TCP, e2e.Address(both)) || !reaches(dual, TCP, fmt.Sprint("[::1]:", both)) {
		t.Error("the default socket is not dual-stack")
	}
	six, four := acquire(t, worker, at(t, "tcp6", "", apart)), acquire(t, worker, at(t, "tcp4", "", apart))
	if !reaches(four, TCP, e2e.Address(apart)) || !reaches(six, TCP, fmt.Sprint("[::1]:", apart)) {
		t.Error("the two families do not have a socket each")
	}
}

func TestReleaseMovesToAnOverlappingAddress(t *testing.T) {
	t.Parallel()
	needIPv6(t)
	for _, hosts := range [][2]string{{"0.0.0.0", "::"}, {"::", "0.0.0.0"}, {"127.0.0.1", "::"}, {"0.0.0.0", "127.0.0.1"}} {
		for _, survivor := range []int{0, 1} {
			table, port := openTable(t, keepertest.New(t)), e2e.FreePort(t)
			users := []*User{table.User(1, 1, nil), table.User(1, 2, nil)}
			sockets := []*Socket{acquire(t, users[0], at(t, TCP, hosts[0], port)), acquire(t, users[1], at(t, TCP, hosts[1], port))}
			users[1-survivor].Draining()
			if !reaches(sockets[survivor], TCP, e2e.Address(port)) {
				t.Errorf("%v: connections miss release %d once the other drains", hosts, survivor)
			}
			if on, _ := unix.GetsockoptInt(sockets[survivor].FD(), unix.SOL_SOCKET, unix.SO_REUSEPORT); on != 0 {
				t.Errorf("%v: strangers can still join the port", hosts)
			}
		}
	}
}

func TestShutdownIsRepaired(t *testing.T) {
	t.Parallel()
	for _, port := range []int{e2e.FreePort(t), 0} {
		table, notices := openTable(t, keepertest.New(t)), make(chan string, 1)
		table.Notify(func(_ uint32, text string) { notices <- text })
		s := acquire(t, table.User(1, 1, nil), at(t, TCP, "127.0.0.1", port))
		for range 3 {
			if err := unix.Shutdown(s.FD(), unix.SHUT_RDWR); err != nil {
				t.Fatal(err)
			}
			if text := <-notices; !strings.Contains(text, "listens again") || !reaches(s, TCP, s.String()) {
				t.Fatalf("port %d does not work after %q", port, text)
			}
		}
	}
}

func TestWorkersCannotSpoilTheSocket(t *testing.T) {
	t.Parallel()
	table, a := openTable(t, keepertest.New(t)), at(t, TCP, "127.0.0.1", e2e.FreePort(t))
	first := table.User(1, 1, nil)
	s := acquire(t, first, a)
	full := queueLimit(t, s)
	if err := unix.Listen(s.FD(), 5); err != nil {
		t.Fatal(err)
	}
	if first.Draining(); queueLimit(t, s) != full {
		t.Errorf("the backlog is %d, want %d", queueLimit(t, s), full)
	}
	if _, err := table.User(1, 2, nil).Bind(Call{Address: a, FD: -1, Blocking: true}); err != nil {
		t.Fatal(err)
	}
	if flags, _ := unix.FcntlInt(uintptr(s.FD()), unix.F_GETFL, 0); flags&unix.O_NONBLOCK == 0 {
		t.Error("a second worker made the socket blocking under the first")
	}
}

func TestLowPortNeedsDeclaring(t *testing.T) {
	t.Parallel()
	testenv.NeedRoot(t)
	a := at(t, TCP, fmt.Sprintf("127.77.%d.%d", os.Getpid()>>8&255, os.Getpid()&255), 81)
	if !isLow(a.Port) {
		t.Skip("every user may bind low ports here")
	}
	table, nobody := openTable(t, keepertest.New(t)), &syscall.Credential{Uid: e2e.Nobody, Gid: e2e.Nobody}
	worker := table.User(1, 1, nobody)
	refuse(t, worker, a, unix.EACCES)
	declared, err := worker.Declare(a)
	if err != nil {
		t.Fatal(err)
	}
	if acquire(t, worker, at(t, TCP, "", a.Port)) != declared {
		t.Error("the worker did not get the declared socket")
	}
	refuse(t, worker, a, unix.EADDRINUSE)
	if worker.Release(declared); len(worker.Held()) != 1 {
		t.Error("closing a declared socket ended the claim")
	}
	refuse(t, table.User(1, 2, nobody), a, unix.EACCES)
}

func TestTakeover(t *testing.T) {
	t.Parallel()
	v, a, other := keepertest.New(t), at(t, TCP, "127.0.0.1", e2e.FreePort(t)), e2e.FreePort(t)
	old := NewTable(v)
	s := acquire(t, old.User(1, 1, nil), a)
	s.Data([]byte("keys"))
	acquire(t, old.User(2, 2, nil), at(t, TCP, "127.0.0.1", other))
	workers, _ := s.Dup()
	defer unix.Close(workers)
	old.Close()
	_ = unix.Shutdown(workers, unix.SHUT_RD)

	table := openTable(t, v)
	held := table.User(1, 1, nil).Held()
	table.Recovered()
	table.Prune(1)
	table.Prune(2)
	if len(held) != 1 || held[0].Key() != s.Key() || string(held[0].Data([]byte("later"))) != "keys" {
		t.Fatalf("the run holds %v", held)
	}
	if !slices.Equal(table.Apps(), []uint32{1}) || !e2e.PortIsFree(other) {
		t.Errorf("the dead run's socket is still open: apps %v", table.Apps())
	}
	testenv.Eventually(t, "a shutdown between daemons is repaired", func() bool { return reaches(held[0], TCP, a.String()) })
}

func TestReconcile(t *testing.T) {
	t.Parallel()
	port := e2e.FreePort(t)
	worker := openTable(t, keepertest.New(t)).User(1, 1, nil)
	acquire(t, worker, at(t, TCP, "127.0.0.1", port))
	holder, other := []int{os.Getpid()}, []int{os.Getppid()}
	looks := [][]int{other, holder}
	moving := func() (pids []int) {
		pids, looks = looks[0], looks[1:]
		return pids
	}
	if worker.Reconcile(moving); len(worker.Held()) != 1 {
		t.Fatal("released a socket that one look missed")
	}
	if worker.Reconcile(func() []int { return other }); len(worker.Held()) != 0 || !e2e.PortIsFree(port) {
		t.Error("kept a socket that is closed")
	}
	_, err := worker.Borrow(at(t, TCP, "127.0.0.1", port))
	testenv.Check(t, err)
	if worker.Reconcile(func() []int { return other }); len(worker.Held()) != 1 {
		t.Error("released a socket that is on its way to the worker")
	}
	worker.Delivered()
	if worker.Reconcile(func() []int { return other }); len(worker.Held()) != 0 {
		t.Error("kept a borrowed socket that is closed")
	}
}

// Whatever the runs do, a held address answers, and nothing is left at the end.
func TestTableProperties(t *testing.T) {
	t.Parallel()
	port := e2e.FreePort(t)
	addresses := []Address{at(t, TCP, "", port), at(t, "tcp4", "", port), at(t, TCP, "127.0.0.1", port), at(t, TCP, "127.0.0.1", 0)}
	rapid.Check(t, func(t *rapid.T) {
		v := &keepertest.Vault{}
		v.Close()
		defer v.Close()
		table, runs := NewTable(v), []uint64{1, 2, 3, 4}
		defer func() { table.Close() }()
		user := func(i int) *User { return table.User(uint32(i/3), runs[i], nil) }
		pick, address := rapid.IntRange(0, len(runs)-1), rapid.SampledFrom(addresses)
		t.Repeat(map[string]func(*rapid.T){
			"acquire": func(t *rapid.T) { _, _ = user(pick.Draw(t, "run")).Acquire(address.Draw(t, "address")) },
			"declare": func(t *rapid.T) { _, _ = user(pick.Draw(t, "run")).Declare(address.Draw(t, "address")) },
			"drain":   func(t *rapid.T) { user(pick.Draw(t, "run")).Draining() },
			"prune":   func(*rapid.T) { table.Prune(0) },
			"release": func(t *rapid.T) {
				u := user(pick.Draw(t, "run"))
				for _, s := range u.Held() {
					u.Release(s)
				}
			},
			"leave": func(t *rapid.T) {
				i := pick.Draw(t, "run")
				user(i).Leave()
				runs[i] += 4
			},
			"takeover": func(*rapid.T) {
				table.Close()
				table = NewTable(v)
			},
			"": func(t *rapid.T) {
				for i := range runs {
					for _, s := range user(i).Held() {
						if !s.accepting() || s.record.App != uint32(i/3) {
							t.Fatalf("run %d holds %s, which is dead or another app's", i, s)
						}
					}
				}
			},
		})
		for i := range runs {
			user(i).Leave()
		}
		table.Prune(0)
		table.Prune(1)
		if len(v.Items) > 0 || !e2e.PortIsFree(port) {
			t.Fatalf("left %v", v.Items)
		}
	})
}

func TestASocketIsBusyWhileItsOwnConnectionsMoveData(t *testing.T) {
	t.Parallel()
	for _, host := range []string{"127.0.0.1", ""} {
		u := openTable(t, keeper.Nowhere{}).User(1, 1, nil)
		s, other := acquire(t, u, at(t, TCP, host, e2e.FreePort(t))), acquire(t, u, at(t, TCP, host, e2e.FreePort(t)))
		conn, err := net.Dial(TCP, e2e.Address(s.Port()))
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		testenv.Eventually(t, "the connection counts", func() bool { return s.Busy(time.Hour) })
		if other.Busy(time.Hour) {
			t.Error("a socket with no connection is busy")
		}
		testenv.Eventually(t, "it goes quiet", func() bool { return !s.Busy(50 * time.Millisecond) })
		testenv.Eventually(t, "data makes it busy", func() bool {
			fmt.Fprint(conn, "x")
			return s.Busy(50 * time.Millisecond)
		})
	}
}

func TestListening(t *testing.T) {
	t.Parallel()
	needIPv6(t)
	port, wide, path := e2e.FreePort(t), e2e.FreePort(t), shortDir(t)+"/a  b"
	for _, c := range [][3]string{
		{TCP, e2e.Address(port), e2e.Address(port)},
		{TCP, fmt.Sprint("[::1]:", port), fmt.Sprint("[::1]:", port)},
		{"tcp4", fmt.Sprint(":", wide), fmt.Sprint(":", wide)},
		{"tcp6", fmt.Sprint(":", wide), fmt.Sprint("[::]:", wide)},
		{Unix, path, path},
		{Unix, "@" + path, "@" + path},
	} {
		l, err := net.Listen(c[0], c[1])
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		if got := Listening([]int{os.Getpid(), 1 << 30}); !slices.Contains(got, c[2]) {
			t.Errorf("%q is not in %q", c[2], got)
		}
		// A table that changes while it is read may skip a row.
		testenv.Eventually(t, "/proc/net has "+c[2], func() bool {
			return slices.ContainsFunc(slices.Collect(maps.Values(procListeners())), func(a Address) bool { return a.String() == c[2] })
		})
		if got := Listening([]int{os.Getppid()}); slices.Contains(got, c[2]) {
			t.Errorf("another process is said to listen on %q", got)
		}
	}
}

func BenchmarkListening(b *testing.B) {
	l, err := net.Listen(TCP, "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	defer l.Close()
	for b.Loop() {
		Listening([]int{os.Getpid()})
	}
}
