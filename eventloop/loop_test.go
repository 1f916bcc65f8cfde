package eventloop_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/pmgo/pmgo/eventloop"
	"github.com/pmgo/pmgo/internal/testenv"
)

const ms = time.Millisecond

// inBubble runs a loop on fake time, where time.Sleep stands for a block.
func inBubble(t *testing.T, test func(*testing.T, *eventloop.Loop, *trace)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, eventloop.New(), new(trace)) })
}

func TestPhases(t *testing.T) {
	inBubble(t, func(t *testing.T, loop *eventloop.Loop, tr *trace) {
		step := func(name string) func() {
			return func() {
				loop.QueueMicrotask(tr.note("m"))
				loop.NextTick(tr.note("t"))
				tr.add(name)
			}
		}
		loop.QueueClose(step("close"))
		loop.SetImmediate(step("check"))
		loop.Post(step("poll"))
		loop.OnPrepare(step("prepare")).Unref()
		loop.OnIdle(step("idle")).Unref()
		loop.QueuePending(step("pending"))
		loop.SetTimeout(0, step("timers"))
		time.Sleep(ms)
		run(t, loop)
		tr.expect(t, "timers, t, m, pending, t, m, idle, t, m, prepare, t, m, poll, t, m, check, t, m, close, t, m")
	})
}

func TestIdleHookKeepsTheLoopTurning(t *testing.T) {
	loop, turns := eventloop.New(), 0
	var hook *eventloop.Hook
	hook = loop.OnIdle(func() {
		if turns++; turns == 100 {
			hook.Clear()
		}
	})
	run(t, loop)
	testenv.Equal(t, "turns", turns, 100)
}

func TestIdleLoopDoesNotTurn(t *testing.T) {
	inBubble(t, func(t *testing.T, loop *eventloop.Loop, _ *trace) {
		turns := 0
		loop.MonitorDelay()
		loop.OnPrepare(func() { turns++ }).Unref()
		loop.SetTimeout(30*time.Second, func() {})
		run(t, loop)
		testenv.Equal(t, "turns", turns, 2)
	})
}

func TestTimersFireOnTimeAndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			loop, start := eventloop.New(), time.Now()
			want, got := map[int]time.Duration{}, map[int]time.Duration{}
			lastOfDelay := map[time.Duration]int{}
			for i := range rapid.IntRange(0, 40).Draw(t, "timers") {
				delay := time.Duration(rapid.IntRange(1, 8).Draw(t, "delay")) * 10 * ms
				timer := loop.SetTimeout(delay, func() {
					if got[i] = time.Since(start); got[i] == delay {
						if i < lastOfDelay[delay] {
							t.Errorf("timer %d fired after %d", i, lastOfDelay[delay])
						}
						lastOfDelay[delay] = i
					}
				})
				want[i] = delay
				at := time.Duration(rapid.IntRange(1, 9).Draw(t, "at")) * ms
				switch rapid.SampledFrom([]string{"fire", "clear", "refresh"}).Draw(t, "fate") {
				case "clear":
					loop.SetTimeout(at, timer.Clear)
					delete(want, i)
				case "refresh":
					loop.SetTimeout(at, timer.Refresh)
					want[i] += at
				}
			}
			if err := runErr(loop); err != nil || len(got) != len(want) {
				t.Fatalf("got %v, want %v: %v", got, want, err)
			}
			for i := range want {
				if got[i] != want[i] {
					t.Fatalf("timer %d fired at %v, want %v", i, got[i], want[i])
				}
			}
		})
	})
}

func TestIntervalKeepsItsPeriodAndSkipsWhatItMissed(t *testing.T) {
	inBubble(t, func(t *testing.T, loop *eventloop.Loop, tr *trace) {
		start := time.Now()
		interval := loop.SetInterval(10*ms, func() {
			tr.add(time.Since(start))
			time.Sleep(3 * ms)
		})
		loop.SetTimeout(25*ms, func() { time.Sleep(40 * ms) })
		loop.SetTimeout(80*ms, interval.Clear)
		loop.SetTimeout(1<<63-1, tr.note("never")).Unref()
		run(t, loop)
		tr.expect(t, "10ms, 20ms, 65ms, 75ms")
	})
}

