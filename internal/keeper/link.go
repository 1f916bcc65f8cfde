package keeper

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/pmgo/pmgo/internal/descriptor"
	"github.com/pmgo/pmgo/internal/home"
)

// Exit tells how a process ended that the keeper had inherited.
type Exit struct {
	Pid    int
	Status syscall.WaitStatus
}

// Link is the daemon's end of its connection to the keeper. It is a Vault.
type Link struct {
	conn      conn
	home      home.Dir
	control   net.Listener
	exits     chan Exit
	takeover  bool
	heartbeat time.Duration
	keeperPid atomic.Int64
	upgrading atomic.Bool

	mu   sync.Mutex
	left map[string]Item // by earlier daemons, and not yet taken
}

// helloFormat holds the keeper's pid, Takeover and Heartbeat. New fields go last.
const helloFormat = "%d %t %d"

// Spawned reports whether a keeper started this process as its daemon.
func Spawned() bool { return os.Getenv(linkVar) != "" }

// Attach receives what the keeper holds. A process that was Spawned calls it
// once, before it starts any other.
func Attach(dir home.Dir) (*Link, error) {
	_ = os.Unsetenv(linkVar)
	_ = syscall.Close(binaryFD)
	// The kernel has named this process after the descriptor it was run from.
	_ = os.WriteFile("/proc/self/comm", []byte("pmgo"), 0)
	go growDescriptorTable()
	c, err := newConn(linkFD)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the keeper: %w; unset %s", err, linkVar)
	}
	return attach(dir, c)
}

func attach(dir home.Dir, c conn) (*Link, error) {
	l := &Link{conn: c, home: dir, left: map[string]Item{}}
	var exits []Exit
	for m := range c.receive {
		switch m.kind {
		case kindPut:
			l.left[m.name] = m.Item
		case kindExit:
			exits = append(exits, m.exit())
		case kindHello:
			if err := l.greet(m); err != nil {
				return nil, fmt.Errorf("cannot take over from the keeper: %w", err)
			}
			// Exits from before this daemon can be read as soon as Attach returns.
			l.exits = make(chan Exit, len(exits))
			for _, exit := range exits {
				l.exits <- exit
			}
			go l.listen()
			return l, nil
		}
	}
	return nil, errors.New("cannot take over from the keeper: it has ended")
}

// greet leaves the lock's descriptor open for good: the home stays taken
// while this daemon lives, with or without its keeper.
func (l *Link) greet(m message) (err error) {
	if len(m.FDs) < 2 {
		return syscall.EMFILE
	}
	var pid int64
	if _, err := fmt.Sscanf(string(m.Data), helloFormat, &pid, &l.takeover, &l.heartbeat); err != nil {
		return err
	}
	l.keeperPid.Store(pid)
	socket := os.NewFile(uintptr(m.FDs[1]), "control")
	defer socket.Close()
	l.control, err = net.FileListener(socket)
	return err
}

func (l *Link) listen() {
	for m := range l.conn.receive {
		if m.kind == kindExit {
			l.exits <- m.exit()
		}
	}
	l.keeperPid.Store(0)
	close(l.exits)
}

func (e Exit) message() message {
	return message{kindExit, strconv.Itoa(e.Pid), Item{Data: strconv.AppendUint(nil, uint64(e.Status), 10)}}
}

func (m message) exit() Exit {
	status, _ := strconv.ParseUint(string(m.Data), 10, 32)
	return Exit{m.number(), syscall.WaitStatus(status)}
}

// tell has no error to return: without a keeper the daemon carries on alone.
func (l *Link) tell(m message) {
	err := l.conn.send(m)
	if err != nil && !errors.Is(err, syscall.EPIPE) && !errors.Is(err, syscall.ECONNRESET) {
		fmt.Fprintf(os.Stderr, "cannot hand %q to the keeper: %v; it would not survive a crash of the daemon\n", m.name, err)
	}
}

// Put implements Vault.
func (l *Link) Put(name string, data []byte, fds ...int) {
	l.tell(message{kindPut, name, Item{data, fds}})
}

// Delete implements Vault.
func (l *Link) Delete(name string) {
	l.mu.Lock()
	descriptor.CloseAll(l.left[name].FDs)
	delete(l.left, name)
	l.mu.Unlock()
	l.tell(message{kind: kindDelete, name: name})
}

// Take implements Vault.
func (l *Link) Take(prefix string) map[string]Item {
	l.mu.Lock()
	defer l.mu.Unlock()
	items := map[string]Item{}
	for name, item := range l.left {
		if strings.HasPrefix(name, prefix) {
			items[name] = item
			delete(l.left, name)
		}
	}
	return items
}

// Control is the socket for the API. Callers queue on it between daemons.
func (l *Link) Control() net.Listener { return l.control }

// Exits delivers the processes that the keeper has reaped. Each is offered to
// every new daemon until one calls Ack. The channel closes if the keeper dies.
func (l *Link) Exits() <-chan Exit { return l.exits }

// Ack lets the keeper forget an exit.
func (l *Link) Ack(pid int) { l.tell(message{kind: kindAck, name: strconv.Itoa(pid)}) }

// KeeperPid is zero once the keeper has died.
func (l *Link) KeeperPid() int { return int(l.keeperPid.Load()) }

// Takeover reports whether an earlier daemon of this keeper got as far as Ready.
func (l *Link) Takeover() bool { return l.takeover }

// Ready says that this daemon serves the API and handles signals.
func (l *Link) Ready() { l.tell(message{kind: kindReady}) }

// Heartbeat is how often the keeper wants to hear Alive; zero for never.
func (l *Link) Heartbeat() time.Duration { return l.heartbeat }

// Alive says that the supervisor has just responded, with a line for people.
func (l *Link) Alive(status string) {
	l.tell(message{kind: kindAlive, Data: []byte(status)})
}

// Fail says why this daemon is about to exit. If none has been ready yet the
// keeper ends with that error; otherwise it starts another.
func (l *Link) Fail(err error) {
	text := err.Error()
	l.tell(message{kind: kindFail, Data: []byte(text[:min(len(text), maxData)])})
}

// Quit makes the keeper end with code once this daemon has exited. After
// Upgrade it does nothing.
func (l *Link) Quit(code int) {
	if l.upgrading.Load() {
		return
	}
	vacate(l.home)
	l.tell(message{kind: kindQuit, name: strconv.Itoa(code)})
}

// Upgrade names the binary of the next daemon; this one should then exit. If
// that binary does not get ready, the keeper returns to the present one.
func (l *Link) Upgrade(executable string) error {
	fd, err := openBinary(executable)
	if err != nil {
		return fmt.Errorf("cannot update to %q: %w", executable, err)
	}
	defer syscall.Close(fd)
	if err := l.conn.send(message{kindUpgrade, executable, Item{FDs: []int{fd}}}); err != nil {
		return errors.New("cannot update: the keeper has died, so nothing would hold the apps meanwhile; run `pmgo kill && pmgo resurrect --last`, which restarts them")
	}
	l.upgrading.Store(true)
	return nil
}

// Upgrading reports whether Upgrade has succeeded.
func (l *Link) Upgrading() bool { return l.upgrading.Load() }
