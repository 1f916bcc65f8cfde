package logs

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// An unfinished line waits this long for its end. It waits longer where
	// writing it early may split it: in a shared file, or in a JSON record.
	briefHold = 50 * time.Millisecond
	longHold  = 2 * time.Second
	// A line too long for its pipe is written in pieces. Other streams wait for
	// it while it pauses no longer than linePause, up to lineTime in all.
	linePause = time.Second
	lineTime  = 10 * time.Second
	// drainLimit is all that a pipe can hold. More than that after Close comes
	// from a process that outlived the run.
	drainLimit = 1 << 20
	// widePipe lets an app write the next batch while this one is served.
	widePipe = 2 * batchSize
)

// A batch is one turn of one stream, which has been claimed.
type batch struct {
	*Collector
	journal         *journal
	s               *stream
	closing, shared bool
	// continues says that the first line began in an earlier batch.
	continues bool
	now       time.Time

	// What came of it: the bytes taken from the pipe, the lines lost, and whether
	// the stream has ended, has more at once, or is due again later.
	taken          []byte
	lost           uint64
	finished, more bool
	due            time.Time
}

func (b *batch) serve() {
	s, j := b.s, b.journal
	b.now = time.Now()
	waiting := j.peek(s.pipe)
	if b.closing && s.drained >= drainLimit {
		waiting = nil
	}
	if len(waiting) == 0 && (!b.closing || !s.midLine) {
		b.finished = b.closing
		return
	}
	s.widen(len(waiting))
	text, long := b.choose(waiting)
	if len(text) == 0 && !b.closing || b.mustWait() {
		return
	}
	b.plan(text, long)
	b.continues, s.midLine = s.midLine, j.end.size > 0
	b.mirror()
	j.stage.Store(writing)
	for i, f := range s.files {
		b.write(f, &j.writes[i], 0)
		b.reserve(f, long)
	}
	b.announce()
	j.take(s.pipe)

	b.taken, s.held = waiting[:j.size], time.Time{}
	// Only a pipe that has been seen empty is sure to give another event.
	b.more = true
	if b.closing {
		s.drained += len(b.taken)
	}
}

// widen gives an app that fills its pipe a larger one, if Linux allows it.
func (s *stream) widen(waiting int) {
	if s.capacity == 0 {
		s.capacity, _ = unix.FcntlInt(uintptr(s.pipe), unix.F_GETPIPE_SZ, 0)
	}
	if waiting > pipeSize*7/8 && s.capacity == pipeSize {
		_, _ = unix.FcntlInt(uintptr(s.pipe), unix.F_SETPIPE_SZ, widePipe)
		s.capacity = widePipe
	}
}

// choose picks what to write now: whole lines, a piece of a line so long that
// it would block the app, or an unfinished line that has waited enough.
func (b *batch) choose(waiting []byte) (text []byte, long bool) {
	s, json := b.s, b.s.capture.Format.JSON
	if lines := wholeLines(waiting); len(lines) > 0 || len(waiting) == 0 {
		return lines, false
	}
	// A pipe counts pages, so it can be full with under half of its bytes. The
	// tiny ones that Linux gives a user with many pipes can be full with any.
	if len(waiting) >= pipeSize/4 || s.capacity < pipeSize && !b.closing && len(waiting) >= 4 {
		return wholeRunes(waiting), true
	}
	if s.held.IsZero() {
		s.held = b.now
	}
	hold := briefHold
	if b.shared || json {
		hold = longHold
	}
	if waited := b.now.Sub(s.held); waited < hold && !b.closing {
		// Linux gives no event when one big write fills a pipe that was not empty.
		b.due = b.now.Add(min(max(waited, time.Millisecond/4), hold-waited, linePause/4))
		return nil, false
	}
	return waiting, false
}

// mustWait reports whether another stream is in the middle of a long line.
func (b *batch) mustWait() bool {
	for _, f := range b.s.files {
		if f.line.End != "" && f.line.Stream != b.s.id && b.now.Before(f.reserved) {
			f.behind, b.due = enlist(f.behind, b.s), f.reserved
			return true
		}
	}
	return false
}

