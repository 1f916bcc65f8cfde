package keeper

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/pmgo/pmgo/internal/descriptor"
	"github.com/pmgo/pmgo/internal/home"
)

// ErrRunning means that another daemon serves the home.
var ErrRunning = errors.New("a daemon is already running")

// claimPatience bounds the wait for a predecessor that is on its way out.
const claimPatience = 30 * time.Second

// claim is the sole right to a home.
type claim struct {
	home          home.Dir
	lock, control int
}

func claimHome(ctx context.Context, dir home.Dir) (*claim, error) {
	if err := dir.Create(); err != nil {
		return nil, err
	}
	lock, err := syscall.Open(dir.Lock(), syscall.O_RDWR|syscall.O_CREAT|syscall.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot open %q: %w", dir.Lock(), err)
	}
	c := &claim{home: dir, lock: lock}
	if err = c.awaitLock(ctx); err == nil {
		err = c.listen()
	}
	if err != nil {
		_ = syscall.Close(lock)
		return nil, fmt.Errorf("cannot start a daemon in %q: %w", dir, err)
	}
	return c, nil
}

// awaitLock waits only while the lock's holder has no socket: it is then just
// starting or just ending.
func (c *claim) awaitLock(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, claimPatience)
	defer cancel()
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		if err := syscall.Flock(c.lock, syscall.LOCK_EX|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		if conn, err := net.Dial("unix", c.home.Socket()); err == nil {
			conn.Close()
			return fmt.Errorf("%w; end it with `pmgo kill`, or set %s to another home", ErrRunning, home.Var)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return fmt.Errorf("another holds its lock but has no socket; end the process named in %q", c.home.PidFile())
		}
	}
}

func (c *claim) listen() (err error) {
	c.control, err = syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC|syscall.SOCK_NONBLOCK, 0)
	if err != nil {
		return err
	}
	_ = os.Remove(c.home.Socket())
	// Linux gives the file the socket's mode, so it is never open to others.
	if err = syscall.Fchmod(c.control, 0o600); err == nil {
		err = syscall.Bind(c.control, &syscall.SockaddrUnix{Name: c.home.Socket()})
	}
	if err == nil {
		err = syscall.Listen(c.control, 4096)
	}
	if err != nil {
		_ = syscall.Close(c.control)
		return fmt.Errorf("cannot listen on %q: %w", c.home.Socket(), err)
	}
	return nil
}

// writePid overwrites the file in place, which works on a full disk too.
func (c *claim) writePid(pid int) error {
	file, err := os.OpenFile(c.home.PidFile(), os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	defer file.Close()
	n, err := file.WriteString(strconv.Itoa(pid) + "\n")
	if err != nil {
		return err
	}
	return file.Truncate(int64(n))
}

func (c *claim) release() {
	vacate(c.home)
	descriptor.CloseAll([]int{c.control, c.lock})
}

// vacate removes the signs of a running daemon. The caller holds the lock.
func vacate(dir home.Dir) {
	_ = os.Remove(dir.Socket())
	_ = os.Remove(dir.PidFile())
}
