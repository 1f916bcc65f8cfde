package logs

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// A rotated file is named for when it ended, in UTC. Rotation is then one
	// rename, which no crash can leave half done and no reader can trip over.
	archiveLayout = ".20060102T150405.000000Z"
	packedSuffix  = ".gz"
	partSuffix    = ".gz.part"
	rotationRetry = 10 * time.Second
)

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
	ended := time.Now().Truncate(time.Microsecond)
	if !ended.After(f.rotated) {
		ended = f.rotated.Add(time.Microsecond)
	}
	if err := p.rename(p.name + ended.UTC().Format(archiveLayout)); err != nil {
		return err
	}
	f.rotated = ended
	if fresh, err := p.create(&old); err == nil {
		fresh.Close()
	}
	f.refresh()
	return nil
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

// An archive is a rotated file. On disk it has its name, or that and a suffix.
type archive struct {
	name  string
	ended time.Time
}

func (a archive) remove(beside place) error {
	var problems []error
	for _, suffix := range []string{"", partSuffix, packedSuffix} {
		if err := beside.sibling(a.name + suffix).remove(); !errors.Is(err, fs.ErrNotExist) {
			problems = append(problems, err)
		}
	}
	return errors.Join(problems...)
}

// listings remembers the last folder read, since a thousand logs may share it.
type listings struct {
	key   [3]uint64
	byLog map[string][]archive
}

// archives returns those of the log at p, oldest first. The folder is read
// again when the count of rotations has moved.
func (l *listings) archives(p place, rotations uint64) ([]archive, error) {
	folder := p.sibling(".")
	st, err := folder.stat()
	if err != nil {
		return nil, err
	}
	if key := [3]uint64{st.Dev, st.Ino, rotations}; key != l.key {
		byLog, err := readArchives(folder)
		if err != nil {
			return nil, err
		}
		l.key, l.byLog = key, byLog
	}
	return l.byLog[p.name], nil
}

func readArchives(folder place) (map[string][]archive, error) {
	fd, err := folder.open(unix.O_RDONLY | unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	dir := os.NewFile(uintptr(fd), folder.name)
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	for i, name := range names {
		names[i] = strings.TrimSuffix(strings.TrimSuffix(name, partSuffix), packedSuffix)
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		return len(name) <= len(archiveLayout) || !strings.HasSuffix(name, "Z")
	})
	slices.Sort(names)
	byLog := map[string][]archive{}
	for _, name := range slices.Compact(names) {
		log := name[:len(name)-len(archiveLayout)]
		if ended, err := time.Parse(archiveLayout, name[len(log):]); err == nil {
			byLog[log] = append(byLog[log], archive{name, ended})
		}
	}
	return byLog, err
}
