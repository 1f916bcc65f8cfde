package logs

import (
	"context"
	"fmt"
	"io"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/app"
)

// OwnName stands for pmgo's own log where an app's name would.
const OwnName = "pmgo"

// Own describes pmgo's own log, whose lines begin with the local time.
func Own(path string) Log {
	return Log{ID: -1, Name: OwnName, Path: path, Format: Format{Date: timeFormat}}
}

type ownLog struct {
	collector *Collector
	file      *file
	rotation  Rotation
	// inode is the file that follow last saw. It belongs to whoever has the turn.
	inode uint64
}

// OwnLog returns a writer for pmgo's own log, which is rotated and can be
// followed like an app's. Each Write must be whole lines.
func (c *Collector) OwnLog(path string) io.Writer {
	defaults := app.New()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.own = &ownLog{collector: c, file: c.use(path), rotation: Rotation{MaxSize: int64(defaults.LogMaxSize), MaxFiles: defaults.LogMaxFiles}}
	return c.own
}

func (o *ownLog) Write(text []byte) (int, error) {
	c := o.collector
	rest := text
	err := c.withFile(context.Background(), o.file.path, func(f *file) (err error) {
		now := time.Now()
		o.follow()
		c.makeRoom(f, len(text), o.rotation, now)
		o.follow()
		rest, err = f.append(text)
		c.followers.publish(Chunk{Origin: Own(f.path).Origin, Time: now, Text: text}, f)
		return err
	})
	return len(text) - len(rest), err
}

// follow refreshes the file, and makes a crash report land in a new one if it
// would have in the old. The caller has the turn.
func (o *ownLog) follow() {
	f := o.file
	if f.refresh(); f.out == nil || f.inode == o.inode {
		return
	}
	var st unix.Stat_t
	if unix.Fstat(2, &st) == nil && regular(&st) && st.Ino == o.inode {
		_ = unix.Dup3(int(f.out.Fd()), 2, 0)
	}
	o.inode = f.inode
}

// report tells of a problem in pmgo's own log. It does not wait, as the caller
// may have that file's turn.
func (c *Collector) report(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if own := c.own; own != nil && !c.closed {
		line := time.Now().AppendFormat(nil, time.RFC3339+" ")
		line = fmt.Appendf(line, format+"\n", args...)
		c.jobs.Go(func() { _, _ = own.Write(line) })
	}
}
