package eventloop_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/pmgo/pmgo/eventloop"
	"github.com/pmgo/pmgo/internal/testenv"
)

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // never fails
	return data
}

func TestEchoWhileThePoolIsFull(t *testing.T) {
	loop, sent, tr := eventloop.New(eventloop.WithPoolSize(1)), noise(4<<20), new(trace)
	finished := make(chan struct{})
	loop.Offload(func(context.Context) (any, error) { return <-finished, nil })
	server, err := loop.Listen("tcp", "127.0.0.1:0", func(conn *eventloop.Conn) { conn.Pipe(conn.Writer) })
	testenv.Check(t, err)
	server.OnClose(func() {
		loop.Dial("tcp", server.Addr().String()).Done(func(_ *eventloop.Conn, err error) {
			tr.add("refused", errors.Is(err, syscall.ECONNREFUSED))
			close(finished)
		})
	})
	loop.Dial("tcp", server.Addr().String()).Done(func(conn *eventloop.Conn, err error) {
		testenv.Check(t, err)
		_, err = conn.Write(sent)
		testenv.Check(t, err)
		conn.End()
		conn.ReadAll(len(sent)).Done(func(got []byte, err error) { tr.add("echoed", bytes.Equal(got, sent), err) })
		conn.OnClose(func(err error) {
			tr.add("closed", err)
			server.Close()
		})
	})
	run(t, loop)
	tr.expect(t, "echoed true <nil>, closed <nil>, refused true")
}

func TestBackPressureReachesTheSender(t *testing.T) {
	inBubble(t, func(t *testing.T, loop *eventloop.Loop, _ *trace) {
		const total = 2 << 20
		producer, in := net.Pipe()
		out, consumer := net.Pipe()
		loop.Adopt(in).Pipe(loop.Adopt(out).Writer)
		background(t, loop)
		written := make(chan int, total>>10)
		go func() {
			defer producer.Close()
			for range cap(written) {
				n, _ := producer.Write(make([]byte, 1<<10))
				written <- n
			}
		}()
		synctest.Wait()
		if held := len(written); held < 64 || held > 70 {
			t.Errorf("the loop took %d KB that nobody reads, want about 64", held)
		}
		n, err := io.Copy(io.Discard, consumer)
		testenv.Check(t, err)
		testenv.Equal(t, "bytes", n, total)
	})
}

func TestCloseComesAfterImmediates(t *testing.T) {
	inBubble(t, func(t *testing.T, loop *eventloop.Loop, tr *trace) {
		ours, _ := net.Pipe()
		conn := loop.Adopt(ours)
		conn.OnEnd(func(err error) { tr.add(err) })
		conn.OnClose(func(err error) { tr.add("close", err) })
		loop.Post(func() {
			conn.Close()
			conn.Close()
			loop.SetImmediate(tr.note("immediate"))
			_, err := conn.WriteString("late")
			testenv.Equal(t, "Write", err, net.ErrClosed)
		})
		run(t, loop)
		tr.expect(t, net.ErrClosed.Error()+", immediate, close <nil>")
	})
}

func TestHalfOpenAndTheEndOfRun(t *testing.T) {
	loop := eventloop.New()
	server, err := loop.Listen("tcp", "127.0.0.1:0", func(conn *eventloop.Conn) {
		conn.AllowHalfOpen()
		conn.ReadAll(10).Done(func(question []byte, _ error) {
			loop.SetTimeout(ms, func() { fmt.Fprintf(conn, "%s!", question) })
		})
	})
	testenv.Check(t, err)
	background(t, loop)
	conn, err := net.Dial("tcp", server.Addr().String())
	testenv.Check(t, err)
	defer conn.Close()
	fmt.Fprint(conn, "hi")
	testenv.Check(t, conn.(*net.TCPConn).CloseWrite())
	answer := make([]byte, 3)
	_, err = io.ReadFull(conn, answer)
	testenv.Check(t, err)
	testenv.Equal(t, "answer", string(answer), "hi!")

	loop.Stop(nil)
	_, err = conn.Read(answer)
	testenv.Equal(t, "after the loop's end", err, io.EOF)
}

func serveHTTP(t *testing.T, fn func(*eventloop.Loop, *eventloop.Response, *eventloop.Request)) (*eventloop.Loop, *httptest.Server) {
	loop := eventloop.New()
	server := httptest.NewServer(loop.Handler(func(w *eventloop.Response, r *eventloop.Request) { fn(loop, w, r) }))
	t.Cleanup(server.Close)
	background(t, loop)
	return loop, server
}