func TestRefAndUnref(t *testing.T) {
	inBubble(t, func(t *testing.T, loop *eventloop.Loop, tr *trace) {
		loop.SetTimeout(ms, tr.note("unreferenced, but in time")).Unref()
		again := loop.SetTimeout(2*ms, func() {
			tr.add("referenced again")
			late := loop.SetImmediate(tr.note("never"))
			late.Unref()
			testenv.Equal(t, "HasRef", late.HasRef(), false)
			late.Clear()
			late.Ref()
		})
		again.Unref()
		again.Unref()
		again.Ref()
		loop.SetInterval(time.Second, tr.note("never")).Unref()
		first := loop.SetImmediate(tr.note("immediate"))
		loop.SetImmediate(first.Clear)
		eventloop.Immediate{}.Clear()
		run(t, loop)
		tr.expect(t, "immediate, unreferenced, but in time, referenced again")
	})
}

func TestEveryAcceptedPostRunsInOrder(t *testing.T) {
	for range 50 {
		loop := eventloop.New()
		var accepted atomic.Int64
		var posters sync.WaitGroup
		ran := 0
		for range 4 {
			next := 0
			posters.Go(func() {
				for i := 0; i < 200 && loop.Post(func() {
					testenv.Equal(t, "post", i, next)
					next++
					ran++
				}); i++ {
					accepted.Add(1)
				}
			})
		}
		run(t, loop) // races with the posters to its end
		posters.Wait()
		testenv.Equal(t, "posts run", int64(ran), accepted.Load())
	}
}

func TestHoldAndCall(t *testing.T) {
	inBubble(t, func(t *testing.T, loop *eventloop.Loop, _ *trace) {
		release := loop.Hold()
		go func() {
			defer release()
			defer release()
			time.Sleep(time.Second)
			got, err := loop.Call(t.Context(), func() (int, error) { return 7, io.EOF })
			testenv.Equal(t, "result", got, 7)
			testenv.Equal(t, "error", err, io.EOF)
		}()
		run(t, loop)
		_, err := loop.Call(t.Context(), func() (int, error) { return 7, nil })
		testenv.Equal(t, "after the end", err, eventloop.ErrStopped)
		if runErr(loop) == nil {
			t.Error("a second Run succeeded")
		}
	})
}

func TestCancelInterruptsEndlessQueues(t *testing.T) {
	for _, queue := range []func(*eventloop.Loop, func()){
		(*eventloop.Loop).NextTick,
		(*eventloop.Loop).QueueMicrotask,
		func(loop *eventloop.Loop, fn func()) { loop.SetImmediate(fn) },
		func(loop *eventloop.Loop, fn func()) { loop.SetTimeout(time.Hour, fn) },
	} {
		loop := eventloop.New()
		ctx, cancel := context.WithCancelCause(t.Context())
		var again func()
		again = func() {
			cancel(io.EOF)
			queue(loop, again)
		}
		loop.NextTick(again)
		testenv.Equal(t, "error", loop.Run(ctx), io.EOF)
	}
}

func TestStopRunsNoFurtherCallback(t *testing.T) {
	inBubble(t, func(t *testing.T, loop *eventloop.Loop, tr *trace) {
		loop.SetImmediate(func() {
			loop.NextTick(tr.note("tick"))
			loop.Stop(io.EOF)
		})
		loop.SetImmediate(tr.note("immediate"))
		testenv.Equal(t, "error", runErr(loop), io.EOF)
		tr.expect(t, "")
	})
}

func explode() { panic(io.ErrShortWrite) }

