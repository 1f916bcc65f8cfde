package supervisor

import (
	"github.com/pmgo/pmgo/internal/launch"
)

// AppView is a copy of how an app stands.
type AppView struct {
	ID uint32
	*Release
	Watching  bool
	Instances []InstanceView
}

// InstanceView is a copy of how an instance stands.
type InstanceView struct {
	launch.Instance
	// Release may be older than the app's, during a reload or after a failed one.
	*Release
	// Status is one of PM2's words.
	Status string
	// Health is passing, failing or empty.
	Health   string
	LastExit *Exit
	// Process is nil unless one runs.
	Process Process
}

// View returns what the targets name, or with none everything.
func (s *Supervisor) View(targets []string) ([]AppView, error) {
	x, _ := s.apps.current()
	matches, err := x.find(targets)
	if err != nil {
		return nil, err
	}
	if len(targets) == 0 {
		for _, e := range x.all {
			matches = append(matches, match{entry: e})
		}
	}
	views := make([]AppView, 0, len(matches))
	for _, m := range matches {
		if view := m.app.view(m); len(view.Instances) > 0 {
			views = append(views, view)
		}
	}
	return views, nil
}

func (a *application) view(m match) AppView {
	a.mu.Lock()
	defer a.mu.Unlock()
	view := AppView{ID: a.id, Release: a.release, Watching: a.triggers.stopWatching != nil}
	for _, sl := range a.slots {
		if !m.includes(sl.ID) {
			continue
		}
		in := sl.instance
		v := InstanceView{Instance: in.describe(), Release: in.release, Status: in.status(), LastExit: sl.LastExit}
		if a.live[in] {
			v.Process, v.Health = in.run.process, in.run.health
		} else if in.state != waiting {
			v.Release = a.release
		}
		view.Instances = append(view.Instances, v)
	}
	return view
}

func (in *instance) status() string {
	switch {
	case in.state == online:
		return "online"
	case in.state.stopping():
		return "stopping"
	case in.state == waiting:
		return "waiting restart"
	case in.state == booting, in.slot.Rest == "" && !in.app.halted:
		return "launching"
	case in.state == errored:
		return "errored"
	}
	return "stopped"
}

// Records returns what is stored of each app, in the order that they were added.
func (s *Supervisor) Records() (records []*Record) {
	x, _ := s.apps.current()
	for _, e := range x.all {
		e.app.mu.Lock()
		if e.app.stored {
			records = append(records, e.app.record())
		}
		e.app.mu.Unlock()
	}
	return records
}

// Ping returns once every app could be looked at.
func (s *Supervisor) Ping() {
	x, _ := s.apps.current()
	for _, e := range x.all {
		e.app.active()
	}
}
