//go:build linux

package child_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pmgo/pmgo/child"
	"github.com/pmgo/pmgo/internal/testenv"
	"github.com/pmgo/pmgo/internal/wire"
)

func TestBlockedLoopIsSilentAndThenReportsTheBlock(t *testing.T) {
	d, socket := newDaemon(t), listen(t)
	s := newSite(t, true)
	serve(t, s.app, s.server)
	d.share(socket)
	s.app.Action("ping", func(context.Context, string) (any, error) { return "pong", nil })
	d.expect(wire.Action)
	busy := dial(t, socket.Addr()).ask("/held")
	<-s.entered
	d.trigger("ping", "") // works without the loop, and comes after the last beat

	const block = wire.BeatInterval + 100*ms
	time.Sleep(block)
	d.send(wire.Message{Type: wire.Trigger, Name: "ping"})
	testenv.Equal(t, "next message", d.next().Type, wire.Reply)
	close(s.release)
	busy.expect("/held")
	beat := d.expect(wire.Beat)
	if beat.Loop.Max < float64(block/ms-1) || beat.Loop.P99 < 0.9*float64(block/ms) || beat.Loop.Utilization == 0 || beat.Connections != 1 {
		t.Errorf("after a block of %v: got %+v and %d connections", block, beat.Loop, beat.Connections)
	}
}

func TestSchedulerLatencyIsThePlainProgramsDelay(t *testing.T) {
	d := newDaemon(t)
	start(t, child.New().Run)
	d.expect(wire.Ready)
	d.awaitBeat(func(beat wire.Message) bool { return beat.Loop.P50 < 5 && beat.HeapBytes > 0 })

	ctx, rest := context.WithCancel(t.Context())
	var hogs sync.WaitGroup
	defer hogs.Wait()
	defer rest()
	for range 16 * runtime.GOMAXPROCS(0) {
		hogs.Go(func() {
			for ctx.Err() == nil {
				for began := time.Now(); time.Since(began) < 2*ms; {
				}
				runtime.Gosched()
			}
		})
	}
	d.awaitBeat(func(beat wire.Message) bool { return beat.Loop.P99 > 20 && beat.Loop.Utilization > 0.02 })
}

func TestMetrics(t *testing.T) {
	withAndWithoutLoop(t, func(t *testing.T, d *daemon, s *site) {
		s.app.Metric("queue", "jobs", func() any { return 42 })
		s.app.Metric("mode", "", func() any { return "a\nb" })
		s.app.Metric("mean", "ms", func() any { return math.NaN() })
		serve(t, s.app, s.server)
		d.share(listen(t))
		testenv.Equal(t, "metrics", fmt.Sprintf("%s", d.expect(wire.Metrics).Metrics), `map[mode:{"a\nb" } queue:{42 jobs}]`)
	})
}

func TestActions(t *testing.T) {
	d, app := newDaemon(t), child.New()
	start(t, app.Run)
	d.expect(wire.Ready)
	app.Action("do", func(_ context.Context, param string) (any, error) {
		switch param {
		case "fail":
			return nil, errors.New("no luck")
		case "panic":
			panic("oops")
		case "channel":
			return make(chan int), nil
		}
		return map[string]int{"length": len(param)}, nil
	})
	testenv.Equal(t, "action", d.expect(wire.Action).Name, "do")

	// What the app does not understand, it skips.
	_, err := fmt.Fprint(d.conn, "not JSON\n\n", `{"type":"from the future"}`, "\n")
	testenv.Check(t, err)
	for param, want := range map[string]string{
		"é\n":                       `{"length":3}`,
		strings.Repeat("x", 20_000): `{"length":20000}`,
		"fail":                      "no luck",
		"panic":                     "panic: oops",
		"channel":                   "json: unsupported type: chan int",
	} {
		reply := d.trigger("do", param)
		testenv.Equal(t, "reply", string(reply.Value)+reply.Error, want)
	}
	testenv.Equal(t, "error", d.trigger("other", "").Error, `cannot run "other": the app has no such action`)
}

func TestNewDaemonIsToldEverything(t *testing.T) {
	d, socket := newDaemon(t), listen(t)
	s := newSite(t, true)
	serve(t, s.app, s.server)
	d.share(socket)
	s.app.Action("ping", func(context.Context, string) (any, error) { return "pong", nil })
	d.expect(wire.Action)
	for range 3 {
		d.hangUp()
		dial(t, socket.Addr()).ask("/").expect("/")
		testenv.Equal(t, "address", d.expect(wire.Listening).Address, socket.Addr().String())
		d.expect(wire.Ready)
		d.expect(wire.Action)
		testenv.Equal(t, "reply", string(d.trigger("ping", "").Value), `"pong"`)
	}
}

func TestDelayReady(t *testing.T) {
	d, socket := newDaemon(t), listen(t)
	s := newSite(t, false)
	ready := s.app.DelayReady()
	serve(t, s.app, s.server)
	d.send(wire.Message{Type: wire.Socket, ID: d.expect(wire.Listen).ID}, socket)
	d.expect(wire.Beat) // it runs, and has said neither listening nor ready
	ready()
	ready()
	d.expect(wire.Listening)
	d.expect(wire.Ready)
	d.drain(patience, ms)
	d.expect(wire.Drained)
}
