package logs

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/internal/keeper"
)

// What the collector keeps in the vault.
const (
	runPrefix     = "logs/run/"
	journalPrefix = "logs/journal-2/"
	linePrefix    = "logs/line/"
	tidyPrefix    = "logs/tidy/"
)

// closePatience bounds every wait for a file that may be stuck.
const closePatience = 3 * time.Second

// A Collector serves the output of all apps. Its methods may be called from
// any goroutine.
type Collector struct {
	vault       keeper.Vault
	console     *Console
	consoleTurn turn
	epollFD     int
	epoll       *os.File
	poller      syscall.RawConn
	// background ends at Close, which waits a while for jobs.
	background context.Context
	stop       context.CancelFunc
	jobs       sync.WaitGroup
	rotations  atomic.Uint64
	followers  followers

	mu       sync.Mutex
	closed   bool
	captures map[uint64]*Capture
	streams  map[int32]*stream
	files    map[string]*file
	// These keep a loss, and a clock that is ahead, of files that nobody uses.
	unmarked map[string]loss
	ahead    map[string]time.Time

	dropped   map[int]tally
	own       *ownLog
	sweeping  bool
	untidy    map[string]Rotation
	tidying   bool
	scheduler scheduler
}

// A tally has the app's name, because ids are used again.
type tally struct {
	name  string
	lines uint64
}

// NewCollector starts collecting, from where an earlier daemon left off. The
// console may be nil.
func NewCollector(vault keeper.Vault, console *Console) (*Collector, error) {
	c := &Collector{
		vault:       vault,
		console:     console,
		consoleTurn: newTurn(),
		captures:    map[uint64]*Capture{},
		streams:     map[int32]*stream{},
		files:       map[string]*file{},
		unmarked:    map[string]loss{},
		ahead:       map[string]time.Time{},
		dropped:     map[int]tally{},
		untidy:      map[string]Rotation{},
	}
	if err := c.openEpoll(); err != nil {
		return nil, fmt.Errorf("cannot collect logs: %w", err)
	}
	j, err := newJournal(vault)
	if err != nil {
		c.epoll.Close()
		return nil, fmt.Errorf("cannot collect logs: %w", err)
	}
	c.background, c.stop = context.WithCancel(context.Background())
	c.mu.Lock()
	defer c.mu.Unlock()
	c.recover()
	c.hire(j)
	return c, nil
}

// openEpoll makes a set that Go's own poller waits for, so it needs no thread.
func (c *Collector) openEpoll() (err error) {
	if c.epollFD, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return err
	}
	if err := unix.SetNonblock(c.epollFD, true); err != nil {
		unix.Close(c.epollFD)
		return err
	}
	c.epoll = os.NewFile(uintptr(c.epollFD), "epoll")
	c.poller, err = c.epoll.SyscallConn()
	return err
}

// Dropped counts the lines of an instance that this daemon could not write.
func (c *Collector) Dropped(id int) uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.dropped[id].lines
}

// Close stops between two batches. The captures still open stay in the vault
// for the next daemon.
func (c *Collector) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closePatience)
	defer cancel()
	for _, capture := range c.capturesWhere(func(k *Capture) bool { return k.closing }) {
		select {
		case <-capture.done:
		case <-ctx.Done():
		}
	}
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.stop()
	c.epoll.Close()
	go func() {
		c.jobs.Wait()
		cancel()
	}()
	<-ctx.Done()

	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.streams {
		if !s.busy {
			c.release(s)
		}
	}
	if c.own != nil {
		c.leave(c.own.file)
		c.own = nil
	}
}

func (c *Collector) capturesWhere(match func(*Capture) bool) (found []*Capture) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, capture := range c.captures {
		if match(capture) {
			found = append(found, capture)
		}
	}
	return found
}
