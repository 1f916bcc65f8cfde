package monit

import (
	"math"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"github.com/pmgo/pmgo/internal/ui"
)

// field is text that the user is typing, which takes effect at each key.
type field struct {
	prompt string
	text   *string
}

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	m.notice = ui.Cell{}
	name := key.String()
	switch {
	case name == "ctrl+c":
		return tea.Quit
	case name == "ctrl+z":
		return tea.Suspend
	case m.question != nil:
		if name == "y" || name == "Y" {
			m.perform(m.question)
		}
		m.question = nil
	case m.editing != nil:
		m.edit(key)
	case m.page == helpPage:
		m.page = overview
	case name == "q" && m.page == overview:
		return tea.Quit
	default:
		m.navigate(name)
		m.command(name)
	}
	return nil
}

func (m *model) navigate(key string) {
	screenful, by := max(m.term.Height-5, 1), 0
	switch key {
	case "up", "k":
		by = -1
	case "down", "j":
		by = 1
	case "pgup":
		by = -screenful
	case "pgdown":
		by = screenful
	case "home", "g":
		by = math.MinInt16
	case "end", "G":
		by = math.MaxInt16
	default:
		return
	}
	if m.page != logsPage {
		m.apps.move(by)
	} else if by == math.MaxInt16 {
		m.focus.logs.pause(false)
	} else {
		m.focus.logs.scroll(-by, screenful)
	}
}

func (m *model) command(key string) {
	switch key {
	case "r", "R", "s", "+", "=", "-":
		m.propose(key)
	case "space":
		m.apps.fold()
	case "n":
		if !m.apps.nextSick(m.now) {
			m.notice = ui.Cell{Text: "no instance is in trouble", Style: ui.Green}
		}
	case "f":
		m.page, m.editing = overview, &field{"filter apps", &m.apps.filter}
	case "o":
		m.apps.order++
		m.apps.arrange()
	case "t":
		m.window++
	case "/":
		m.editing = &field{"search logs", &m.focus.logs.search}
	case "p":
		m.focus.logs.pause(!m.focus.logs.paused)
	case "l", "enter":
		m.toggle(logsPage)
	case "e":
		m.toggle(eventsPage)
	case "?", "h":
		m.page = helpPage
	case "q", "esc":
		if m.page == overview {
			m.apps.filter, m.focus.logs.search = "", ""
			m.apps.arrange()
		}
		m.page = overview
	}
}

func (m *model) toggle(p page) {
	if m.page == p {
		p = overview
	}
	m.page = p
}

func (m *model) edit(key tea.KeyPressMsg) {
	text := m.editing.text
	switch key.String() {
	case "enter":
		m.editing = nil
	case "esc":
		*text, m.editing = "", nil
	case "ctrl+u":
		*text = ""
	case "backspace":
		_, size := utf8.DecodeLastRuneInString(*text)
		*text = (*text)[:len(*text)-size]
	}
	m.typed(key.Text)
}

func (m *model) typed(text string) {
	if m.editing != nil {
		*m.editing.text += ui.Clean(text)
	}
	m.focus.logs.back = 0
	m.apps.arrange()
}
