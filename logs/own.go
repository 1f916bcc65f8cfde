package logs

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/pmgo/pmgo/app"
)

// OwnName stands for pmgo's own log where an app's name would.
const OwnName = "pmgo"

type ownLog struct {
	collector *Collector
	file      *file
	rotation  Rotation
}

// OwnLog returns a writer for pmgo's own log, which is rotated and can be
// followed like an app's. Each Write must be whole lines.
func (c *Collector) OwnLog(path string) io.Writer {
	defaults := app.New()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.own = &ownLog{c, c.use(path), Rotation{MaxSize: int64(defaults.LogMaxSize), MaxFiles: defaults.LogMaxFiles}}
	return c.own
}

func (o *ownLog) Write(text []byte) (int, error) {
	c := o.collector
	rest := text
	err := c.withFile(context.Background(), o.file.path, func(f *file) (err error) {
		now := time.Now()
		f.refresh()
		c.makeRoom(f, len(text), o.rotation, now)
		rest, err = f.append(text)
		c.followers.publish(Chunk{Origin: Origin{ID: -1, Name: OwnName}, Time: now, Text: text}, f)
		return err
	})
	return len(text) - len(rest), err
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
