package eventloop_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/pmgo/pmgo/eventloop"
)

// For profiling. The comparison with Node is in bench/eventloop.

func BenchmarkImmediate(b *testing.B) {
	loop, left := eventloop.New(), b.N
	var step func()
	step = func() {
		if left--; left > 0 {
			loop.SetImmediate(step)
		}
	}
	loop.SetImmediate(step)
	run(b, loop)
}

func BenchmarkTimers(b *testing.B) {
	const pending = 100_000
	var active time.Duration
	for b.Loop() {
		loop, began := eventloop.New(), time.Now()
		for i := range pending {
			loop.SetTimeout(time.Duration(50+i%50)*ms, func() {})
		}
		run(b, loop)
		active += time.Since(began) - loop.Usage().Idle
	}
	b.ReportMetric(float64(active)/float64(b.N*pending), "ns/timer")
}

func BenchmarkPromiseChain(b *testing.B) {
	for _, length := range []int{1, 4, 20, 1000} {
		b.Run(strconv.Itoa(length), func(b *testing.B) {
			loop := eventloop.New()
			var chain func(int, error)
			chain = func(done int, _ error) {
				if done < b.N {
					p := eventloop.Resolved(loop, done)
					for range length {
						p = p.Then(increment)
					}
					p.Done(chain)
				}
			}
			chain(0, nil)
			run(b, loop)
		})
	}
}
