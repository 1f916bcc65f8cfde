package watch

import (
	"fmt"
	"os"
	"sync"
	"time"
)

const (
	// minDelay lets an editor or compiler finish what it is writing.
	minDelay = 100 * time.Millisecond
	// maxPostponement keeps a file that is never quiet from hiding all changes.
	maxPostponement = 5 * time.Second

	// A file that sets off loopLength restarts, each within loopGap of the one
	// before, is most likely written by the app. It is muted until it has been
	// quiet for loopRest.
	loopLength = 10
	loopGap    = 3 * time.Second
	loopRest   = 10 * time.Second
)

// debounce turns a burst of changes into one call.
type debounce struct {
	config Config

	mu      sync.Mutex
	timer   *time.Timer
	stopped bool
	// first and last are the ends of the burst under way, if first is set.
	first, last string
	began       time.Time

	fired     time.Time
	firedFor  string
	streak    int
	mutedTill map[string]time.Time
}

func newDebounce(config Config) *debounce {
	config.Delay = max(config.Delay, minDelay)
	d := &debounce{config: config, fired: time.Now(), mutedTill: map[string]time.Time{}}
	d.timer = time.AfterFunc(time.Hour, d.fire)
	d.timer.Stop()
	return d
}

func (d *debounce) note(path string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	if now.Before(d.mutedTill[path]) {
		d.mutedTill[path] = now.Add(loopRest)
		return
	}
	delete(d.mutedTill, path)
	if d.first == "" {
		d.first, d.began = path, now
	}
	d.last = path
	if !d.stopped && now.Sub(d.began) < maxPostponement {
		d.timer.Reset(d.config.Delay)
	}
}

func (d *debounce) fire() {
	path, looping := d.take()
	if path == "" {
		return
	}
	if rel, ok := below(path, d.config.Dir); ok && rel != "" {
		path = rel
	}
	d.config.Changed(path)
	if looping {
		d.problem(fmt.Errorf("cannot go on watching %q: it changed after each of %d restarts in a row, so it is left alone until it has been quiet for %s; if the app writes it, add it to ignore_watch", path, loopLength, loopRest))
	}
}

// take ends the burst, and returns the path to name for it.
func (d *debounce) take() (path string, looping bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if path, d.first = d.first, ""; path == "" || d.stopped {
		return "", false
	}
	// A save by rename begins with a temporary file and ends with the real one.
	if _, err := os.Lstat(path); err != nil {
		path = d.last
	}
	if path != d.firedFor || d.began.Sub(d.fired) > loopGap {
		d.streak = 0
	}
	d.fired, d.firedFor = time.Now(), path
	if d.streak++; d.streak < loopLength {
		return path, false
	}
	d.mutedTill[path] = d.fired.Add(loopRest)
	return path, true
}

// settled is when the app last heard of every change.
func (d *debounce) settled() time.Time {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.fired
}

func (d *debounce) problem(err error) {
	d.mu.Lock()
	stopped := d.stopped
	d.mu.Unlock()
	if !stopped && d.config.Problem != nil {
		d.config.Problem(err)
	}
}

func (d *debounce) stop() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stopped = true
	d.timer.Stop()
}
