package logs

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const rotationRetry = 10 * time.Second

// Rotation says when a file is rotated, and how many old ones are kept.
type Rotation struct {
	// MaxSize is zero for never.
	MaxSize  int64 `json:"max_size"`
	MaxFiles int   `json:"max_files"`
}

// makeRoom rotates f if size more bytes would not fit.
func (c *Collector) makeRoom(f *file, size int, r Rotation, now time.Time) {
	if f.size == 0 || int64(size) <= f.room(r, now) {
		return
	}
	// Said before the rename too, in case this daemon gets no further.
	c.save(tidyPrefix+f.path, r)
	if err := f.rotate(); err != nil {
		f.retry = now.Add(rotationRetry)
		c.report("cannot rotate the log %q: %v; it grows until its folder can be written", f.path, err)
	}
	c.rotations.Add(1)
	c.mu.Lock()
	c.tidySoon(f.path, r)
	c.mu.Unlock()
}

// rotate moves the file aside, and starts one with the same owner and mode.
func (f *file) rotate() error {
	p, err := locate(f.path, false)
	if err != nil {
		return err
	}
	defer p.close()
	old, err := p.stat()
	if err != nil {
		return err
	}
	if _, err := f.append([]byte(f.line.End)); err == nil {
		f.line = openLine{}
	}
	if !f.dated {
		// A folder that cannot be read is reported when it is tidied.
		archives, _ := new(listings).archives(p, 0)
		f.date(archives)
	}
	f.clock = f.now().Add(time.Microsecond)
	if err := p.rename(p.name + f.clock.UTC().Format(archiveLayout)); err != nil {
		return err
	}
	if fresh, err := p.create(&old); err == nil {
		fresh.Close()
	}
	f.refresh()
	return nil
}

// now never runs backwards, so that names and cursors stay in order when the
// machine's clock is set back.
func (f *file) now() time.Time {
	f.advance(time.Now().Truncate(time.Microsecond))
	return f.clock
}

// date moves the clock up to the last of the file's archives.
func (f *file) date(archives []archive) {
	if f.dated = true; len(archives) > 0 {
		f.advance(archives[len(archives)-1].ended)
	}
}

func (f *file) advance(to time.Time) {
	if to.After(f.clock) {
		f.clock = to
	}
}

// create makes a new file with the owner and mode of another.
func (p place) create(like *unix.Stat_t) (*os.File, error) {
	fd, err := p.open(unix.O_WRONLY | unix.O_CREAT | unix.O_EXCL)
	if err != nil {
		return nil, err
	}
	_ = unix.Fchown(fd, int(like.Uid), int(like.Gid))
	_ = unix.Fchmod(fd, like.Mode&0o666)
	return os.NewFile(uintptr(fd), p.name), nil
}
