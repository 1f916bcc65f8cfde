package logs

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// backlog is how far a follower may fall behind before it misses lines.
	backlog = 4 << 20
	// chunkCost is what a queued chunk takes beside its text.
	chunkCost = 256
)

// Origin is one stream of one instance.
type Origin struct {
	// ID is -1 for pmgo's own log, and for a file that instances share.
	ID     int
	Name   string
	Stderr bool
}

// A Chunk is text from one origin, as it stands in the log file.
type Chunk struct {
	Origin
	// Time is zero for history.
	Time time.Time
	// Text is whole lines. Only if the last is very long or unfinished does it
	// lack its newline, and then the origin's next chunk goes on with it.
	Text []byte
	// Records says that the lines are JSON records.
	Records bool
	// Missed counts the lines before these that a slow follower did not get.
	Missed uint64
	// Cursor is the place after Text, if it is in a file.
	Cursor Cursor
}

// A Cursor is a place in a log that can be found again after a rotation.
type Cursor struct {
	Path string
	// Offset is in the file that had the path at Time.
	Time   time.Time
	Offset int64
}

type followers struct {
	mu   sync.Mutex
	list []*follower
}

// A follower queues live lines for one reader, and never makes an app wait.
type follower struct {
	all   *followers
	wants func(Origin) bool
	ready chan struct{}

	// followers.mu guards the rest.
	queue  []Chunk
	queued int
	// gaps finds the queued chunk that counts an origin's missed lines.
	gaps map[Origin]int
}

func (all *followers) add(wants func(Origin) bool) *follower {
	f := &follower{all: all, wants: wants, ready: make(chan struct{}, 1), gaps: map[Origin]int{}}
	all.mu.Lock()
	defer all.mu.Unlock()
	all.list = append(all.list, f)
	return f
}

func (f *follower) close() {
	f.all.mu.Lock()
	defer f.all.mu.Unlock()
	f.all.list = slices.DeleteFunc(f.all.list, func(other *follower) bool { return other == f })
}

// publish hands out a chunk that has just been written to in, which may be nil.
// The caller has that file's turn.
func (all *followers) publish(chunk Chunk, in *file) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(all.list) == 0 || len(chunk.Text) == 0 {
		return
	}
	if in != nil && !in.special {
		chunk.Cursor = Cursor{Path: in.path, Time: in.now(), Offset: in.size}
	}
	borrowed := true
	for _, f := range all.list {
		if !f.wants(chunk.Origin) {
			continue
		}
		if f.queued+len(chunk.Text) > backlog {
			f.miss(chunk)
		} else {
			if borrowed {
				chunk.Text, borrowed = bytes.Clone(chunk.Text), false
			}
			f.push(chunk)
		}
		select {
		case f.ready <- struct{}{}:
		default:
		}
	}
}

func (f *follower) push(chunk Chunk) {
	delete(f.gaps, chunk.Origin)
	f.queue = append(f.queue, chunk)
	f.queued += len(chunk.Text) + chunkCost
}

func (f *follower) miss(chunk Chunk) {
	chunk.Missed, chunk.Text = countLines(chunk.Text), nil
	if i, ok := f.gaps[chunk.Origin]; ok {
		chunk.Missed += f.queue[i].Missed
		f.queue[i] = chunk
		return
	}
	f.push(chunk)
	f.gaps[chunk.Origin] = len(f.queue) - 1
}

func (f *follower) next(ctx context.Context) ([]Chunk, error) {
	select {
	case <-f.ready:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	f.all.mu.Lock()
	defer f.all.mu.Unlock()
	chunks := f.queue
	f.queue, f.queued = nil, 0
	clear(f.gaps)
	return chunks, nil
}

// skip forgets the queued chunks of a file, since history has them. The caller
// has that file's turn.
func (f *follower) skip(path string) {
	f.all.mu.Lock()
	defer f.all.mu.Unlock()
	f.queue = slices.DeleteFunc(f.queue, func(chunk Chunk) bool {
		if chunk.Cursor.Path == path {
			f.queued -= len(chunk.Text) + chunkCost
		}
		return chunk.Cursor.Path == path
	})
	clear(f.gaps)
}
