package keeper

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/internal/home"
)

// How a daemon is started. Like the kinds of message, these never change.
const (
	linkVar  = "PMGO_KEEPER"
	linkFD   = 3
	binaryFD = 4
)

// daemon is one run of the keeper's child.
type daemon struct {
	pid     int
	started time.Time
	conn    conn
	inbox   chan message // nil once read to its end
	offers  chan Exit
	sending chan struct{} // closed when the keeper's descriptors are no longer in use

	announced bool // in the pid file
	ready     bool
	reaped    bool
	status    syscall.WaitStatus
	failure   string // in its own words, or why the keeper killed it
	quit      *int
	upgrade   int // the next binary, or zero
}

// openBinary pins a program, so that it can be run after its file is replaced.
func openBinary(path string) (int, error) {
	fd, err := syscall.Open(path, unix.O_PATH|syscall.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	var stat syscall.Stat_t
	if syscall.Fstat(fd, &stat) != nil || stat.Mode&syscall.S_IFMT != syscall.S_IFREG || stat.Mode&0o111 == 0 {
		_ = syscall.Close(fd)
		return 0, errors.New("it is not an executable file")
	}
	return fd, nil
}

// spawn starts a daemon, and sends it the handover in the background.
func spawn(o Options, binary int, handover []message) (*daemon, error) {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_SEQPACKET|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer syscall.Close(pair[1])
	c, err := newConn(pair[0])
	if err != nil {
		return nil, err
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		c.Close()
		return nil, err
	}
	defer null.Close()
	files := []uintptr{null.Fd(), 1, 2, linkFD: uintptr(pair[1]), binaryFD: uintptr(binary)}
	if o.Detached {
		if log, err := openLog(o.Home); err == nil {
			defer log.Close()
			files[2] = log.Fd()
		}
	}
	env := append(environWithout(home.Var, linkVar), home.Var+"="+string(o.Home), linkVar+"=1")
	pid, err := forkExec(fmt.Sprint("/proc/self/fd/", binaryFD), o.Args, env, files)
	if err != nil {
		c.Close()
		return nil, err
	}
	d := &daemon{
		pid: pid, started: time.Now(), conn: c,
		inbox: make(chan message), offers: make(chan Exit), sending: make(chan struct{}),
	}
	go d.read(d.inbox)
	go d.write(handover)
	return d, nil
}

// forkExec starts a program in a session of its own, in the root folder and
// with no signal blocked.
func forkExec(path string, args, env []string, files []uintptr) (int, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var mask unix.Sigset_t
	if unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{}, &mask) == nil {
		defer func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &mask, nil) }()
	}
	return syscall.ForkExec(path, args, &syscall.ProcAttr{Dir: "/", Env: env, Files: files, Sys: &syscall.SysProcAttr{Setsid: true}})
}

// growDescriptorTable makes room for a thousand workers at once. Each doubling
// would otherwise stall a start for some 10 ms, while the kernel waits until no
// thread can be reading the old table.
func growDescriptorTable() {
	if fd, err := unix.FcntlInt(2, unix.F_DUPFD_CLOEXEC, 4095); err == nil {
		unix.Close(fd)
	}
}

func environWithout(names ...string) []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(names, name)
	})
}

func openLog(dir home.Dir) (*os.File, error) {
	return os.OpenFile(dir.Log(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
}

func (d *daemon) read(inbox chan<- message) {
	defer close(inbox)
	for m := range d.conn.receive {
		inbox <- m
	}
}

// write runs apart from the keeper's loop, which a stuck daemon must not block.
func (d *daemon) write(handover []message) {
	defer close(d.sending)
	for _, m := range handover {
		if d.conn.send(m) != nil {
			// Half a handover is none: make the daemon give up.
			_ = d.conn.CloseWrite()
			break
		}
	}
	for exit := range d.offers {
		_ = d.conn.send(exit.message())
	}
}

func (d *daemon) signal(sig syscall.Signal) {
	if !d.reaped {
		_ = syscall.Kill(d.pid, sig)
	}
}

// over reports whether the daemon has exited and all it said has been heard.
func (d *daemon) over() bool { return d.reaped && d.inbox == nil }

func (d *daemon) close() {
	d.conn.Close()
	close(d.offers)
	<-d.sending
}

// killed reports whether something other than the keeper ended the daemon
// with a signal that says nothing about the daemon's own health.
func (d *daemon) killed() bool {
	sig := d.status.Signal()
	return d.failure == "" && (sig == syscall.SIGKILL || sig == syscall.SIGTERM)
}

// cause says why the daemon ended.
func (d *daemon) cause() string {
	switch {
	case d.failure != "":
		return d.failure
	case d.status.Signaled():
		return "it was ended by " + unix.SignalName(d.status.Signal())
	default:
		return fmt.Sprint("it exited with code ", d.status.ExitStatus())
	}
}
