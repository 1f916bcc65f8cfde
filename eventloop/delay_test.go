package eventloop_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/pmgo/pmgo/eventloop"
	"github.com/pmgo/pmgo/internal/testenv"
)

func TestIdleLoopReadsZero(t *testing.T) {
	inBubble(t, func(t *testing.T, loop *eventloop.Loop, _ *trace) {
		delay := loop.MonitorDelay()
		loop.Sleep(time.Second)
		run(t, loop)
		testenv.Equal(t, "count", delay.Count(), 1001)
		testenv.Equal(t, "max", delay.Max(), 0)
		testenv.Equal(t, "usage", loop.Usage(), eventloop.Usage{Idle: time.Second})
	})
}

func TestBlockRightAfterResetIsSeenAtItsLength(t *testing.T) {
	inBubble(t, func(t *testing.T, loop *eventloop.Loop, _ *trace) {
		delay, stopped := loop.MonitorDelay(), loop.MonitorDelay()
		var before eventloop.Usage
		loop.SetTimeout(time.Second, func() {
			delay.Reset()
			stopped.Stop()
			before = loop.Usage()
			time.Sleep(300 * ms)
		})
		loop.Sleep(2 * time.Second)
		go func() {
			time.Sleep(500 * ms)
			testenv.Equal(t, "stalled while asleep", loop.Stalled(), 0)
			time.Sleep(700 * ms)
			testenv.Equal(t, "stalled in the block", loop.Stalled(), 200*ms)
		}()
		run(t, loop)
		testenv.Equal(t, "max", delay.Max(), 299*ms) // the first event it holds up comes a millisecond in
		testenv.Equal(t, "min", delay.Min(), 0)
		testenv.Equal(t, "p50", delay.Percentile(50), 0)
		testenv.Equal(t, "p99", delay.Percentile(99).Round(10*ms), 290*ms)
		testenv.Equal(t, "mean", delay.Mean().Round(ms), 45*ms)
		testenv.Equal(t, "utilization", loop.Usage().Since(before).Utilization(), 0.3)
		testenv.Equal(t, "max of a stopped monitor", stopped.Max(), 0)
		testenv.Equal(t, "stalled after the end", loop.Stalled(), 0)
	})
}

func TestHistogramAgreesWithSorting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var halves [2]eventloop.Histogram
		values := rapid.SliceOfN(rapid.Int64Range(0, int64(10*time.Hour)), 1, 200).Draw(t, "values")
		for i, value := range values {
			halves[i%2].Record(time.Duration(value), 1)
		}
		h := &halves[0]
		h.Merge(&halves[1])
		slices.Sort(values)
		p := rapid.Float64Range(0, 100).Draw(t, "percentile")
		want := values[max(int(math.Ceil(p*float64(len(values))/100))-1, 0)]
		if got := int64(h.Percentile(p)); got > want || want-got > want/32+1000 {
			t.Errorf("percentile: got %d, want %d", got, want)
		}
		if int64(h.Min()) != values[0] || int64(h.Max()) != values[len(values)-1] {
			t.Errorf("got min %v and max %v", h.Min(), h.Max())
		}
	})
}
