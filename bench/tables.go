package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
)

type table struct {
	title string
	// wide tables have columns for each size.
	wide bool
}

var (
	headline  = &table{title: "Side by side"}
	further   = &table{title: "Node apps, and the dashboard"}
	oneApp    = &table{title: "Verbs that read, or change one app", wide: true}
	allApps   = &table{title: "Verbs on every app", wide: true}
	grpcCalls = &table{title: "gRPC calls", wide: true}
	bigLog    = &table{title: "A large log"}
)

// growthSlack is the "about" in: ten times the apps may cost about ten times as much.
const growthSlack = 1.25

func (r *results) print(out io.Writer) {
	for _, t := range []*table{headline, further, oneApp, allApps, grpcCalls, bigLog} {
		rows := slices.DeleteFunc(slices.Clone(r.rows), func(of row) bool { return of.table != t })
		if len(rows) == 0 {
			continue
		}
		layout := r.byPeer
		if t.wide {
			layout = r.bySize
		}
		fmt.Fprintf(out, "\n### %s\n\n", t.title)
		markdown(out, layout(rows))
	}
}

func (r *results) byPeer(rows []row) [][]string {
	header := []string{"Work"}
	for _, p := range peers {
		header = append(header, p.name)
	}
	lines := [][]string{append(header, "Against PM2", "Target", "Met")}
	for _, of := range rows {
		line := []string{of.title}
		for _, p := range peers {
			line = append(line, r.summary(of, p).String())
		}
		lines = append(lines, append(line, r.leadText(of), of.targetText(), r.judge(of).String()))
	}
	return lines
}

func (r *results) leadText(of row) string {
	ours, theirs := r.summary(of, pmgo), r.summary(of, pm2)
	lead := of.unit.lead(ours.value, theirs.value)
	switch {
	case math.IsNaN(lead) || math.IsInf(lead, 0) || ours.cutShort || of.unit == count:
		return ""
	case theirs.cutShort:
		return "over " + times(lead)
	}
	return times(lead)
}

// times rounds down, so that a target that is just missed does not look met.
func times(ratio float64) string {
	if ratio >= 10 {
		return figure(math.Floor(ratio)) + "x"
	}
	return fmt.Sprintf("%.1fx", math.Floor(ratio*10)/10)
}

func (r *results) bySize(rows []row) [][]string {
	var sizes []int
	var firsts []row
	for _, of := range rows {
		if !slices.Contains(sizes, of.size) {
			sizes = append(sizes, of.size)
		}
		if !slices.ContainsFunc(firsts, func(first row) bool { return first.title == of.title }) {
			firsts = append(firsts, of)
		}
	}
	slices.Sort(sizes)
	header := []string{"Work"}
	for _, size := range sizes {
		label := figure(float64(size)) + " apps"
		if size == 1 {
			label = "1 app"
		}
		header = append(header, "pmgo, "+label, "PM2, "+label)
	}
	lines := [][]string{append(header, "Growth", "Met")}
	for _, of := range firsts {
		lines = append(lines, r.acrossSizes(of, sizes))
	}
	return lines
}

// acrossSizes ends with pmgo's growth between the last two sizes.
func (r *results) acrossSizes(of row, sizes []int) []string {
	line := []string{of.title}
	var all verdict
	var growth string
	for i, size := range sizes {
		smaller := r.summary(of, pmgo)
		of.size = size
		ours, theirs := r.summary(of, pmgo), r.summary(of, pm2).String()
		if lead := r.leadText(of); lead != "" {
			theirs += " (" + lead + ")"
		}
		line = append(line, ours.String(), theirs)
		all = max(all, r.judge(of))
		if !ours.known() {
			all = max(all, unknown)
		}
		if growth = ""; i > 0 && ours.known() && smaller.known() {
			growth = times(ours.value / smaller.value)
			all = max(all, holds(ours.value/smaller.value, growthSlack*float64(size)/float64(sizes[i-1])))
		}
	}
	return append(line, growth, all.String())
}

// markdown prints a header and lines, without the columns that are empty.
func markdown(out io.Writer, lines [][]string) {
	for column := len(lines[0]) - 1; column > 0; column-- {
		if !slices.ContainsFunc(lines[1:], func(line []string) bool { return line[column] != "" }) {
			for i := range lines {
				lines[i] = slices.Delete(lines[i], column, column+1)
			}
		}
	}
	for i, line := range lines {
		fmt.Fprintf(out, "| %s |\n", strings.Join(line, " | "))
		if i == 0 {
			fmt.Fprintf(out, "|%s\n", strings.Repeat("---|", len(line)))
		}
	}
}
