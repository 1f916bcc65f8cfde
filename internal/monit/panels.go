package monit

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pmgo/pmgo/internal/ui"
	pb "github.com/pmgo/pmgo/proto"
)

func (m *model) appsPanel(width, height int) panel {
	l := &m.apps
	p := panel{title: "Apps", note: "by " + l.sortField(), height: height}
	if len(l.rows) >= height {
		p.note += fmt.Sprintf(" · %d/%d", l.cursor+1, len(l.rows))
	}
	p.note = m.term.Paint(ui.Faint, p.note)
	if l.filter != "" {
		p.note = m.term.Paint(ui.Yellow, "filter "+l.filter) + " " + p.note
	}
	if len(l.rows) == 0 {
		p.lines = []string{"", m.whyEmpty()}
		return p
	}
	if m.offline != nil {
		p.title += ", as last seen"
	}
	// Titles are as wide as the figures get, so that columns stand still.
	table := ui.Table{Columns: []ui.Column{
		{Title: "  name        ", Min: 8},
		{Title: "    pid", Right: true, Spare: 2},
		{Title: "status   "},
		{Title: "uptime", Right: true, Spare: 1},
		{Title: " ↺", Right: true},
		{Title: "  cpu", Right: true},
		{Title: "memory", Right: true},
		{Title: "conns", Right: true, Spare: 4},
		{Title: " busy", Right: true, Spare: 3},
		{Title: "       loop", Right: true},
	}}
	shown := height - 1
	l.top = max(min(l.top, l.cursor, len(l.rows)-shown), l.cursor-shown+1, 0)
	for i := l.top; i < min(l.top+shown, len(l.rows)); i++ {
		table.Rows = append(table.Rows, m.cells(l.rows[i], i == l.cursor))
	}
	if first := l.rows[l.top]; !first.isApp() {
		table.Rows[0][0].Text += " of " + ui.Truncate(ui.Clean(first.figures.Name), 20)
	}
	layout := table.Layout(width)
	layout.Stretch(0, width)
	p.lines = []string{layout.Line(m.term, table.Titles())}
	for i, cells := range table.Rows {
		line := layout.Line(m.term, cells)
		if l.top+i == l.cursor {
			line = m.highlighted(layout, cells, width)
		}
		p.lines = append(p.lines, line)
	}
	return p
}

func (m *model) highlighted(layout ui.Layout, cells []ui.Cell, width int) string {
	inside := m.term
	inside.Color = inside.Color && m.highlight != ui.Reverse // reversed colours make a patchwork
	line := ui.Fit(layout.Line(inside, cells), width)
	return m.term.Paint(m.highlight, strings.ReplaceAll(line, "\x1b[m", "\x1b[0;"+string(m.highlight)+"m"))
}

func (m *model) whyEmpty() string {
	switch {
	case len(m.apps.instances) > 0:
		return "Nothing matches the filter; esc clears it."
	case m.offline != nil:
		return "No daemon is running. Start an app with `pmgo start SCRIPT`."
	case m.now == 0:
		return "Connecting…"
	}
	return "No apps. Add one with `pmgo start SCRIPT`."
}

func (m *model) cells(r row, selected bool) []ui.Cell {
	in, cursor := r.figures, "  "
	if selected {
		cursor = "› "
	}
	name, pid := ui.Cell{Text: cursor + r.label(), Style: ui.Bold}, ui.WhileRunning(in, strconv.Itoa(int(in.Pid)))
	if !r.isApp() {
		name = ui.Cell{Text: cursor + r.branch + " " + strconv.Itoa(int(in.Id))}
	} else if len(r.members) > 1 {
		name.Text += " ×" + strconv.Itoa(len(r.members))
		pid = ui.Cell{}
	}
	restarts := ui.Restarts(in)
	if failedLately(in.LastExit, m.now) {
		restarts.Style = ui.Yellow
	}
	connections := ui.Cell{Text: ui.None, Style: ui.Faint}
	busy := connections
	if in.Loop != nil {
		connections.Text, busy.Text = strconv.Itoa(int(in.Connections)), ui.Percent(100*in.Loop.Utilization)
		// A blocked loop's figures are from before the block, and stay faint.
		if in.Loop.BlockedMs == 0 {
			connections.Style, busy.Style = ui.Plain, ui.Plain
		}
	}
	return []ui.Cell{
		name, pid, r.status(), ui.Uptime(in, m.now), restarts,
		ui.WhileRunning(in, ui.Percent(in.CpuPercent)), ui.WhileRunning(in, ui.Bytes(in.MemoryBytes)),
		connections, busy, ui.Loop(in.Loop),
	}
}

func (m *model) selectionPanel(width, chartHeight, factLines int) panel {
	r, _ := m.apps.selected()
	windows := []time.Duration{2 * time.Minute, longestWindow, 30 * time.Second}
	window := windows[m.window%len(windows)]
	note := append([]string{ui.Mode(r.figures)}, r.figures.Addresses...)
	lines := m.charts(r, window, width, chartHeight)
	if factLines > 2 {
		lines = append(lines, "")
	}
	facts := flow(m.facts(r), width)
	lines = append(lines, facts[:min(len(facts), factLines+1)]...)
	return panel{
		title: r.label(), lines: lines, height: max(len(lines), chartHeight+2),
		note: m.term.Paint(ui.Faint, ui.Clean(strings.Join(note, " "))+" · last "+ui.Span(window)),
	}
}

