package eventloop

import (
	"context"
	"errors"
	"maps"
	"net/http"
)

// A Request is an HTTP request whose body arrives on the loop.
type Request struct {
	*http.Request
	// Body takes the place of the embedded request's, which would block the
	// loop, as would ParseForm and FormValue.
	Body *Reader
}

// A Response is an [http.ResponseWriter] that stays open after the handler has
// returned, until End.
type Response struct {
	*Writer
	header  http.Header
	head    head // fixed by the first WriteHeader, Write or End
	body    *Reader
	onClose func(error)
}

type head struct {
	status int
	header http.Header
	duplex bool // the request's body is still being read
}

// Handler returns an [http.Handler] that calls fn in the poll phase. It works
// with any server, router and middleware of net/http, beside handlers that do
// not use the loop. Any goroutine may call it.
//
// A request keeps the loop running until its response ends, but a server does
// not: see [Loop.Hold]. Once the loop has stopped, requests get status 503.
func (l *Loop) Handler(fn func(*Response, *Request)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := &Reader{loop: l, source: r.Body}
		res := &Response{header: w.Header().Clone(), body: body}
		res.Writer = newWriter(l, res.ended)
		res.beforeFlush = func() { res.WriteHeader(http.StatusOK) }
		l.Post(func() {
			l.refs++
			fn(res, &Request{Request: r, Body: body})
		})

		var begun, whole bool
		defer func() {
			if !whole {
				l.Post(func() { res.finish(orClosed(context.Cause(r.Context()))) })
			}
		}()
		whole = res.pump(r.Context().Done(), func(b batch) error {
			if !begun {
				begun = true
				res.head.writeTo(w)
			}
			return sendBody(w, b)
		})
		if whole {
			return
		}
		if begun {
			panic(http.ErrAbortHandler) // so that half a body does not pass for a whole one
		}
		http.Error(w, http.StatusText(http.StatusServiceUnavailable), http.StatusServiceUnavailable)
	})
}

func (h *head) writeTo(w http.ResponseWriter) {
	if h.duplex {
		_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/2 needs none
	}
	clear(w.Header())
	maps.Copy(w.Header(), h.header)
	w.WriteHeader(h.status)
}

func sendBody(w http.ResponseWriter, b batch) error {
	if len(b.data) > 0 {
		if _, err := w.Write(b.data); err != nil && !errors.Is(err, http.ErrBodyNotAllowed) {
			return err
		}
	}
	if !b.last {
		_ = http.NewResponseController(w).Flush() // a failure shows in the next write
	}
	return nil
}

// Header returns the headers to send. WriteHeader fixes them, as does the end
// of the first callback that writes.
func (res *Response) Header() http.Header { return res.header }

// WriteHeader sets the status, which is otherwise 200.
func (res *Response) WriteHeader(status int) {
	if res.head.status == 0 {
		res.head = head{status: status, header: res.header.Clone(), duplex: res.body.wanted && !res.body.ended}
	}
}

// OnClose sets the callback for the close phase after the response: with nil
// if it was sent whole, and otherwise with the reason, such as a client that left.
func (res *Response) OnClose(fn func(error)) { res.onClose = fn }

func (res *Response) ended(err error) {
	res.loop.refs--
	res.body.finish(orClosed(err))
	res.loop.QueueClose(func() { emit(res.onClose, err) })
}
