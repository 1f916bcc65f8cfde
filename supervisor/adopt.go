package supervisor

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/launch"
	"github.com/pmgo/pmgo/internal/worker"
)

type survivor struct {
	worker.Survivor
	memo
}

// claim ranks the survivors of one slot. Its instance is the newest, but for
// one that was only being tried beside it.
func (s survivor) claim() int {
	if s.Trial && s.Beside {
		return 1
	}
	return 0
}

// Adopt takes on the stored apps, and the workers that an earlier daemon left.
// It starts nothing before Resume.
func (s *Supervisor) Adopt(records []*Record, left []worker.Survivor) {
	apps, slots := map[uint32]*application{}, map[[2]int]*slot{}
	for _, record := range records {
		a := s.newApplication(record.ID, &record.Release)
		a.stored, apps[a.id] = true, a
		for _, stored := range record.Slots {
			slots[[2]int{int(a.id), stored.ID}] = a.addSlot(stored)
			s.apps.reserve(a.id, stored.ID)
		}
	}
	survivors := make([]survivor, len(left))
	for i, w := range left {
		survivors[i].Survivor = w
		// One that cannot be read belongs to no app, and is stopped.
		_ = json.Unmarshal(w.Memo, &survivors[i].memo)
	}
	slices.SortFunc(survivors, func(a, b survivor) int {
		return cmp.Or(a.claim()-b.claim(), b.StartedAt.Compare(a.StartedAt))
	})
	for _, w := range survivors {
		if apps[w.App] == nil {
			// Its app was being deleted.
			spec := app.New()
			spec.Name, spec.KillTimeout = w.Name, cmp.Or(w.KillTimeout, spec.KillTimeout)
			apps[w.App] = s.newApplication(w.App, &Release{Spec: spec, Program: &launch.Program{}})
		}
		s.apps.reserve(w.App, w.Slot)
		apps[w.App].adopt(w, slots[[2]int{int(w.App), w.Slot}])
	}
	for _, a := range apps {
		a.mu.Lock()
		a.halted = true
		s.apps.publish(a)
		a.mu.Unlock()
	}
}

// adopt takes a survivor in, whose slot is nil if it has been dropped.
func (a *application) adopt(w survivor, sl *slot) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if sl == nil {
		sl = &slot{Slot: Slot{ID: w.Slot}}
	}
	in := sl.instance
	if in == nil || a.live[in] {
		in = &instance{app: a, slot: sl}
	}
	r := &run{memo: w.memo, cancel: func() {}}
	in.release = &Release{w.Revision, a.release.Spec, a.release.Program}
	in.run, in.unstable, in.state = r, w.Unstable, booting
	r.process, a.live[in] = a.host.Adopt(w.Survivor, in.job(r)), true
	if in.listed() {
		sl.Restarts = r.Restarts
	}
	switch {
	case r.Stopping != "":
		in.stop(order{reason: r.Stopping, replaced: !in.listed() && a.serving()})
	case r.Ready:
		in.state = online
		in.watchHealth()
	case w.Filtered:
		in.stop(order{reason: ByRollback, detail: "it was booting when the daemon ended"})
	default:
		in.awaitReady(r, worker.Expectation{})
	}
}

// Resume starts what should run and does not, and finishes the rollouts that
// were under way. After a boot, as against a takeover, it follows the apps'
// paths again and gives errored ones another chance.
func (s *Supervisor) Resume(boot bool) {
	x, _ := s.apps.current()
	for _, e := range x.all {
		a := e.app
		a.mu.Lock()
		a.halted, a.hasIdleSockets = false, true
		c := a.newChange(Start, ByBoot, (*change).resume)
		if c.keeps = []Rest{Stopped, Finished, Errored}; boot {
			c.keeps, c.work = c.keeps[:2], (*change).boot
		}
		if a.stored {
			c.enqueue()
		} else {
			a.settle(ByUser)
		}
		a.mu.Unlock()
	}
}

func (c *change) boot() error {
	c.giveWay()
	if err := c.awaitDependencies(); err != nil {
		return err
	}
	next, err := c.next()
	if err != nil {
		// Its files may yet appear, as when a disk is mounted late.
		next = c.app.release
	}
	return c.restartAs(next)
}

func (c *change) resume() error {
	a := c.app
	due := c.slots(func(sl *slot) bool { return sl.Due > sl.instance.release.Revision && sl.Rest == "" })
	if !slices.ContainsFunc(a.slots, func(sl *slot) bool { return sl.Due != 0 }) && len(a.slots) == a.release.Program.Instances {
		c.giveWay()
		return c.awaitDependencies()
	}
	defer c.dropDues()
	c.verb, c.reason = Reload, ByUser
	return c.roll(nil, due)
}