// charts draws the three series side by side, each under its name, its present
// value and the top of its scale.
func (m *model) charts(r row, window time.Duration, width, height int) []string {
	const gap = 3
	in, columns := r.figures, (width-2*gap)/seriesCount
	lines := make([]string, height+1)
	for which, chart := range [seriesCount]struct {
		name        string
		style       ui.Style
		now         ui.Cell
		least, unit float64
		format      func(float64) string
	}{
		cpuSeries:    {"cpu", ui.Cyan, ui.WhileRunning(in, ui.Percent(in.CpuPercent)), 10, 1, ui.Percent},
		memorySeries: {"memory", ui.Blue, ui.WhileRunning(in, ui.Bytes(in.MemoryBytes)), 1 << 20, 1 << 20, func(v float64) string { return ui.Bytes(uint64(v)) }},
		loopSeries:   {"loop", ui.Magenta, ui.Loop(in.Loop), 10, 1, ui.Millis},
	} {
		values := m.history.series(r.members, which, m.now, window, columns)
		top, scale := ceiling(values, chart.least, chart.unit), ""
		if slices.Max(values) >= 0 {
			scale = "↑" + strings.Replace(chart.format(top), ".0", "", 1)
		}
		if chart.now.Style == ui.Plain {
			chart.now.Style = ui.Bold
		}
		label := m.term.Paint(chart.style, chart.name) + " " + m.term.Paint(chart.now.Style, chart.now.Text)
		if ui.Width(label+scale) >= columns {
			scale = ""
		}
		lead := strings.Repeat(" ", min(which, 1)*gap)
		lines[0] += lead + ui.Fit(label, columns-ui.Width(scale)) + m.term.Paint(ui.Faint, scale)
		for i, line := range bars(values, top, height) {
			lines[i+1] += lead + m.term.Paint(chart.style, line)
		}
	}
	return lines
}

// facts are the selection's figures that have no chart, the most telling first.
func (m *model) facts(r row) (facts []string) {
	add := func(label, value string) { facts = append(facts, m.term.Paint(ui.Faint, label)+" "+value) }
	in := r.figures
	if loop := in.Loop; loop != nil {
		add("utilization", ui.Percent(100*loop.Utilization))
		add("heap", ui.Bytes(in.HeapBytes))
		add("connections", strconv.Itoa(int(in.Connections)))
		add("loop p50", ui.Millis(loop.P50Ms))
		add("max", ui.Millis(loop.MaxMs))
	}
	if exit := in.LastExit; exit != nil {
		add("last exit", ui.Exit(exit)+", "+ui.Span(time.Duration(m.now-exit.Time)*time.Millisecond)+" ago")
	}
	// Only the app knows how its metrics add up, so each instance's is shown.
	values := map[string][]string{}
	var names []string
	for _, detailed := range m.focus.details {
		for _, metric := range detailed.Metrics {
			if values[metric.Name] == nil {
				names = append(names, metric.Name)
			}
			values[metric.Name] = append(values[metric.Name], ui.Metric(metric))
		}
	}
	for _, name := range names {
		add(ui.Truncate(ui.Clean(name), 30), ui.Truncate(strings.Join(values[name], " | "), 40))
	}
	return facts
}

// flow sets items in lines of a width.
func flow(items []string, width int) (lines []string) {
	const gap = "   "
	for _, item := range items {
		if n := len(lines) - 1; n >= 0 && ui.Width(lines[n]+gap+item) <= width {
			lines[n] += gap + item
		} else {
			lines = append(lines, item)
		}
	}
	return lines
}

func (m *model) eventsPanel(height int) panel {
	p := panel{title: "Events", height: height}
	for _, event := range m.latestEvents(height) {
		p.lines = append(p.lines, ui.Event(m.term, event, m.clock(event)))
		if m.page == eventsPage {
			p.lines = slices.AppendSeq(p.lines, strings.FieldsFuncSeq(ui.Quote(m.term, event.Output), func(r rune) bool { return r == '\n' }))
		}
	}
	if m.page == eventsPage {
		r, _ := m.apps.selected()
		p.title += " of " + r.label()
	}
	p.lines = last(p.lines, height)
	return p
}

// latestEvents keeps a recent failure in sight, which the restart that follows
// would push out of a small panel.
func (m *model) latestEvents(n int) []*pb.Event {
	latest := last(m.focus.events, n)
	for _, event := range slices.Backward(m.focus.events) {
		if failedLately(event.Exit, m.now) {
			if len(latest) > 0 && !slices.Contains(latest, event) {
				return append([]*pb.Event{event}, latest[1:]...)
			}
			break
		}
	}
	return latest
}

// clock is the layout for an event's time: the date appears when it is needed.
func (m *model) clock(event *pb.Event) string {
	if m.now-event.Time > (12 * time.Hour).Milliseconds() {
		return "Jan _2 15:04"
	}
	return time.TimeOnly
}

func (m *model) logsPanel(width, height int) panel {
	logs, whole := &m.focus.logs, m.page == logsPage
	p := panel{title: "Logs", note: m.term.Paint(ui.Yellow, logs.state()), height: height}
	p.lines = logs.render(m.term, width, max(height, 0), whole)
	if whole {
		r, _ := m.apps.selected()
		p.title += " of " + r.label()
	}
	return p
}
