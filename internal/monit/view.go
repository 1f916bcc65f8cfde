package monit

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"google.golang.org/grpc/status"

	"github.com/pmgo/pmgo/client"
	"github.com/pmgo/pmgo/internal/ui"
)

const (
	minWidth, minHeight = 50, 16
	// From this width the apps stand beside the selection, not above it.
	twoColumns = 150
)

func (m *model) View() tea.View {
	view := tea.NewView(m.screen())
	view.AltScreen = true
	return view
}

func (m *model) screen() string {
	width, height := m.term.Width, m.term.Height-2
	if width < minWidth || m.term.Height < minHeight {
		return ui.Truncate(fmt.Sprintf("Needs %d×%d; q quits.", minWidth, minHeight), width)
	}
	var body []string
	inner := width - 4
	switch {
	case m.page == helpPage:
		body = m.frame(width, height, m.helpPanel())
	case len(m.apps.rows) == 0:
		body = m.frame(width, height, m.appsPanel(inner, height-2))
	case m.page == logsPage:
		body = m.frame(width, height, m.logsPanel(inner, height-2))
	case m.page == eventsPage:
		body = m.frame(width, height, m.eventsPanel(height-2))
	case width >= twoColumns:
		body = m.sideBySide(width, height)
	default:
		body = m.stacked(width, height)
	}
	return strings.Join(slices.Concat([]string{m.header()}, body, []string{ui.Truncate(m.footer(), width)}), "\n")
}

func (m *model) stacked(width, height int) []string {
	inner, room := width-4, height-5
	selection := m.selectionPanel(inner, min(max(room/8, 1), 6), max(room/12, 1))
	room -= selection.height
	apps := m.appsPanel(inner, min(len(m.apps.rows)+1, max(room*3/5, 2)))
	room -= apps.height
	events := m.eventsPanel(max(room/3, 1))
	return m.frame(width, height, apps, selection, events, m.logsPanel(inner, room-events.height))
}

func (m *model) sideBySide(width, height int) []string {
	left, room := min(width*46/100, 100), height-3
	right := width - left
	apps := m.appsPanel(left-4, min(max(len(m.apps.rows)+1, room/2), room*3/4))
	selection := m.selectionPanel(right-4, min(max(room/5, 1), 10), max(room/6, 2))
	lines := m.frame(left, height, apps, m.eventsPanel(room-apps.height))
	for i, line := range m.frame(right, height, selection, m.logsPanel(right-4, room-selection.height)) {
		lines[i] += line
	}
	return lines
}

// panel is one titled part of a frame.
type panel struct {
	title, note string
	lines       []string
	height      int
}

// frame draws panels one below another in a box, whose rest the last one takes.
func (m *model) frame(width, height int, panels ...panel) []string {
	faint := func(text string) string { return m.term.Paint(ui.Faint, text) }
	side, left, right := faint("│"), "╭", "╮"
	var out []string
	for i, p := range panels {
		title := " " + m.term.Paint(ui.Bold, ui.Truncate(p.title, width/2)) + " "
		room, note := width-4-ui.Width(title), ""
		if p.note != "" {
			note = " " + ui.Truncate(p.note, room-3) + " "
		}
		out = append(out, faint(left+"─")+title+faint(strings.Repeat("─", max(room-ui.Width(note), 0)))+note+faint("─"+right))
		if i == len(panels)-1 {
			p.height = height
		}
		for row := range p.height {
			line := ""
			if row < len(p.lines) {
				line = p.lines[row]
			}
			out = append(out, side+" "+ui.Fit(line, width-4)+" "+side)
		}
		left, right = "├", "┤"
	}
	return append(out[:height-1], faint("╰"+strings.Repeat("─", width-2)+"╯"))
}

func (m *model) header() string {
	right, gauge := m.census(), 5+(m.term.Width-80)/10
	left := " " + m.term.Paint(ui.Bold+";"+ui.Cyan, "pmgo")
	if m.term.Width >= 110 {
		left += " " + ui.Truncate(ui.Clean(m.hostname), 24)
	}
	if h := m.host; h.installed > 0 {
		left += m.gauge("cpu", h.cpu, gauge) + fmt.Sprintf("%3.0f%%", 100*h.cpu) +
			m.gauge("mem", float64(h.memory)/float64(h.installed), gauge) + ui.Bytes(h.memory) + "/" + ui.Bytes(h.installed)
	}
	right = ui.Truncate(right, m.term.Width-8)
	return ui.Fit(left, m.term.Width-ui.Width(right)-2) + " " + right
}