func TestPanicEndsRunWithItsStack(t *testing.T) {
	for name, start := range map[string]func(*eventloop.Loop){
		"timer":   func(loop *eventloop.Loop) { loop.SetTimeout(0, explode) },
		"promise": func(loop *eventloop.Loop) { eventloop.Resolved(loop, 0).Finally(explode) },
		"pool": func(loop *eventloop.Loop) {
			loop.Offload(func(context.Context) (int, error) { explode(); return 0, nil })
		},
		"worker": func(loop *eventloop.Loop) {
			eventloop.NewWorker(loop, 0, func(*eventloop.Loop, *eventloop.Port[int, int], int) { explode() })
		},
	} {
		loop := eventloop.New()
		start(loop)
		err := runErr(loop)
		if _, ok := errors.AsType[*eventloop.PanicError](err); !ok || !errors.Is(err, io.ErrShortWrite) ||
			!strings.Contains(err.Error(), "eventloop_test.explode") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestImmediateCanBeReferencedAgain(t *testing.T) {
	loop, tr := eventloop.New(), new(trace)
	immediate := loop.SetImmediate(tr.note("ran"))
	immediate.Unref()
	immediate.Ref()
	run(t, loop)
	tr.expect(t, "ran")
}

func TestUnhandledRejectionEndsRun(t *testing.T) {
	loop := eventloop.New()
	eventloop.Rejected[int](loop, io.EOF).Then(increment)
	err := runErr(loop)
	if _, ok := errors.AsType[*eventloop.UnhandledRejectionError](err); !ok || !errors.Is(err, io.EOF) {
		t.Fatalf("got %v", err)
	}
	testenv.Equal(t, "message", err.Error(), "unhandled promise rejection: EOF")
}

func TestEveryLinkOfALongChainKeepsItsResult(t *testing.T) {
	loop := eventloop.New()
	links := []promise{eventloop.Resolved(loop, 0)}
	for i := range 300 {
		links = append(links, links[i].Then(func(n int) (int, error) {
			if n == 250 {
				return 0, io.EOF
			}
			return n + 1, nil
		}))
	}
	links[300].Catch(func(error) (int, error) { return 0, nil })
	background(t, loop)
	for i, link := range slices.Backward(links) {
		got, err := link.Wait(t.Context())
		if i <= 250 && (got != i || err != nil) || i > 250 && !errors.Is(err, io.EOF) {
			t.Errorf("link %d: got %d, %v", i, got, err)
		}
	}
}

// Long chains hand their memory on, also to chains of another type or loop.
func TestLongChainsStayApart(t *testing.T) {
	var loops sync.WaitGroup
	for by := range 4 {
		loops.Go(func() {
			loop := eventloop.New()
			for round := range 20 {
				loop.SetImmediate(func() {
					sum, text := eventloop.Resolved(loop, 0), eventloop.Resolved(loop, "")
					for range 37 * round {
						sum = sum.Then(func(n int) (int, error) { return n + by, nil })
						text = text.Then(func(s string) (string, error) { return s + "x", nil })
					}
					sum.Done(func(n int, _ error) { testenv.Equal(t, "sum", n, 37*round*by) })
					text.Done(func(s string, _ error) { testenv.Equal(t, "length", len(s), 37*round) })
				})
			}
			testenv.Equal(t, "error", runErr(loop), nil)
		})
	}
	loops.Wait()
}

func TestALateLoopFiresShorterDelaysFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var events trace
		loop := eventloop.New()
		for round := range 3 {
			loop.SetTimeout(10*ms, func() { events.add("short", round) })
			loop.SetTimeout(11*ms, func() { events.add("long", round) })
			time.Sleep(600 * time.Microsecond)
		}
		time.Sleep(time.Second)
		run(t, loop)
		for round := range 3 {
			if short := slices.Index(events, fmt.Sprint("short ", round)); short < 0 || short > slices.Index(events, fmt.Sprint("long ", round)) {
				t.Errorf("got %q", events)
			}
		}
	})
}

func TestSchedulingAllocatesAtMostOnce(t *testing.T) {
	const callbacks = 10_000
	for name, c := range map[string]struct {
		most     float64
		schedule func(*eventloop.Loop, func())
	}{
		"tick":      {0, (*eventloop.Loop).NextTick},
		"microtask": {0, (*eventloop.Loop).QueueMicrotask},
		"post":      {0, func(loop *eventloop.Loop, fn func()) { loop.Post(fn) }},
		"immediate": {0, func(loop *eventloop.Loop, fn func()) { loop.SetImmediate(fn) }},
		"timeout":   {1, func(loop *eventloop.Loop, fn func()) { loop.SetTimeout(0, fn) }},
	} {
		allocations := testing.AllocsPerRun(1, func() {
			loop := eventloop.New()
			for range callbacks {
				c.schedule(loop, func() {})
			}
			run(t, loop)
		})
		if allocations/callbacks > c.most+0.05 {
			t.Errorf("%s: %v allocations for %d callbacks", name, allocations, callbacks)
		}
	}
}

func TestAPromiseStepAllocatesAtMostOnce(t *testing.T) {
	const steps = 10_000
	var settled promise
	again := func(int) promise { return settled }
	for name, addStep := range map[string]func(){
		"Then":            func() { settled.Then(increment) },
		"Then a new type": func() { settled.Then(func(int) (string, error) { return "", nil }) },
		"Chain":           func() { settled.Chain(again) },
		"Catch":           func() { settled.Catch(func(error) (int, error) { return 0, nil }) },
		"Finally":         func() { settled.Finally(func() {}) },
		"Done":            func() { settled.Done(func(int, error) {}) },
	} {
		allocations := testing.AllocsPerRun(1, func() {
			loop := eventloop.New()
			settled = eventloop.Resolved(loop, 0)
			for range steps {
				addStep()
			}
			run(t, loop)
		})
		if allocations/steps > 1.05 {
			t.Errorf("%s: %v allocations for %d steps", name, allocations, steps)
		}
	}
}
