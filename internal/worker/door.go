package worker

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/internal/agent"
	"github.com/pmgo/pmgo/internal/home"
	"github.com/pmgo/pmgo/internal/proc"
	"github.com/pmgo/pmgo/internal/wire"
)

const (
	maxMessage = 1 << 20
	// writePatience bounds the wait for an app that has stopped reading.
	writePatience = time.Second
)

// A door is a folder with the agent, and the socket on which apps report. It is
// opened for the first worker that needs it.
type door struct {
	dir, path string
	// public lets in every user. What counts is still the caller's pid.
	public bool

	mu       sync.Mutex
	listener *net.UnixListener
	entry    string
}

// publicDoor lies outside the home, which is closed to other users.
func publicDoor(dir home.Dir) door {
	hash := fnv.New64a()
	hash.Write([]byte(dir))
	folder := fmt.Sprintf("/run/pmgo/%x", hash.Sum64())
	return door{dir: folder, path: filepath.Join(folder, "agent.sock"), public: true}
}

func (w *Worker) door() *door {
	if uidOf(w.record.Credential) != unix.Geteuid() {
		return &w.host.public
	}
	return &w.host.private
}

// open returns the socket's path.
func (d *door) open(h *Host) (string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.listener != nil {
		return d.path, nil
	}
	if err := d.listen(); err != nil {
		return "", fmt.Errorf("cannot listen for reports on %q: %w", d.path, err)
	}
	go accept(d.listener, h)
	return d.path, nil
}

func (d *door) listen() (err error) {
	mode := os.FileMode(0o600)
	if d.public {
		mode = 0o666
		// Chmod, since the umask has its say in MkdirAll.
		if err := errors.Join(os.MkdirAll(d.dir, 0o755), os.Chmod(d.dir, 0o755), os.Chmod(filepath.Dir(d.dir), 0o755)); err != nil {
			return err
		}
	}
	_ = os.Remove(d.path)
	if d.listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: d.path}); err != nil {
		return err
	}
	return os.Chmod(d.path, mode)
}

// agent returns the file for Node to preload.
func (d *door) agent() (entry string, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if unix.Access(d.entry, unix.F_OK) != nil {
		d.entry, err = agent.Install(d.dir)
	}
	return d.entry, err
}

func (d *door) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.listener == nil {
		return
	}
	d.listener.Close()
	if d.public {
		_ = os.RemoveAll(d.dir)
	}
}

func accept(listener *net.UnixListener, h *Host) {
	for {
		conn, err := listener.AcceptUnix()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(50 * time.Millisecond) // out of descriptors
		default:
			go h.serve(conn)
		}
	}
}

// serve passes on what a caller says, if it is a process of some worker.
func (h *Host) serve(conn *net.UnixConn) {
	defer conn.Close()
	peer, err := proc.Peer(conn)
	if err != nil {
		return
	}
	w, l := h.owner(int(peer.Pid)), &link{conn: conn}
	if w == nil || !w.join(l) {
		return
	}
	defer w.leave(l)
	lines := bufio.NewScanner(conn)
	lines.Buffer(make([]byte, 512), maxMessage)
	for lines.Scan() {
		var m wire.Message
		if json.Unmarshal(lines.Bytes(), &m) != nil {
			continue
		}
		if m.Type == wire.Listen {
			w.lendSocket(l, m)
		} else {
			w.hear(l, m)
		}
	}
}

// A link is the connection of one of a worker's processes. Worker.mu guards it.
type link struct {
	conn                   *net.UnixConn
	runtime, version       string
	spoke, listens, drains bool
	saysReady              bool
	// askedToDrain and drained follow a drain's message and its answer.
	askedToDrain, drained bool
}

// send hangs up on failure, as half a line would spoil the next. The app then
// connects again.
func (l *link) send(m wire.Message, fds ...int) error {
	line, _ := json.Marshal(m) // plain data cannot fail
	line = append(line, '\n')
	_ = l.conn.SetWriteDeadline(time.Now().Add(writePatience))
	var err error
	if len(fds) > 0 {
		_, _, err = l.conn.WriteMsgUnix(line, unix.UnixRights(fds...), nil)
	} else {
		_, err = l.conn.Write(line)
	}
	if err != nil {
		l.conn.Close()
	}
	return err
}
