package eventloop_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/pmgo/pmgo/eventloop"
	"github.com/pmgo/pmgo/internal/testenv"
)

func TestOrderMatchesNode(t *testing.T) {
	t.Parallel()
	programs := []program{
		{{1, ops{{Kind: "timeout", ID: 4}, {Kind: "promise", ID: 3}, {Kind: "tick", ID: 2}, {Kind: "log", ID: 1}}}},
		{{1, ops{{Kind: "read", ID: 1}}}, {2, ops{{Kind: "timeout", ID: 4}, {Kind: "immediate", ID: 3}, {Kind: "tick", ID: 2}}}},
	}
	fixed := []string{"log 1, tick 2, promise 3, timeout 4", "read 1, tick 2, immediate 3, timeout 4"}
	for seed := range uint64(testenv.Size(testenv.Bulk(1000), 20_000)) {
		programs = append(programs, generate(seed))
	}

	input, err := json.Marshal(programs)
	testenv.Check(t, err)
	node := exec.CommandContext(t.Context(), testenv.Need(t, "node"), "testdata/order.js")
	node.Stdin, node.Stderr = bytes.NewReader(input), os.Stderr
	output, err := node.Output()
	testenv.Check(t, err)
	var want []trace
	testenv.Check(t, json.Unmarshal(output, &want))

	got := make([]trace, len(programs))
	for batch := 0; batch < len(programs); batch += 100 {
		var loops sync.WaitGroup
		for i := batch; i < min(batch+100, len(programs)); i++ {
			loops.Go(func() { got[i] = interpret(programs[i]) })
		}
		loops.Wait()
	}
	for i, order := range fixed {
		got[i].expect(t, order)
	}
	events := 0
	for i := range programs {
		if events += len(want[i]); !slices.Equal(got[i], want[i]) {
			source, _ := json.Marshal(programs[i])
			t.Fatalf("seed %d\nours: %q\nNode: %q\n%s", i-len(fixed), got[i], want[i], source)
		}
	}
	if t.Logf("%d programs, %d events", len(programs), events); events < 30*len(programs) {
		t.Error("the programs have become too small to show anything")
	}
}

type promise = eventloop.Promise[int]

type interpreter struct {
	trace
	loop     *eventloop.Loop
	stages   program
	left     int
	promises []promise
	deferred []func(int, error)
}

type failure int

func (f failure) Error() string { return strconv.Itoa(int(f)) }

// code is -1 for a promise that was chained to itself.
func code(err error) int {
	if f, ok := errors.AsType[failure](err); ok {
		return int(f)
	}
	return -1
}

func interpret(p program) trace {
	in := interpreter{loop: eventloop.New(), stages: p}
	in.promises = []promise{eventloop.Resolved(in.loop, 0)}
	in.loop.OnUnhandledRejection(func(err error) { in.add("unhandled", code(err)) })
	in.nextStage()
	if err := runErr(in.loop); err != nil {
		in.add(err)
	}
	return in.trace
}

func (in *interpreter) nextStage() {
	if len(in.stages) > 0 {
		next := in.stages[0]
		in.stages, in.left = in.stages[1:], next.Callbacks
		in.run(next.Ops)
	}
}

func (in *interpreter) run(list ops) {
	for _, o := range list {
		if !in.schedule(o) {
			in.promises = append(in.promises, in.promise(o))
		}
	}
}

func (in *interpreter) enter(o op, values ...any) {
	in.add(append([]any{o.Kind, o.ID}, values...)...)
	in.run(o.Body)
}

func (in *interpreter) callback(o op) {
	in.enter(o)
	if in.left--; in.left == 0 {
		in.nextStage()
	}
}

func (in *interpreter) schedule(o op) bool {
	loop, cancel := in.loop, func() {}
	callback := func() {
		cancel()
		in.callback(o)
	}
	switch o.Kind {
	case "log":
		in.enter(o)
	case "tick":
		loop.NextTick(func() { in.enter(o) })
	case "microtask":
		loop.QueueMicrotask(func() { in.enter(o) })
	case "immediate":
		if loop.SetImmediate(callback); o.Fails {
			cancel = loop.SetImmediate(in.note("cleared")).Clear
		}
	case "timeout":
		if loop.SetTimeout(0, callback); o.Fails {
			cancel = loop.SetTimeout(0, in.note("cleared")).Clear
		}
	case "interval":
		var interval *eventloop.Timer
		interval = loop.SetInterval(time.Millisecond, func() {
			if o.A--; o.A < 0 {
				interval.Clear()
			}
			in.callback(o)
			o.Body = nil
		})
	case "read":
		loop.ReadFile("testdata/order.js").Done(func([]byte, error) {
			// Done is a microtask, and Node's callback is not: a tick is what both can be.
			loop.NextTick(callback)
		})
	case "settle":
		if n := len(in.deferred); n > 0 {
			in.deferred[n-1-o.A%n](o.result(0))
		}
	default:
		return false
	}
	return true
}

func (o op) result(value int) (int, error) {
	if o.Fails {
		return 0, failure(o.ID)
	}
	return value + o.ID, nil
}

func (in *interpreter) pick(back int) promise {
	return in.promises[len(in.promises)-1-back%len(in.promises)]
}

func (in *interpreter) promise(o op) promise {
	loop, source := in.loop, in.pick(o.A)
	react := func(value int) (int, error) {
		in.enter(o, value)
		return o.result(value)
	}
	switch o.Kind {
	case "promise":
		return eventloop.Resolved(loop, 0).Then(func(int) (int, error) {
			in.enter(o)
			return 0, nil
		})
	case "deferred":
		p, settle := eventloop.NewPromise[int](loop)
		in.deferred = append(in.deferred, settle)
		return p
	case "settled":
		if o.Fails {
			return eventloop.Rejected[int](loop, failure(o.ID))
		}
		return eventloop.Resolved(loop, o.ID)
	case "then":
		return source.Then(react)
	case "chain":
		return source.Chain(func(value int) promise {
			in.enter(o, value)
			return in.pick(o.B)
		})
	case "catch":
		return source.Catch(func(err error) (int, error) { return react(code(err)) })
	case "finally":
		return source.Finally(func() { in.enter(o) })
	case "race":
		return eventloop.Race(loop, source, in.pick(o.B))
	case "all":
		return eventloop.All(loop, source, in.pick(o.B)).Then(func(values []int) (int, error) {
			return react(2*values[0] + values[1])
		})
	case "ladder": // long enough to be packed, with rungs for other ops to hang on
		for rung := range o.B * o.B {
			in.promises = append(in.promises, source)
			source = source.Then(func(value int) (int, error) {
				if rung == o.B*o.B-o.A-2 {
					return react(value)
				}
				return value + 1, nil
			})
		}
		return source
	}
	panic(fmt.Sprint("unknown op ", o.Kind))
}
