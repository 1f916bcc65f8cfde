package logs

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/pmgo/pmgo/internal/descriptor"
)

// recover resumes all that an earlier daemon left in the vault. The caller
// holds c.mu.
func (c *Collector) recover() {
	for name, item := range c.vault.Take(runPrefix) {
		var set settings
		run, err := strconv.ParseUint(strings.TrimPrefix(name, runPrefix), 16, 64)
		if err != nil || len(item.FDs) != 2 || json.Unmarshal(item.Data, &set) != nil {
			descriptor.CloseAll(item.FDs)
		} else if k, err := c.add(run, set, item.FDs); err == nil {
			k.orphan = true
			continue
		}
		c.vault.Delete(name)
	}
	for name, item := range c.vault.Take(linePrefix) {
		if f := c.files[strings.TrimPrefix(name, linePrefix)]; f != nil && json.Unmarshal(item.Data, &f.line) == nil {
			f.saved = true
			c.resumeLine(f)
		} else {
			c.vault.Delete(name)
		}
	}
	for name, item := range c.vault.Take(journalPrefix) {
		c.resumeJournal(name, item.FDs)
		descriptor.CloseAll(item.FDs)
	}
	for name, item := range c.vault.Take(tidyPrefix) {
		var r Rotation
		if json.Unmarshal(item.Data, &r) == nil {
			c.tidySoon(strings.TrimPrefix(name, tidyPrefix), r)
		}
	}
}

func (c *Collector) stream(id streamID) *stream {
	k := c.captures[id.Run]
	switch {
	case k == nil:
		return nil
	case id.Stderr:
		return &k.streams[1]
	}
	return &k.streams[0]
}

// resumeLine lets a stream go on with the line that it has open in f.
func (c *Collector) resumeLine(f *file) {
	if s := c.stream(f.line.Stream); s != nil {
		s.midLine = true
		f.reserver, f.opened, f.reserved = s.id, time.Now(), time.Now().Add(linePause)
	}
}

// resumeJournal finishes a batch in the background, as its file may be stuck.
func (c *Collector) resumeJournal(name string, fds []int) {
	if len(fds) != 1 {
		return
	}
	j, err := mapJournal(name, fds[0])
	if err != nil {
		c.vault.Delete(name)
		return
	}
	s := c.stream(j.stream)
	if j.stage.Load() == idle || s == nil || !c.claim(s) {
		j.discard(c.vault)
		return
	}
	c.jobs.Go(func() {
		defer j.discard(c.vault)
		b := batch{Collector: c, journal: j, s: s, now: time.Now(), more: true}
		b.replay()
		c.mu.Lock()
		defer c.mu.Unlock()
		c.settle(&b)
	})
}

// replay appends what each file still lacks.
func (b *batch) replay() {
	s, j := b.s, b.journal
	if j.stage.Load() == writing {
		for i, f := range s.files {
			w := &j.writes[i]
			if f.refresh(); f.inode != w.inode || f.size < w.size {
				w.size, w.inode = f.size, f.inode
			}
			b.write(f, w, f.size-w.size)
			b.reserve(f, true)
		}
	}
	j.take(s.pipe)
	b.taken, s.midLine = j.input[:j.size], j.end.size > 0
}

// Adopt claims the capture of a run that an earlier daemon started. It goes on
// with the settings that it had, and is nil if its pipes are gone.
func (c *Collector) Adopt(run uint64) *Capture {
	c.mu.Lock()
	defer c.mu.Unlock()
	k := c.captures[run]
	if k != nil {
		k.orphan = false
	}
	return k
}

// Recovered writes out and drops the captures that nobody has adopted.
func (c *Collector) Recovered() {
	for _, k := range c.capturesWhere(func(k *Capture) bool { return k.orphan }) {
		k.finish()
	}
}
