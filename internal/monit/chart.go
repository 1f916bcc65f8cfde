package monit

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/pmgo/pmgo/internal/ui"
	pb "github.com/pmgo/pmgo/proto"
)

const (
	longestWindow = 10 * time.Minute
	// A sample stands until the next, but not across a longer silence.
	holdMs = 60_000
	// missing is a figure that was not measured.
	missing = -1
)

// The figures that are charted.
const (
	cpuSeries = iota
	memorySeries
	loopSeries
	seriesCount
)

type sample struct {
	time    int64
	figures [seriesCount]float32
}

// history holds each instance's samples by id: the peak of every second.
type history map[uint32][]sample

func (h history) record(snapshot *pb.Snapshot) {
	listed := make(map[uint32]bool, len(snapshot.Instances))
	for _, in := range snapshot.Instances {
		listed[in.Id] = true
		for _, s := range in.History {
			h.add(in.Id, sample{s.Time, [...]float32{s.CpuPercent, float32(s.MemoryBytes), s.LoopMs}})
		}
		h.add(in.Id, sample{snapshot.Time, [...]float32{float32(in.CpuPercent), float32(in.MemoryBytes), float32(ui.LoopMs(in))}})
	}
	for id := range h {
		if !listed[id] {
			delete(h, id)
		}
	}
}

func (h history) add(id uint32, s sample) {
	samples := h[id]
	if n := len(samples); n > 0 && s.time/1000 <= samples[n-1].time/1000 {
		if latest := &samples[n-1]; s.time >= latest.time {
			for i, figure := range s.figures {
				latest.figures[i] = max(latest.figures[i], figure)
			}
		}
		return
	}
	for len(samples) > 1 && samples[1].time < s.time-longestWindow.Milliseconds() {
		samples = samples[1:]
	}
	h[id] = append(samples, s)
}

// series gives one value for each of the columns that end at now: the sum of
// the instances' peaks, or for the loop the highest.
func (h history) series(members []*pb.Instance, which int, now int64, window time.Duration, columns int) []float64 {
	step := max(window.Milliseconds()/int64(max(columns, 1)), 1)
	// Columns are fixed in time, so bars move without changing shape.
	column := func(t int64) int { return columns - 1 - int(now/step-t/step) }
	values, own := slices.Repeat([]float64{missing}, columns), make([]float64, columns)
	for _, in := range members {
		for i := range own {
			own[i] = missing
		}
		samples := h[in.Id]
		for i, s := range samples {
			until := now
			if i+1 < len(samples) {
				until = samples[i+1].time - 1
			}
			for c := max(column(s.time), 0); c <= column(min(until, s.time+holdMs, now)); c++ {
				own[c] = max(own[c], float64(s.figures[which]))
			}
		}
		for i, value := range own {
			if which == loopSeries || value < 0 || values[i] < 0 {
				values[i] = max(values[i], value)
			} else {
				values[i] += value
			}
		}
	}
	return values
}

// ceiling is the top of a chart: the first round number above its values.
func ceiling(values []float64, least, unit float64) float64 {
	peak := max(slices.Max(values), least) / unit
	scale := math.Pow(10, math.Floor(math.Log10(peak)))
	for _, round := range []float64{1, 2, 5} {
		if round*scale >= peak {
			return round * scale * unit
		}
	}
	return 10 * scale * unit
}

// bars draws values from zero to top, in eighths of a line. Zero still shows
// as a base line, which tells it from a figure that is missing.
func bars(values []float64, top float64, height int) []string {
	blocks := []rune(" ▁▂▃▄▅▆▇█")
	lines := make([]string, height)
	for i := range lines {
		var line strings.Builder
		for _, value := range values {
			eighths := 0
			if value >= 0 {
				eighths = max(int(math.Round(value/top*float64(8*height))), 1)
			}
			line.WriteRune(blocks[max(min(eighths-8*(height-1-i), 8), 0)])
		}
		lines[i] = line.String()
	}
	return lines
}
