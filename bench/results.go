package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// row is one line of a table, or in a wide table one size's part of it.
type row struct {
	table  *table
	title  string
	size   int
	unit   unit
	target target
}

type unit struct {
	suffix       string
	moreIsBetter bool
	// worst shows the worst sample, where a median would hide a fault.
	worst bool
	// spread adds the range, where it may be as large as the figure.
	spread bool
}

var (
	millis      = unit{suffix: " ms"}
	worstMillis = unit{suffix: " ms", worst: true}
	megabytes   = unit{suffix: " MB"}
	cpuRate     = unit{suffix: " ms/s"}
	percent     = unit{suffix: "%", spread: true}
	ofACore     = unit{suffix: "% of a core"}
	losses      = unit{worst: true}
	count       = unit{moreIsBetter: true}
	thousands   = unit{suffix: " k", moreIsBetter: true}
	millions    = unit{suffix: " M", moreIsBetter: true}
)

// lead is how many times better than a peer's figure pmgo's is.
func (u unit) lead(ours, theirs float64) float64 {
	if u.moreIsBetter {
		return ours / theirs
	}
	return theirs / ours
}

type sample struct {
	value float64
	// cutShort means that the work was given up, and the true value is higher.
	cutShort bool
}

// results holds the samples of each row and peer, with rows in the order of their first.
type results struct {
	rows    []row
	samples map[cell][]sample
}

type cell struct {
	row
	peer string
}

func (r *results) add(to row, peer string, s sample) {
	if r.samples == nil {
		r.samples = map[cell][]sample{}
	}
	if !slices.Contains(r.rows, to) {
		r.rows = append(r.rows, to)
	}
	r.samples[cell{to, peer}] = append(r.samples[cell{to, peer}], s)
}

// summary is what a cell shows. Its value is NaN if nothing was measured.
type summary struct {
	sample
	low, high float64
	unit      unit
}

func (r *results) summary(of row, p *peer) summary {
	s := summary{value: math.NaN(), unit: of.unit}
	var values []float64
	for _, sample := range r.samples[cell{of, p.name}] {
		values = append(values, sample.value)
		s.cutShort = s.cutShort || sample.cutShort
	}
	if n := len(values); n > 0 {
		slices.Sort(values)
		s.low, s.value, s.high = values[0], (values[(n-1)/2]+values[n/2])/2, values[n-1]
		if of.unit.worst {
			s.value = s.high
		}
	}
	return s
}

func (s summary) known() bool { return !math.IsNaN(s.value) }

func (s summary) String() string {
	switch text := figure(s.value) + s.unit.suffix; {
	case !s.known():
		return ""
	case s.cutShort:
		return "over " + text
	case s.unit.spread && s.low < s.high:
		return fmt.Sprintf("%s (%s to %s)", text, figure(s.low), figure(s.high))
	default:
		return text
	}
}

// figure has about three digits that matter, and commas between thousands.
func figure(value float64) string {
	switch size := math.Abs(value); {
	case size < 0.1 && size > 0:
		return strconv.FormatFloat(value, 'f', 3, 64)
	case size < 10 && size != math.Trunc(size):
		return strconv.FormatFloat(value, 'f', 2, 64)
	case size < 100 && size != math.Trunc(size):
		return strconv.FormatFloat(value, 'f', 1, 64)
	}
	text := strconv.FormatFloat(value, 'f', 0, 64)
	for at := len(text) - 3; at > strings.Count(text, "-"); at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text
}

// target is what pmgo's figure should be. The zero target asks for nothing.
type target struct {
	timesPM2   float64
	beatsRunit bool
	limited    bool
	limit      float64
}

func overPM2(times float64) target { return target{timesPM2: times} }
func atMost(limit float64) target  { return target{limited: true, limit: limit} }

func (t target) andRunit() target {
	t.beatsRunit = true
	return t
}

func (r row) targetText() string {
	switch t := r.target; {
	case t.limited && t.limit == 0:
		return "0"
	case t.limited:
		return "at most " + figure(t.limit) + r.unit.suffix
	case t.beatsRunit:
		return figure(t.timesPM2) + "x PM2, and ahead of runit"
	default:
		return figure(t.timesPM2) + "x PM2"
	}
}

// verdict is ordered so that the highest of several is their sum.
type verdict int

const (
	met verdict = iota
	unknown
	missed
)

func (v verdict) String() string { return [...]string{"yes", "", "**no**"}[v] }

// holds judges a <= b, either of which may not have been measured.
func holds(a, b float64) verdict {
	switch {
	case math.IsNaN(a) || math.IsNaN(b):
		return unknown
	case a <= b:
		return met
	}
	return missed
}

func (r *results) judge(of row) (v verdict) {
	ours := r.summary(of, pmgo)
	leadOver := func(p *peer) float64 { return of.unit.lead(ours.value, r.summary(of, p).value) }
	if ours.cutShort {
		return missed
	}
	if of.target.limited {
		v = holds(ours.value, of.target.limit)
	}
	if of.target.timesPM2 > 0 {
		v = max(v, holds(of.target.timesPM2, leadOver(pm2)))
	}
	if of.target.beatsRunit {
		v = max(v, holds(1, leadOver(runit)))
	}
	return v
}