func get(t *testing.T, server *httptest.Server) *http.Response {
	response, err := server.Client().Get(server.URL)
	testenv.Check(t, err)
	t.Cleanup(func() { response.Body.Close() })
	return response
}

func TestHTTPAnswersLater(t *testing.T) {
	loop, server := serveHTTP(t, func(loop *eventloop.Loop, w *eventloop.Response, _ *eventloop.Request) {
		loop.SetTimeout(ms, func() {
			w.Header().Set("X-Kind", "late")
			w.WriteHeader(http.StatusTeapot)
			fmt.Fprint(w, "tea")
			w.End()
		})
	})
	response := get(t, server)
	testenv.Equal(t, "response", fmt.Sprint(response.StatusCode, response.Header["X-Kind"], response.ContentLength), "418 [late] 3")
	loop.Stop(nil)
	testenv.Equal(t, "status after the loop's end", get(t, server).StatusCode, http.StatusServiceUnavailable)
}

func TestHTTPStreamsBothWays(t *testing.T) {
	_, server := serveHTTP(t, func(_ *eventloop.Loop, w *eventloop.Response, r *eventloop.Request) { r.Body.Pipe(w.Writer) })
	loop, sent, tr := eventloop.New(), noise(4<<20), new(trace)
	for _, limit := range []int{len(sent), 10} {
		request, err := http.NewRequest(http.MethodPost, server.URL, bytes.NewReader(sent[:min(100*limit, len(sent))]))
		testenv.Check(t, err)
		loop.Fetch(server.Client(), request).Chain(func(f *eventloop.Fetched) eventloop.Promise[[]byte] {
			return f.Body.ReadAll(limit)
		}).Done(func(got []byte, err error) {
			tr.add(limit == 10 && errors.Is(err, eventloop.ErrTooLarge) || err == nil && bytes.Equal(got, sent))
		})
	}
	run(t, loop)
	tr.expect(t, "true, true")
}

func TestHTTPClientLeaves(t *testing.T) {
	closed := make(chan error, 1)
	_, server := serveHTTP(t, func(_ *eventloop.Loop, w *eventloop.Response, _ *eventloop.Request) {
		fill := func() {
			for err := error(nil); err == nil && !w.Full(); {
				_, err = w.WriteString(strings.Repeat("x", 1000))
			}
		}
		w.OnDrain(fill)
		w.OnClose(func(err error) { closed <- err })
		fill()
	})
	response := get(t, server)
	_, err := io.CopyN(io.Discard, response.Body, 1<<20)
	testenv.Check(t, err)
	response.Body.Close()
	if <-closed == nil {
		t.Error("an endless response was reported as whole")
	}
}

func TestFetchedCloseGivesUpTheBody(t *testing.T) {
	closed := make(chan error, 1)
	_, server := serveHTTP(t, func(_ *eventloop.Loop, w *eventloop.Response, _ *eventloop.Request) {
		w.OnClose(func(err error) { closed <- err })
		fmt.Fprint(w, "never ended")
	})
	request, err := http.NewRequest(http.MethodGet, server.URL, nil)
	testenv.Check(t, err)
	loop, tr := eventloop.New(), new(trace)
	loop.Fetch(server.Client(), request).Done(func(f *eventloop.Fetched, err error) {
		testenv.Check(t, err)
		f.Body.OnEnd(func(err error) { tr.add(err) })
		f.Close()
	})
	run(t, loop)
	tr.expect(t, net.ErrClosed.Error())
	testenv.Equal(t, "the server saw the client leave", <-closed != nil, true)
}

func TestConnKnowsItsEnds(t *testing.T) {
	loop := eventloop.New()
	var accepted *eventloop.Conn
	server, err := loop.Listen("tcp", "127.0.0.1:0", func(c *eventloop.Conn) {
		accepted = c
		loop.Stop(nil)
	})
	testenv.Check(t, err)
	client, err := net.Dial("tcp", server.Addr().String())
	testenv.Check(t, err)
	defer client.Close()
	run(t, loop)
	testenv.Equal(t, "local", accepted.LocalAddr().String(), server.Addr().String())
	testenv.Equal(t, "remote", accepted.RemoteAddr().String(), client.LocalAddr().String())
}

func TestHTTPResponseCutShortIsAnError(t *testing.T) {
	loop, server := serveHTTP(t, func(_ *eventloop.Loop, w *eventloop.Response, _ *eventloop.Request) { fmt.Fprint(w, "half") })
	response := get(t, server)
	loop.Stop(nil)
	_, err := io.ReadAll(response.Body)
	testenv.Equal(t, "error", err, io.ErrUnexpectedEOF)
}
