package logs

import (
	"context"
	"maps"
	"slices"
	"time"
)

// idleTime is how long a file stays open, at least, after its last line.
const idleTime = 5 * time.Second

// use returns the file for a path, until leave. The caller holds c.mu.
func (c *Collector) use(path string) *file {
	f := c.files[path]
	if f == nil {
		f = &file{turn: newTurn(), path: path, loss: c.unmarked[path], clock: c.ahead[path]}
		delete(c.unmarked, path)
		delete(c.ahead, path)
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
	if f.clock.After(time.Now()) {
		c.ahead[f.path] = f.clock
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
	err := f.wait(ctx)
	taken := err == nil
	if taken {
		err = do(f)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if taken {
		c.pass(&f.turn)
	}
	c.leave(f)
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
	paths, own := slices.Collect(maps.Keys(c.files)), c.own
	c.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), closePatience)
	defer cancel()
	for _, path := range paths {
		_ = c.withFile(ctx, path, func(f *file) error {
			f.reopen()
			if own != nil && f == own.file {
				own.follow()
			}
			return nil
		})
	}
}
