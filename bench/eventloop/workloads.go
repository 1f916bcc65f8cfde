package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/dop251/goja"
	gojaloop "github.com/dop251/goja_nodejs/eventloop"

	"github.com/pmgo/pmgo/eventloop"
)

// A workFunc does n operations, and returns any time that it spent waiting for
// timers to fall due, which is not counted.
type workFunc func(n int) (waited time.Duration)

// A workload has its twin in node.js, under the same name, unless goja is set.
type workload struct {
	name       string
	operations int
	ours, goja workFunc
}

func workloads() []workload {
	return []workload{
		{"immediates, 1,000 a turn", 1_000_000, immediates(1000), nil},
		{"immediates, 1 a turn", 100_000, immediates(1), nil},
		{"timers, 100,000 set and fired", 100_000, timersFired, nil},
		{"timers, 100,000 set and cleared", 500_000, timersCleared, nil},
		{"promise chains of 4", 1_000_000, promiseChains(4), nil},
		{"promise chains of 20", 1_000_000, promiseChains(20), nil},
		{"promise chains of 20, changing type", 1_000_000, changingChains(20), nil},
		{"promise chains of 1,000", 1_000_000, promiseChains(1000), nil},
		{"promise chains of 100,000", 1_000_000, promiseChains(100_000), nil},
		{"worker round trips, 1 in flight", 10_000, workerMessages(1), nil},
		{"worker round trips, 1,000 in flight", 100_000, workerMessages(1000), nil},
		{"posts from 1 goroutine", 1_000_000, posts(1), gojaPosts(1)},
		{"posts from 8 goroutines", 1_000_000, posts(8), gojaPosts(8)},
	}
}

// run also checks that all the work was done.
func run(loop *eventloop.Loop, done *int, want int) {
	if err := loop.Run(context.Background()); err != nil || *done != want {
		panic(fmt.Sprintf("did %d of %d operations: %v", *done, want, err))
	}
}

func spin(loop *eventloop.Loop, n, width int) {
	done := 0
	var step func()
	step = func() {
		if done++; done+width <= n {
			loop.SetImmediate(step)
		}
	}
	for range width {
		loop.SetImmediate(step)
	}
	run(loop, &done, n)
}

func immediates(width int) workFunc {
	return func(n int) time.Duration {
		spin(eventloop.New(), n, width)
		return 0
	}
}

func emptyTurns(monitored bool) workFunc {
	return func(n int) time.Duration {
		loop := eventloop.New()
		if monitored {
			loop.MonitorDelay()
		}
		spin(loop, n, 1)
		return 0
	}
}

func timersFired(n int) time.Duration {
	loop, done := eventloop.New(), 0
	fire := func() { done++ }
	for i := range n {
		loop.SetTimeout(time.Duration(50+i%50)*time.Millisecond, fire)
	}
	run(loop, &done, n)
	return loop.Usage().Idle
}

func timersCleared(n int) time.Duration {
	loop, done := eventloop.New(), 0
	pending := make([]*eventloop.Timer, 100_000)
	for done < n {
		for i := range pending {
			pending[i] = loop.SetTimeout(time.Duration(1000+i%50)*time.Millisecond, func() {})
		}
		for _, timer := range pending {
			timer.Clear()
			done++
		}
	}
	run(loop, &done, n)
	return 0
}

func promiseChains(length int) workFunc {
	return func(n int) time.Duration {
		loop, done := eventloop.New(), 0
		increment := func(value int) (int, error) { return value + 1, nil }
		var chain func(int, error)
		chain = func(value int, _ error) {
			if done = value; done < n {
				p := eventloop.Resolved(loop, value)
				for range length {
					p = p.Then(increment)
				}
				p.Done(chain)
			}
		}
		chain(0, nil)
		run(loop, &done, n)
		return 0
	}
}

// changingChains is the worst case: only steps of one type share their memory.
func changingChains(length int) workFunc {
	return func(n int) time.Duration {
		loop, done := eventloop.New(), 0
		widen := func(value int) (int64, error) { return int64(value) + 1, nil }
		narrow := func(value int64) (int, error) { return int(value) + 1, nil }
		var chain func(int, error)
		chain = func(value int, _ error) {
			if done = value; done < n {
				p := eventloop.Resolved(loop, value)
				for range length / 2 {
					p = p.Then(widen).Then(narrow)
				}
				p.Done(chain)
			}
		}
		chain(0, nil)
		run(loop, &done, n)
		return 0
	}
}

func workerMessages(inFlight int) workFunc {
	return func(n int) time.Duration {
		loop, done := eventloop.New(), 0
		worker := eventloop.NewWorker(loop, 0, func(_ *eventloop.Loop, parent *eventloop.Port[int, int], _ int) {
			parent.OnMessage(func(value int) { parent.Send(value) })
		})
		worker.OnMessage(func(value int) {
			if done++; done == n {
				worker.Terminate()
			} else if done+inFlight <= n {
				worker.Send(value + 1)
			}
		})
		for i := range inFlight {
			worker.Send(i)
		}
		run(loop, &done, n)
		return 0
	}
}

func produce(goroutines, n int, post func(count int)) {
	var producers sync.WaitGroup
	for range goroutines {
		producers.Go(func() { post(n / goroutines) })
	}
	producers.Wait()
}

func posts(goroutines int) workFunc {
	return func(n int) time.Duration {
		loop, done := eventloop.New(), 0
		count := func() { done++ }
		release := loop.Hold()
		go func() {
			defer release()
			produce(goroutines, n, func(share int) {
				for range share {
					loop.Post(count)
				}
			})
		}()
		run(loop, &done, n)
		return 0
	}
}

func gojaPosts(goroutines int) workFunc {
	return func(n int) time.Duration {
		loop, done := gojaloop.NewEventLoop(gojaloop.EnableConsole(false)), 0
		finished := make(chan struct{})
		count := func(*goja.Runtime) {
			if done++; done == n {
				close(finished)
			}
		}
		loop.Start()
		produce(goroutines, n, func(share int) {
			for range share {
				loop.RunOnLoop(count)
			}
		})
		<-finished
		loop.Stop()
		return 0
	}
}
