// Package monit is the full-screen dashboard. Streams from the daemon (feed.go)
// and keys (keys.go) change one model, which view.go draws.
package monit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	tea "charm.land/bubbletea/v2"

	"github.com/pmgo/pmgo/client"
	"github.com/pmgo/pmgo/internal/ui"
	pb "github.com/pmgo/pmgo/proto"
)

// framesPerSecond is enough for keys to feel direct. Each costs a wake-up.
const framesPerSecond = 20

// Dial reaches the daemon. The dashboard keeps trying while it fails.
type Dial func(context.Context) (*client.Client, error)

// Run shows the dashboard until the user leaves it.
func Run(ctx context.Context, dial Dial, in io.Reader, out io.Writer, term ui.Terminal) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	m := newModel(newFeed(ctx, dial), term)
	m.hostname, _ = os.Hostname()
	go m.feed.watchAll()
	_, err := tea.NewProgram(m, tea.WithContext(ctx), tea.WithInput(in), tea.WithOutput(out), tea.WithFPS(framesPerSecond)).Run()
	if err != nil && !errors.Is(err, tea.ErrInterrupted) {
		return fmt.Errorf("cannot run the dashboard: %w", err)
	}
	return nil
}

// page is what fills the screen.
type page int

const (
	overview page = iota
	logsPage
	eventsPage
	helpPage
)

type model struct {
	feed *feed
	term ui.Terminal
	// highlight marks the selected row, in a shade that suits the background.
	highlight ui.Style

	hostname string
	host     host
	now      int64 // of the last snapshot
	offline  error

	apps    appList
	history history
	focus   focus

	page     page
	window   int // index of the charts' time span
	editing  *field
	question *action
	notice   ui.Cell
}

// focus is what is known of the selection alone.
type focus struct {
	target  string
	cancel  context.CancelFunc
	details []*pb.Instance
	events  []*pb.Event
	logs    logView
}

func newModel(feed *feed, term ui.Terminal) *model {
	return &model{feed: feed, term: term, highlight: ui.Reverse, history: history{}, apps: appList{folded: map[string]bool{}}}
}

func (m *model) Init() tea.Cmd { return tea.Batch(m.feed.next, tea.RequestBackgroundColor) }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case updates:
		for _, apply := range msg {
			apply(m)
		}
		cmd = m.feed.next
	case tea.KeyPressMsg:
		cmd = m.press(msg)
	case tea.PasteMsg:
		m.typed(msg.Content)
	case tea.WindowSizeMsg:
		m.term.Width, m.term.Height = msg.Width, msg.Height
	case tea.BackgroundColorMsg:
		m.highlight = "48;5;254"
		if msg.IsDark() {
			m.highlight = "48;5;237"
		}
	}
	m.refocus()
	return m, cmd
}

func (m *model) observe(snapshot *pb.Snapshot) {
	m.now, m.offline = snapshot.Time, nil
	m.apps.instances = snapshot.Instances
	m.apps.arrange()
	m.history.record(snapshot)
}

// refocus moves the selection's streams along with the cursor.
func (m *model) refocus() {
	target := m.apps.target()
	if target == m.focus.target {
		return
	}
	if m.focus.cancel != nil {
		m.focus.cancel()
	}
	m.focus = focus{target: target, logs: logView{search: m.focus.logs.search}}
	if target != "" {
		m.focus.cancel = m.feed.follow(target)
	}
}
