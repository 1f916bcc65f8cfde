package logs

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/descriptor"
)

// Source is an instance whose output is captured.
type Source struct {
	ID    int
	Spec  *app.Spec
	Paths Paths
}

// Log describes the history of one of the source's streams.
func (s Source) Log(stderr bool) Log {
	log := Log{ID: s.ID, Name: s.Spec.Name, Stderr: stderr, Path: s.Paths.history()[0], Format: FormatOf(s.Spec)}
	if stderr {
		log.Path = s.Paths.history()[1]
	}
	return log
}

// settings is what a capture needs of its Source. The vault keeps it, so a run
// is written out even if the next daemon no longer knows of it.
type settings struct {
	ID       int      `json:"id"`
	Name     string   `json:"name"`
	Paths    Paths    `json:"paths"`
	Format   Format   `json:"format"`
	Rotation Rotation `json:"rotation"`
	Silent   bool     `json:"silent,omitempty"`
}

// A Capture is the output of one run.
type Capture struct {
	collector *Collector
	run       uint64
	settings
	layout  Layout
	streams [2]stream
	done    chan struct{}

	// Collector.mu guards the rest.
	orphan, closing bool
	tail, errTail   tail
}

type streamID struct {
	Run    uint64 `json:"run"`
	Stderr bool   `json:"stderr"`
}

// A stream is one pipe.
type stream struct {
	capture *Capture
	id      streamID
	pipe    int
	// path is the stream's own file, which then is files[0], or empty.
	path  string
	files []*file
	turns []*turn

	// Collector.mu guards these.
	queued, busy, again, released bool
	alarm                         *time.Timer
	alarmAt                       time.Time

	// The rest belongs to whoever set busy.
	capacity int
	// held is when the unfinished line at the front of the pipe was first seen.
	held time.Time
	// midLine says that the last batch ended within a line.
	midLine bool
	// drained counts the bytes taken since the capture was closed.
	drained int
}

func (s *stream) origin() Origin {
	return Origin{ID: s.capture.ID, Name: s.capture.Name, Stderr: s.id.Stderr}
}

func runItem(run uint64) string { return runPrefix + strconv.FormatUint(run, 16) }

// Capture opens the pipes for a run. It returns their blocking write ends,
// which the caller closes after the fork.
func (c *Collector) Capture(run uint64, source Source) (capture *Capture, stdout, stderr int, err error) {
	spec := source.Spec
	set := settings{
		ID: source.ID, Name: spec.Name, Paths: source.Paths, Format: FormatOf(spec), Silent: spec.DisableLogs,
		Rotation: Rotation{MaxSize: int64(spec.LogMaxSize), MaxFiles: spec.LogMaxFiles},
	}
	readers, writers, err := openPipes()
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		if capture, err = c.add(run, set, readers); err != nil {
			descriptor.CloseAll(writers)
		}
	}
	if err != nil {
		return nil, -1, -1, fmt.Errorf("cannot capture the output of %q: %w", spec.Name, err)
	}
	c.save(runItem(run), set, readers...)
	return capture, writers[0], writers[1], nil
}

func (c *Collector) save(name string, v any, fds ...int) {
	data, _ := json.Marshal(v)
	c.vault.Put(name, data, fds...)
}

func openPipes() (readers, writers []int, err error) {
	for range 2 {
		var ends [2]int
		if err = unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
			descriptor.CloseAll(append(readers, writers...))
			return nil, nil, err
		}
		_, _ = unix.FcntlInt(uintptr(ends[0]), unix.F_SETFL, unix.O_NONBLOCK)
		readers, writers = append(readers, ends[0]), append(writers, ends[1])
	}
	return readers, writers, nil
}

// add takes over two pipes, also when it fails. The caller holds c.mu.
func (c *Collector) add(run uint64, set settings, pipes []int) (*Capture, error) {
	for _, pipe := range pipes {
		// Edge-triggered, since an unfinished line is left in its pipe.
		event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET, Fd: int32(pipe)}
		err := os.ErrClosed
		if !c.closed {
			err = unix.EpollCtl(c.epollFD, unix.EPOLL_CTL_ADD, pipe, &event)
		}
		if err != nil {
			descriptor.CloseAll(pipes)
			return nil, err
		}
	}
	k := &Capture{collector: c, run: run, settings: set, layout: ParseLayout(set.Format.Date), done: make(chan struct{})}
	for i, path := range set.Paths.history() {
		s := &k.streams[i]
		*s = stream{capture: k, id: streamID{Run: run, Stderr: i == 1}, pipe: pipes[i]}
		if c.isFile(path) {
			s.path = path
		}
		for _, path := range slices.Compact([]string{path, set.Paths.Combined}) {
			if c.isFile(path) {
				f := c.use(path)
				s.files, s.turns = append(s.files, f), append(s.turns, &f.turn)
			}
		}
		if c.console != nil {
			s.turns = append(s.turns, &c.consoleTurn)
		}
		c.streams[int32(s.pipe)] = s
	}
	if c.dropped[set.ID].name != set.Name {
		delete(c.dropped, set.ID)
	}
	c.captures[run] = k
	return k, nil
}

// isFile is false for /dev/stdout when the console prints each line there anyway.
func (c *Collector) isFile(path string) bool {
	return !nowhere(path) && (c.console == nil || ownDescriptor(path) == 0)
}

// Close writes out what the pipes hold, without waiting for their end, and
// releases them. If a file is stuck, that goes on after Close has returned.
func (k *Capture) Close() {
	if k.finish() {
		return
	}
	select {
	case <-k.done:
	case <-k.collector.background.Done():
	case <-time.After(closePatience):
	}
}

// finish starts to close, and reports whether there was nothing to wait for.
func (k *Capture) finish() bool {
	c := k.collector
	c.mu.Lock()
	defer c.mu.Unlock()
	k.closing = true
	for i := range k.streams {
		s := &k.streams[i]
		if s.released || c.closed {
			continue
		}
		if waiting, _ := unix.IoctlGetInt(s.pipe, unix.TIOCINQ); waiting == 0 && !s.busy && !s.midLine {
			c.release(s)
		} else {
			c.wake(s)
		}
	}
	return c.captures[k.run] != k
}

// release lets go of a stream that is not busy. The caller holds c.mu.
func (c *Collector) release(s *stream) {
	s.released = true
	if s.alarm != nil {
		s.alarm.Stop()
	}
	if !c.closed {
		// Closing is not enough while the keeper has a copy.
		_ = unix.EpollCtl(c.epollFD, unix.EPOLL_CTL_DEL, s.pipe, nil)
	}
	delete(c.streams, int32(s.pipe))
	unix.Close(s.pipe)
	for _, f := range s.files {
		c.leave(f)
	}
	if k := s.capture; k.streams[0].released && k.streams[1].released {
		if !c.closed {
			c.vault.Delete(runItem(k.run))
		}
		delete(c.captures, k.run)
		close(k.done)
	}
}

// Tail returns the run's last lines from both streams, without their newlines.
func (k *Capture) Tail() [][]byte { return k.lines(&k.tail) }

// ErrTail is Tail for stderr alone.
func (k *Capture) ErrTail() [][]byte { return k.lines(&k.errTail) }

func (k *Capture) lines(t *tail) [][]byte {
	k.collector.mu.Lock()
	defer k.collector.mu.Unlock()
	return t.copy()
}
