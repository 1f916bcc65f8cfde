package nodeipc

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/internal/keeper/keepertest"
	"github.com/pmgo/pmgo/internal/ports"
	"github.com/pmgo/pmgo/internal/testenv"
	"github.com/pmgo/pmgo/internal/wire"
)

// rig is a daemon that can be replaced, with workers that the test plays.
type rig struct {
	t       *testing.T
	vault   *keepertest.Vault
	table   *ports.Table
	hub     *Hub
	workers []*worker
}

type worker struct {
	rig      *rig
	run      uint64
	kept     int // the keeper's copy of the daemon's end
	end      *os.File
	lines    *bufio.Scanner
	channel  *Channel
	received chan wire.Message
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{t: t, vault: keepertest.New(t)}
	r.takeOver()
	return r
}

// takeOver drops the hub as a kill would, with no word to the vault.
func (r *rig) takeOver() {
	for _, w := range r.workers {
		w.channel.stream.file.Close()
		<-w.channel.done
	}
	r.table, r.hub = ports.NewTable(r.vault), NewHub(r.vault)
	r.t.Cleanup(r.table.Close)
	for _, w := range r.workers {
		w.open()
	}
	r.table.Recovered()
	r.hub.Recovered()
}

func (r *rig) add() *worker {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	testenv.Check(r.t, err)
	w := &worker{rig: r, run: uint64(len(r.workers) + 1), kept: pair[0], end: os.NewFile(uintptr(pair[1]), "worker"), received: make(chan wire.Message, 100)}
	testenv.Check(r.t, w.end.SetDeadline(time.Now().Add(30*time.Second)))
	w.lines = bufio.NewScanner(w.end)
	w.open()
	r.workers = append(r.workers, w)
	r.t.Cleanup(func() {
		w.channel.Close()
		w.end.Close()
		unix.Close(w.kept)
	})
	return w
}

func (w *worker) open() {
	fd, err := unix.FcntlInt(uintptr(w.kept), unix.F_DUPFD_CLOEXEC, 0)
	testenv.Check(w.rig.t, err)
	w.channel = w.rig.hub.Open(fd, Config{
		App: 1, Run: w.run, Index: int(w.run), Ports: w.rig.table.User(1, w.run, nil),
		Receive: func(m wire.Message) { w.received <- m },
	})
}

func (w *worker) say(format string, args ...any) {
	_, err := fmt.Fprintf(w.end, format+"\n", args...)
	testenv.Check(w.rig.t, err)
}

// heard has the fields of any message to a worker.
type heard struct {
	agentMessage
	Errno int
}

// hear returns the next message with this act, which is "" for Node's own replies.
func (w *worker) hear(act string) heard {
	w.rig.t.Helper()
	for w.lines.Scan() {
		var m struct {
			heard
			Msg *heard
		}
		testenv.Check(w.rig.t, json.Unmarshal(w.lines.Bytes(), &m))
		if m.Msg != nil {
			m.heard = *m.Msg
		}
		if m.Act == act {
			return m.heard
		}
	}
	w.rig.t.Fatalf("no %q came: %v", act, w.lines.Err())
	return heard{}
}

func (w *worker) listen(seq int) heard {
	w.say(`{"cmd":"NODE_CLUSTER","act":"queryServer","address":"127.0.0.1","port":0,"addressType":4,"index":0,"data":null,"seq":%d}`, seq)
	return w.hear("")
}

// pong answers every ping until the daemon has read the answer.
func (w *worker) pong(count int) {
	w.say(`{"cmd":"NODE_PMGO","act":"pong","count":%d}`+"\n\"ready\"", count)
	<-w.received
	// However slow the test is, the worker counts as just heard from.
	w.rig.hub.mu.Lock()
	defer w.rig.hub.mu.Unlock()
	w.channel.peer.heard = time.Now().Add(time.Hour)
}

// offer passes a connection to the daemon, always under the same id, and returns the verdict.
func (w *worker) offer(key string, count int) heard {
	_, far := w.rig.connection()
	line := fmt.Sprintf(`{"cmd":"NODE_HANDLE","type":"net.Native","msg":{"cmd":"NODE_PMGO","act":"offer","key":%q,"id":1,"count":%d}}`+"\n", key, count)
	raw, err := w.end.SyscallConn()
	testenv.Check(w.rig.t, err)
	testenv.Check(w.rig.t, raw.Control(func(socket uintptr) { testenv.Check(w.rig.t, send(socket, outgoing{[]byte(line), far})) }))
	return w.hear("verdict")
}

func (r *rig) connection() (near net.Conn, far int) {
	near, conn, err := connectedPair(r.t.Context())
	testenv.Check(r.t, err)
	defer conn.Close()
	file, err := conn.File()
	testenv.Check(r.t, err)
	r.t.Cleanup(func() {
		near.Close()
		file.Close()
	})
	testenv.Check(r.t, near.SetDeadline(time.Now().Add(30*time.Second)))
	return near, int(file.Fd())
}
