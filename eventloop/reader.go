package eventloop

import (
	"errors"
	"fmt"
	"io"
	"net"
)

// A read buffer starts small, for the sake of many quiet connections, and
// doubles whenever a read fills it.
const (
	firstChunk   = 2 << 10
	largestChunk = 64 << 10
)

// ErrTooLarge reports input beyond a limit.
var ErrTooLarge = errors.New("input is too large")

// A Reader delivers a stream of bytes in the poll phase. Data waits for
// OnData. The next chunk is read only after the loop has taken the last, so a
// busy or paused loop slows the sender down.
type Reader struct {
	loop   *Loop
	source io.Reader
	more   chan struct{} // lets the goroutine read again; nil until it starts
	held   func()        // a delivery that arrived during a pause
	wanted bool          // OnData or Resume was called
	paused bool
	ended  bool
	err    error

	onData  func([]byte)
	onEnd   func(error)
	onEnded func(error) // for the owner
}

// OnData sets the callback for each chunk, which is valid only during the call.
func (r *Reader) OnData(fn func(chunk []byte)) {
	r.onData = fn
	r.flow()
}

// OnEnd sets the callback for the end of the stream: nil at its regular end,
// and otherwise the reason that it was cut short.
func (r *Reader) OnEnd(fn func(error)) {
	r.onEnd = fn
	if r.ended {
		r.loop.QueuePending(func() { emit(fn, r.err) })
	}
}

// Pause holds back data, and the end of the stream, until Resume.
func (r *Reader) Pause() { r.paused = true }

// Resume undoes Pause. Without OnData, it discards the stream.
func (r *Reader) Resume() {
	r.paused = false
	r.flow()
}

func (r *Reader) flow() {
	r.wanted = true
	r.watch()
	if r.held != nil {
		r.loop.QueuePending(r.held)
		r.held = nil
	}
}

// Pipe copies the stream to w no faster than w takes it, and then ends w. If
// the stream is cut short, so is w. It takes over OnData, OnEnd and w's OnDrain.
func (r *Reader) Pipe(w *Writer) {
	w.OnDrain(r.Resume)
	r.OnEnd(func(err error) {
		if err != nil {
			w.finish(err)
		}
		w.End()
	})
	r.OnData(func(chunk []byte) {
		if _, err := w.Write(chunk); err != nil {
			r.finish(err)
		} else if w.Full() {
			r.Pause()
		}
	})
}

// ReadAll returns a promise of the whole stream. More than limit bytes reject
// it with [ErrTooLarge]. It takes over OnData and OnEnd.
func (r *Reader) ReadAll(limit int) Promise[[]byte] {
	p := pending[[]byte](r.loop)
	var all []byte
	r.OnEnd(func(err error) { p.settle(all, err) })
	r.OnData(func(chunk []byte) {
		if len(chunk) > limit-len(all) {
			r.finish(fmt.Errorf("%w: over %d bytes", ErrTooLarge, limit))
			return
		}
		all = append(all, chunk...)
	})
	return p
}

// watch starts to read. Data is held until it is wanted.
func (r *Reader) watch() {
	if r.more == nil && !r.ended {
		r.more = make(chan struct{}, 1)
		go r.pump()
	}
}

func (r *Reader) pump() {
	var (
		buffer  = make([]byte, firstChunk)
		n       int
		err     error
		deliver func()
	)
	deliver = func() {
		if r.paused || n > 0 && !r.wanted {
			r.held = deliver
		} else {
			r.receive(buffer[:n], err)
		}
	}
	for {
		n, err = r.source.Read(buffer)
		if !r.loop.Post(deliver) || err != nil {
			return
		}
		select {
		case _, open := <-r.more:
			if !open {
				return
			}
		case <-r.loop.ctx.Done():
			return
		}
		if n == len(buffer) && n < largestChunk {
			buffer = make([]byte, 2*n)
		}
	}
}

func (r *Reader) receive(chunk []byte, err error) {
	if len(chunk) > 0 && !r.ended {
		r.loop.call(func() { emit(r.onData, chunk) })
	}
	switch {
	case r.ended:
	case err == nil:
		r.more <- struct{}{}
	case errors.Is(err, io.EOF):
		r.finish(nil)
	default:
		r.finish(err)
	}
}

// finish ends the stream. OnEnd comes in a tick, never inside the caller.
func (r *Reader) finish(err error) {
	if r.ended {
		return
	}
	r.ended, r.err, r.held = true, err, nil
	if r.more != nil {
		close(r.more)
	}
	onEnd := r.onEnd
	r.loop.NextTick(func() {
		emit(onEnd, err)
		emit(r.onEnded, err)
	})
}

// orClosed names the reason for cutting a stream short.
func orClosed(err error) error {
	if err == nil {
		return net.ErrClosed
	}
	return err
}
