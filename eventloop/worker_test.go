package eventloop_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pmgo/pmgo/eventloop"
	"github.com/pmgo/pmgo/internal/testenv"
)

type port = eventloop.Port[int, int]

func observe(tr *trace, w *eventloop.Worker[int, int]) *eventloop.Worker[int, int] {
	w.OnOnline(tr.note("online"))
	w.OnMessage(func(n int) { tr.add("message", n) })
	w.OnError(func(err error) { tr.add("error", errors.Unwrap(err)) })
	w.OnExit(func(code int) { tr.add("exit", code) })
	return w
}

func TestWorkerEvents(t *testing.T) {
	for want, last := range map[string]func(*port){
		"exit 0":                    (*port).Close,
		"error short write, exit 1": func(*port) { explode() },
	} {
		inBubble(t, func(t *testing.T, loop *eventloop.Loop, tr *trace) {
			w := observe(tr, eventloop.NewWorker(loop, 100, func(inner *eventloop.Loop, parent *port, base int) {
				// Messages wait for a late callback.
				inner.SetTimeout(time.Second, func() {
					parent.OnMessage(func(n int) {
						if parent.Send(base + n); n == 2 {
							last(parent)
						}
					})
				})
			}))
			for n := range 3 {
				w.Send(n + 1)
			}
			run(t, loop)
			tr.expect(t, "online, message 101, message 102, "+want)
			testenv.Equal(t, "Send after the exit", w.Send(0), false)
		})
	}
}

func TestTerminateWaitsForTheCallback(t *testing.T) {
	inBubble(t, func(t *testing.T, loop *eventloop.Loop, tr *trace) {
		w := observe(tr, eventloop.NewWorker(loop, 0, func(inner *eventloop.Loop, parent *port, _ int) {
			inner.SetImmediate(func() { parent.Send(-1) })
			<-inner.Context().Done()
			parent.Send(1)
		}))
		w.Unref()
		loop.SetTimeout(ms, func() { w.Terminate().Done(func(code int, _ error) { tr.add("terminated", code) }) })
		run(t, loop)
		tr.expect(t, "online, message 1, exit 1, terminated 1")
	})
}

func TestUnreferencedWorkerEndsWithItsParent(t *testing.T) {
	inBubble(t, func(t *testing.T, loop *eventloop.Loop, _ *trace) {
		inner := make(chan *eventloop.Loop, 1)
		w := eventloop.NewWorker(loop, 0, func(l *eventloop.Loop, parent *port, _ int) {
			parent.OnMessage(func(int) {})
			inner <- l
		})
		w.Unref()
		synctest.Wait()
		run(t, loop)
		testenv.Equal(t, "the worker's end", context.Cause((<-inner).Context()), eventloop.ErrStopped)
	})
}

func TestManyMessagesArriveInOrder(t *testing.T) {
	const count = 50_000
	loop, next := eventloop.New(), 0
	w := eventloop.NewWorker(loop, 0, func(_ *eventloop.Loop, parent *port, _ int) {
		parent.OnMessage(func(n int) { parent.Send(n) })
	})
	w.OnMessage(func(n int) {
		testenv.Equal(t, "message", n, next)
		if next++; next == count {
			w.Terminate()
		}
	})
	go func() {
		for n := range count {
			w.Send(n)
		}
	}()
	run(t, loop)
	testenv.Equal(t, "messages", next, count)
}

func TestWorkerPoolIsBoundedAndSurvivesAPanic(t *testing.T) {
	inBubble(t, func(t *testing.T, loop *eventloop.Loop, tr *trace) {
		pool := eventloop.NewWorkerPool(loop, eventloop.PoolLimits{Workers: 2, Queue: 2}, func(_ context.Context, n int) (int, error) {
			if time.Sleep(time.Duration(n) * ms); n == 10 {
				explode()
			}
			return n, nil
		})
		start := time.Now()
		submit := func(n int) {
			pool.Submit(n).Done(func(n int, err error) {
				if errors.Is(err, io.ErrShortWrite) {
					err = io.ErrShortWrite
				}
				tr.add(time.Since(start), n, err)
			})
		}
		for _, n := range []int{10, 20, 30, 40, 50} {
			submit(n)
		}
		testenv.Equal(t, "running", pool.Running(), 2)
		testenv.Equal(t, "queued", pool.Queued(), 2)
		pool.Close()
		submit(60)
		run(t, loop)
		tr.expect(t, "0s 0 the worker pool's queue is full, 0s 0 the worker pool is closed, "+
			"10ms 0 short write, 20ms 20 <nil>, 40ms 30 <nil>, 60ms 40 <nil>")
	})
}

func TestPoolSize(t *testing.T) {
	for want, options := range map[time.Duration][]eventloop.Option{
		3 * time.Second: nil,
		2 * time.Second: {eventloop.WithPoolSize(6)},
	} {
		synctest.Test(t, func(t *testing.T) {
			loop, start := eventloop.New(options...), time.Now()
			wait := func(context.Context) (int, error) {
				time.Sleep(time.Second)
				return 0, nil
			}
			for range 12 {
				loop.Offload(wait)
				loop.Go(wait).Finally(func() { testenv.Equal(t, "time off the pool", time.Since(start), time.Second) })
			}
			run(t, loop)
			testenv.Equal(t, "time", time.Since(start), want)
		})
	}
}

func TestFilesAndNames(t *testing.T) {
	loop, name, tr := eventloop.New(eventloop.WithPoolSize(1)), filepath.Join(t.TempDir(), "file"), new(trace)
	loop.ReadFile(name).Done(func(_ []byte, err error) { tr.add(errors.Is(err, fs.ErrNotExist)) })
	loop.WriteFile(name, []byte("text"), 0o600)
	loop.ReadFile(name).Done(func(data []byte, err error) { tr.add(string(data), err) })
	loop.LookupHost("localhost").Done(func(found []string, err error) { tr.add(slices.Contains(found, "127.0.0.1"), err) })
	run(t, loop)
	tr.expect(t, "true, text <nil>, true <nil>")
}

func TestInChunksLetsTimersIn(t *testing.T) {
	inBubble(t, func(t *testing.T, loop *eventloop.Loop, tr *trace) {
		loop.SetTimeout(ms, tr.note("timer"))
		loop.InChunks([]int{1, 2, 3, 4, 5, 6, 7}, 2, func(chunk []int) error {
			tr.add(chunk)
			if time.Sleep(ms); chunk[0] == 5 {
				return io.EOF
			}
			return nil
		}).Done(func(_ struct{}, err error) { tr.add(err) })
		run(t, loop)
		tr.expect(t, "[1 2], timer, [3 4], [5 6], EOF")
	})
}
