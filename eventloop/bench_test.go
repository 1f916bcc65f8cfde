package eventloop_test

import (
	"testing"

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

func BenchmarkPromiseChain(b *testing.B) {
	loop := eventloop.New()
	var chain func(int, error)
	chain = func(done int, _ error) {
		if done < b.N {
			p := eventloop.Resolved(loop, done)
			for range 1000 {
				p = eventloop.Then(p, increment)
			}
			p.Done(chain)
		}
	}
	chain(0, nil)
	run(b, loop)
}
