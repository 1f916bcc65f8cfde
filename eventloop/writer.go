package eventloop

import "errors"

// highWaterMark is how much a Writer holds before it reports Full.
const highWaterMark = 64 << 10

var errWriteAfterEnd = errors.New("cannot write after End")

// A Writer is an [io.Writer] that never blocks the loop: it keeps what it is
// given, and a goroutine sends it on. What one callback writes goes out
// together. To bound the memory, stop when Full and go on in OnDrain.
type Writer struct {
	loop    *Loop
	batches chan batch // to the goroutine, which has one at a time
	buffer  []byte
	spare   []byte
	sending int  // bytes that the goroutine has in hand
	busy    bool // a flush is queued, or a batch is out
	wasFull bool
	ending  bool
	ended   bool
	err     error

	onDrain func()
	// For the owner.
	beforeFlush func()
	onEnded     func(error)
}

type batch struct {
	data []byte
	last bool
}

func newWriter(l *Loop, onEnded func(error)) *Writer {
	return &Writer{loop: l, batches: make(chan batch, 1), onEnded: onEnded}
}

// Write copies p into the buffer. It fails only once the stream has ended.
func (w *Writer) Write(p []byte) (int, error) {
	switch {
	case w.err != nil:
		return 0, w.err
	case w.ending:
		return 0, errWriteAfterEnd
	}
	w.buffer = append(w.buffer, p...)
	w.wasFull = w.wasFull || w.Full()
	w.schedule()
	return len(p), nil
}

// WriteString is Write for a string.
func (w *Writer) WriteString(s string) (int, error) { return w.Write([]byte(s)) }

// Buffered returns the number of bytes that are not sent yet.
func (w *Writer) Buffered() int { return len(w.buffer) + w.sending }

// Full reports that 64 KB or more are waiting. OnDrain follows.
func (w *Writer) Full() bool { return w.Buffered() >= highWaterMark }

// OnDrain sets the callback for when a Writer that was Full is empty again,
// or has failed, which the next Write reports.
func (w *Writer) OnDrain(fn func()) { w.onDrain = fn }

// End sends what is buffered and then ends the stream.
func (w *Writer) End() {
	w.ending = true
	w.schedule()
}

func (w *Writer) schedule() {
	if !w.busy && !w.ended {
		w.busy = true
		w.loop.NextTick(w.flush)
	}
}

func (w *Writer) flush() {
	if !w.ended {
		notify(w.beforeFlush)
		w.batches <- batch{data: w.buffer, last: w.ending}
		w.sending, w.buffer, w.spare = len(w.buffer), w.spare, nil
	}
}

// pump gives each batch to send, off the loop. It reports whether the stream
// came to its regular end; cancel, which may be nil, cuts it short.
func (w *Writer) pump(cancel <-chan struct{}, send func(batch) error) bool {
	for {
		select {
		case b, open := <-w.batches:
			if !open {
				return false
			}
			err := send(b)
			w.loop.Post(func() { w.sent(b, err) })
			if err != nil || b.last {
				return err == nil
			}
		case <-cancel:
			return false
		case <-w.loop.ctx.Done():
			// A last batch was the loop's final word, and may still go out.
			select {
			case b := <-w.batches:
				return b.last && send(b) == nil
			default:
				return false
			}
		}
	}
}

func (w *Writer) sent(b batch, err error) {
	w.sending = 0
	if cap(b.data) <= 4*highWaterMark {
		w.spare = b.data[:0]
	}
	switch {
	case err != nil || b.last:
		w.finish(err)
	case len(w.buffer) > 0 || w.ending:
		w.flush()
	default:
		w.busy = false
		w.drained()
	}
}

func (w *Writer) drained() {
	if w.wasFull && !w.ending {
		w.wasFull = false
		notify(w.onDrain)
	}
}

func (w *Writer) finish(err error) {
	if w.ended {
		return
	}
	w.ended, w.err, w.buffer, w.spare, w.sending = true, err, nil, nil, 0
	close(w.batches)
	w.loop.NextTick(func() {
		w.drained()
		emit(w.onEnded, err)
	})
}