// plan fills the journal with as much of text as fits the files, and rotates
// those that are full.
func (b *batch) plan(text []byte, long bool) {
	s, k, j := b.s, b.s.capture, b.journal
	limit := int64(bodyLimit)
	for _, f := range s.files {
		f.refresh()
		limit = min(limit, max(f.room(k.Rotation, b.now), 0))
		if f.special {
			limit = min(limit, pipeSize) // a slow reader has fifoPatience for each batch
		}
	}
	frame := &j.frame
	frame.set(k.Format.JSON, k.layout, s.origin(), b.now)
	j.stream, j.size = s.id, int64(len(text))
	open := unfinished(text)
	if j.framed = len(frame.head) > 0 || j.size > limit; j.framed {
		body, used := frame.append(j.output[:0], text, int(limit))
		if open && frame.json && !long {
			body, open = append(body, frame.end...), false
		}
		j.size, j.bodySize = int64(used), int64(len(body))
	}
	if j.end.set(nil); open {
		j.end.set(frame.end)
	}
	for i, f := range s.files {
		b.planWrite(f, &j.writes[i])
	}
}

func (b *batch) planWrite(f *file, w *write) {
	s, k, j := b.s, b.s.capture, b.journal
	lead := w.lead.text[:0]
	w.skip = 0
	switch mine := f.line.Stream == s.id; {
	case j.size == 0:
		// The run has ended in mid-line, which leaves only a record to finish.
		if mine && k.Format.JSON {
			lead = append(lead, f.line.End...)
		}
	case mine && f.dropped == 0:
		w.skip = int64(len(j.frame.head))
	default:
		b.makeRoom(f, len(j.body()), k.Rotation, b.now)
		lead = append(lead, f.line.End...)
		if f.dropped > 0 {
			lead, _ = j.frame.append(lead, fmt.Appendf(nil, "[pmgo] dropped %s: %.200v\n", plural(f.dropped), f.cause), 0)
		}
	}
	w.inode, w.size = f.inode, f.size
	w.lead.set(lead)
}

func plural(lines uint64) string {
	if lines == 1 {
		return "1 line"
	}
	return fmt.Sprint(lines, " lines")
}

// write carries out the part of w that follows its first done bytes.
func (b *batch) write(f *file, w *write, done int64) {
	j := b.journal
	lead, body := w.lead.bytes(), j.body()[w.skip:]
	_, err := f.append(lead[min(done, w.lead.size):])
	if err == nil && len(lead) > 0 {
		f.line, f.dropped = openLine{}, 0
	}
	rest := body[min(max(done-w.lead.size, 0), int64(len(body))):]
	if err == nil {
		rest, err = f.append(rest)
	}
	switch {
	case err != nil:
		b.drop(f, rest, err)
	case j.end.size > 0:
		f.line, f.cause = openLine{Stream: b.s.id, End: string(j.end.bytes())}, nil
	case j.size > 0:
		f.line, f.cause = openLine{}, nil
	}
	if open := f.line.Stream != (streamID{}); open {
		b.save(linePrefix+f.path, f.line)
		f.saved = true
	} else if f.saved {
		b.vault.Delete(linePrefix + f.path)
		f.saved = false
	}
}

func (b *batch) drop(f *file, text []byte, err error) {
	if f.cause == nil {
		b.report("cannot write the log %q: %v; lines are dropped until it can be written", f.path, err)
	}
	lines := countLines(text)
	if lines == 0 && f.dropped == 0 {
		lines = 1
	}
	f.dropped, f.cause = f.dropped+lines, err
	b.lost = max(b.lost, lines)
}

func (b *batch) reserve(f *file, long bool) {
	switch {
	case f.line.Stream != b.s.id || b.closing && !long:
		f.reserved = time.Time{}
	case long:
		if f.reserved.IsZero() || f.reserver != b.s.id {
			f.opened, f.reserver = b.now, b.s.id
		}
		f.reserved = f.opened.Add(min(time.Since(f.opened)+linePause, lineTime))
	}
}

// chunk is the batch as followers see it. It borrows the journal's memory.
func (b *batch) chunk() Chunk {
	s, j := b.s, b.journal
	text := j.body()
	if s.capture.Silent || j.size == 0 {
		text = nil
	} else if b.continues {
		text = text[len(j.frame.head):]
	}
	return Chunk{Origin: s.origin(), Time: b.now, Text: text, Records: s.capture.Format.JSON}
}

// mirror comes before the journal: after a crash, the console had better repeat
// a batch than lose it.
func (b *batch) mirror() {
	if b.console != nil {
		_ = b.console.Print(b.chunk())
	}
}

func (b *batch) announce() {
	var f *file
	if b.s.path != "" {
		f = b.s.files[0]
	}
	b.followers.publish(b.chunk(), f)
}
