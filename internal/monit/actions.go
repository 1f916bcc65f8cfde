package monit

import (
	"strconv"

	"google.golang.org/grpc/status"

	"github.com/pmgo/pmgo/internal/ui"
	pb "github.com/pmgo/pmgo/proto"
)

// action is a change, fixed at the key press so that a list that reorders
// itself meanwhile cannot turn it on another app.
type action struct {
	title string
	// harm says how it interrupts service. Only then is the user asked.
	harm string
	run  func(show func(*pb.Progress)) error
}

func (m *model) propose(key string) {
	r, ok := m.apps.selected()
	if !ok {
		return
	}
	name, target, label := r.figures.Name, m.apps.target(), r.label()
	if target == name {
		label = ui.Clean(name)
	}
	change := func(call method[pb.Change, pb.Progress]) func(func(*pb.Progress)) error {
		return func(show func(*pb.Progress)) error {
			return read(m.feed.ctx, m.feed.dial, call, &pb.Change{Targets: []string{target}}, show)
		}
	}
	scale := func(by int32) func(func(*pb.Progress)) error {
		return func(show func(*pb.Progress)) error {
			return read(m.feed.ctx, m.feed.dial, pb.DaemonClient.Scale, &pb.ScaleRequest{Target: name, Instances: &by, Relative: true}, show)
		}
	}
	var a action
	switch key {
	case "r":
		a = action{"reload " + label, "", change(pb.DaemonClient.Reload)}
		if !r.figures.Cluster || len(r.figures.Addresses) == 0 {
			a.harm = "It shares no port, so it stops before it starts."
		}
	case "R":
		a = action{"restart " + label, "It stops before it starts.", change(pb.DaemonClient.Restart)}
	case "s":
		a = action{"stop " + label, "It stays stopped until you start it.", change(pb.DaemonClient.Stop)}
	case "-":
		count := m.apps.count(name)
		if count == 1 {
			m.notice = ui.Cell{Text: "that is the last instance; s stops it", Style: ui.Yellow}
			return
		}
		a = action{"scale " + ui.Clean(name) + " to " + strconv.Itoa(count-1), "The highest instance ends.", scale(-1)}
	default:
		a = action{"scale " + ui.Clean(name) + " up", "", scale(+1)}
	}
	if a.harm == "" || key != "s" && key != "-" && r.figures.Pid == 0 {
		m.perform(&a)
	} else {
		m.question = &a
	}
}

// perform runs an action in the background, and keeps the footer informed.
func (m *model) perform(a *action) {
	m.notice = ui.Cell{Text: a.title + "…", Style: ui.Cyan}
	tell := func(style ui.Style, text string) {
		m.feed.post(m.feed.ctx, func(m *model) { m.notice = ui.Cell{Text: ui.Clean(text), Style: style} })
	}
	go func() {
		if err := a.run(func(step *pb.Progress) { tell(ui.Cyan, a.title+": "+step.Text) }); err != nil {
			tell(ui.Alarm, "✗ "+status.Convert(err).Message())
		} else {
			tell(ui.Green, "✓ "+a.title)
		}
	}()
}
