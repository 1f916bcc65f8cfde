package child

import (
	"testing"
	"time"

	"github.com/pmgo/pmgo/eventloop"
	"github.com/pmgo/pmgo/internal/wire"
)

func TestWindowForgetsAfterTenSeconds(t *testing.T) {
	var recent window
	var block, none eventloop.Histogram
	block.Record(time.Second, 1)
	start := time.Unix(1000, 0)
	recent.add(start, &block, eventloop.Usage{Active: time.Second})

	got := recent.add(start.Add(9*time.Second), &none, eventloop.Usage{Idle: 9 * time.Second})
	if want := (wire.Loop{P50: 1000, P99: 1000, Max: 1000, Utilization: 0.1}); *got != want {
		t.Errorf("after 9 s: got %+v, want %+v", *got, want)
	}
	if got := recent.add(start.Add(11*time.Second), &none, eventloop.Usage{}); *got != (wire.Loop{}) {
		t.Errorf("after 11 s: got %+v", *got)
	}
}
