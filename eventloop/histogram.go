package eventloop

import (
	"math"
	"math/bits"
	"time"
)

// Each doubling of a duration is split into 1<<precision buckets.
const (
	precision = 5
	doublings = 32 // from microseconds to 19 hours
)

// A Histogram sums up durations in 8 KB. Min, Mean and Max are exact, and
// percentiles are right to 3% or a microsecond. The zero value is empty, and
// assignment makes a snapshot.
type Histogram struct {
	count    uint64
	sum      float64
	min, max time.Duration
	buckets  [doublings << precision]uint64
}

// Record adds a duration a number of times. A negative one counts as zero.
func (h *Histogram) Record(d time.Duration, times uint64) {
	d = max(d, 0)
	h.include(times, float64(d)*float64(times), d, d)
	micros := uint64(d / time.Microsecond)
	shift := max(bits.Len64(micros)-precision-1, 0)
	h.buckets[min(shift<<precision+int(micros>>shift), len(h.buckets)-1)] += times
}

// Merge adds everything that other holds.
func (h *Histogram) Merge(other *Histogram) {
	h.include(other.count, other.sum, other.min, other.max)
	for i, count := range &other.buckets {
		h.buckets[i] += count
	}
}

func (h *Histogram) include(count uint64, sum float64, least, most time.Duration) {
	if count == 0 {
		return
	}
	if h.count == 0 {
		h.min = least
	}
	h.count, h.sum = h.count+count, h.sum+sum
	h.min, h.max = min(h.min, least), max(h.max, most)
}

// Reset empties the histogram.
func (h *Histogram) Reset() { *h = Histogram{} }

// Count returns the number of durations.
func (h *Histogram) Count() uint64 { return h.count }

// Min returns the shortest duration. Like the other figures, it is zero for an
// empty histogram.
func (h *Histogram) Min() time.Duration { return h.min }

// Max returns the longest duration.
func (h *Histogram) Max() time.Duration { return h.max }

// Mean returns the average duration.
func (h *Histogram) Mean() time.Duration { return time.Duration(h.sum / float64(max(h.count, 1))) }

// Percentile returns the duration that p percent, from 0 to 100, do not exceed.
func (h *Histogram) Percentile(p float64) time.Duration {
	rank := math.Ceil(p * float64(h.count) / 100)
	if rank >= float64(h.count) {
		return h.max
	}
	var seen uint64
	for i, count := range &h.buckets {
		if seen += count; float64(seen) >= rank {
			shift := max(i>>precision-1, 0)
			start := time.Duration(i-shift<<precision) << shift * time.Microsecond
			return max(start, h.min)
		}
	}
	return h.max
}
