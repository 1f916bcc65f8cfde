package logs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// idleTime is how long a file stays open, at least, after its last line.
const idleTime = 5 * time.Second

// A turn is a lock that the worker never waits for, so that a stuck file holds
// up only those who write to it. Collector.mu guards waiters.
type turn struct {
	held    chan struct{}
	waiters []*stream
}

func newTurn() turn { return turn{held: make(chan struct{}, 1)} }

func (t *turn) try() bool {
	select {
	case t.held <- struct{}{}:
		return true
	default:
		return false
	}
}

func enlist(list []*stream, s *stream) []*stream {
	if slices.Contains(list, s) {
		return list
	}
	return append(list, s)
}

// pass ends a turn, and puts those who waited first. The caller holds c.mu.
func (c *Collector) pass(t *turn) {
	<-t.held
	c.hurry(t.waiters...)
	t.waiters = nil
}

// use returns the file for a path, until leave. The caller holds c.mu.
func (c *Collector) use(path string) *file {
	f := c.files[path]
	if f == nil {
		f = &file{turn: newTurn(), path: path, loss: c.unmarked[path]}
		delete(c.unmarked, path)
		c.files[path] = f
	}
	f.users++
	return f
}

// leave forgets a file with its last user. The caller holds c.mu.
func (c *Collector) leave(f *file) {
	if f.users--; f.users > 0 {
		return
	}
	delete(c.files, f.path)
	if f.saved && !c.closed {
		c.vault.Delete(linePrefix + f.path)
	}
	if f.dropped > 0 {
		c.unmarked[f.path] = f.loss
	}
	if f.out != nil {
		// On a network file system even this can hang.
		go f.close()
	}
}

// withFile calls do between two batches for the file at path.
func (c *Collector) withFile(ctx context.Context, path string, do func(*file) error) error {
	c.mu.Lock()
	f := c.use(path)
	c.mu.Unlock()
	var err error
	select {
	case f.held <- struct{}{}:
		err = do(f)
		c.mu.Lock()
		c.pass(&f.turn)
	case <-ctx.Done():
		err = context.Cause(ctx)
		c.mu.Lock()
	}
	c.leave(f)
	c.mu.Unlock()
	return err
}

// sweepSoon arranges for idle files to be closed. The caller holds c.mu.
func (c *Collector) sweepSoon() {
	if !c.sweeping && !c.closed {
		c.sweeping = true
		time.AfterFunc(idleTime, c.sweep)
	}
}

func (c *Collector) sweep() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sweeping = false
	for _, f := range c.files {
		if !f.try() {
			c.sweepSoon()
			continue
		}
		if f.used {
			f.used = false
			c.sweepSoon()
		} else if out := f.out; out != nil && !f.special {
			f.out = nil
			go out.Close()
		}
		c.pass(&f.turn)
	}
}

// Reopen creates the files that have been moved away, and lets go of the old
// ones. Writing a line does the same.
func (c *Collector) Reopen() {
	c.mu.Lock()
	paths := slices.Collect(maps.Keys(c.files))
	c.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), closePatience)
	defer cancel()
	for _, path := range paths {
		_ = c.withFile(ctx, path, func(f *file) error {
			if f.refresh(); !f.special {
				f.close()
			}
			return nil
		})
	}
}

// Flush empties a log, and removes the files that were rotated out of it.
func (c *Collector) Flush(ctx context.Context, paths ...string) error {
	var problems []error
	var folders listings
	for _, path := range paths {
		if nowhere(path) || ownDescriptor(path) != 0 {
			continue
		}
		err := c.withFile(ctx, path, func(*file) error { return c.empty(path, &folders) })
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errNotAFile) {
			problems = append(problems, fmt.Errorf("cannot empty the log %q: %w", path, cause(err)))
		}
	}
	return errors.Join(problems...)
}

func (c *Collector) empty(path string, folders *listings) error {
	p, err := locate(path, false)
	if err != nil {
		return err
	}
	defer p.close()
	archives, err := folders.archives(p, c.rotations.Load())
	for _, a := range archives {
		err = errors.Join(err, a.remove(p))
	}
	if err != nil {
		return err
	}
	out, _, err := p.openRegular(unix.O_WRONLY | unix.O_TRUNC)
	if err != nil {
		return err
	}
	return out.Close()
}