func (m *model) gauge(label string, share float64, width int) string {
	style, full := ui.Green, min(max(int(share*float64(width)+0.5), 0), width)
	if share >= 0.9 {
		style = ui.Red
	} else if share >= 0.7 {
		style = ui.Yellow
	}
	return "  " + m.term.Paint(ui.Faint, label) + " " + m.term.Paint(style, strings.Repeat("━", full)) + m.term.Paint(ui.Faint, strings.Repeat("─", width-full)) + " "
}

// census counts instances by condition, so trouble shows wherever it is in the list.
func (m *model) census() string {
	if m.offline != nil {
		return m.term.Paint(ui.Alarm, "no daemon, retrying")
	}
	counts, styles := map[string]int{}, map[string]ui.Style{}
	for _, in := range m.apps.instances {
		is := condition(in)
		counts[is.Text]++
		styles[is.Text] = is.Style
	}
	var parts []string
	for _, word := range []string{"blocked", "unhealthy", "errored", "waiting", "launching", "online", "stopping", "stopped"} {
		if counts[word] > 0 {
			parts = append(parts, m.term.Paint(styles[word], fmt.Sprint(counts[word], " ", word)))
		}
	}
	// The host's figures need some 45 columns, and the least urgent counts yield.
	for len(parts) > 2 && ui.Width(strings.Join(parts, "  ")) > m.term.Width-47 {
		parts = parts[:len(parts)-1]
	}
	return strings.Join(parts, "  ")
}

func (m *model) footer() string {
	switch {
	case m.question != nil:
		return " " + m.term.Paint(ui.Bold+";"+ui.Yellow, m.question.title+"? (y/n)") + " " + m.question.harm
	case m.editing != nil:
		return " " + m.term.Paint(ui.Bold, m.editing.prompt+":") + " " + *m.editing.text + "▏" + m.hints("enter keep", "esc clear")
	case m.notice.Text != "":
		return " " + m.term.Paint(m.notice.Style, m.notice.Text)
	case m.offline != nil && !errors.Is(m.offline, client.ErrNoDaemon):
		return " " + m.term.Paint(ui.Red, ui.Clean(status.Convert(m.offline).Message()))
	case m.page == helpPage:
		return m.hints("esc back")
	case m.page == logsPage:
		return m.hints("↑↓ scroll", "/ search", "p pause", "end follow", "esc back")
	case m.page == eventsPage:
		return m.hints("↑↓ select", "esc back")
	}
	keys := []string{"r reload", "R restart", "s stop", "+- scale", "l logs", "f filter", "o sort", "e events", "/ search", "p pause", "n next problem", "t time span"}
	for len(keys) > 0 && ui.Width(m.hints(keys...))+len("  ? help  q quit") > m.term.Width {
		keys = keys[:len(keys)-1]
	}
	return m.hints(append(keys, "? help", "q quit")...)
}

func (m *model) hints(hints ...string) string {
	painted := make([]string, len(hints))
	for i, hint := range hints {
		key, meaning, _ := strings.Cut(hint, " ")
		painted[i] = m.term.Paint(ui.Cyan, key) + " " + m.term.Paint(ui.Faint, meaning)
	}
	return " " + strings.Join(painted, "  ")
}

func (m *model) helpPanel() panel {
	p := panel{title: "Keys"}
	for _, entry := range [][2]string{
		{"↑ ↓  j k", "select; also page up, page down, home and end"},
		{"space", "fold or unfold an app's instances"},
		{"n", "go to the next instance that is in trouble, or was lately"},
		{"f", "filter by name, namespace or status; esc clears"},
		{"o", "sort by name, cpu, memory, loop or restarts"},
		{"t", "change the charts' time span"},
		{},
		{"r", "reload: replace the workers one by one"},
		{"R", "restart, or start what is stopped"},
		{"s", "stop"},
		{"+ -", "one instance more, or fewer"},
		{},
		{"l  enter", "logs on the whole screen"},
		{"/", "show only the log lines that hold some text"},
		{"p", "pause or resume the logs"},
		{"e", "events on the whole screen, with stderr from crashes"},
		{},
		{"q", "quit; the apps run on"},
	} {
		p.lines = append(p.lines, m.term.Paint(ui.Cyan, ui.Fit(entry[0], 11))+entry[1])
	}
	return p
}
