package supervisor

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/pmgo/pmgo/internal/worker"
)

type survivor struct {
	worker.Survivor
	memo
}

// claim ranks the survivors of one slot. Its instance is the newest, but for
// those that were only being tried beside it, or that it has replaced.
func (s survivor) claim() int {
	if s.Trial && s.Beside || s.Replaced {
		return 1
	}
	return 0
}

// Adopt takes on the stored apps, and the workers that an earlier daemon left.
// It starts nothing before Resume.
func (s *Supervisor) Adopt(records []*Record, left []worker.Survivor) {
	apps, stores, slots := map[uint32]*application{}, map[uint32]*Record{}, map[[2]int]*slot{}
	for _, record := range records {
		a := s.newApplication(record.ID, &record.Release)
		// Halted from the first, or an early exit would fill slots whose survivors are yet to come.
		a.stored, a.halted, apps[a.id], stores[a.id] = true, true, a, record
		for _, stored := range record.Slots {
			sl := a.addSlot(stored)
			// A stop or a restart is stored before it ends the pause.
			if p := sl.Pause; p != nil && sl.Rest == "" && p.Revision >= sl.Oldest {
				in := sl.instance
				in.state, in.order.reason, in.release = waiting, ByExit, record.releaseOf(p.Revision)
				in.restartAt, in.history = p.Until, history{p.Unstable, p.Brief}
			}
			sl.Pause = nil
			slots[[2]int{int(a.id), stored.ID}] = sl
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
			stores[w.App] = &Record{Release: *blankRelease()}
			spec := stores[w.App].Spec
			spec.Name, spec.KillTimeout = w.Name, cmp.Or(w.KillTimeout, spec.KillTimeout)
			apps[w.App] = s.newApplication(w.App, &stores[w.App].Release)
			apps[w.App].halted = true
		}
		s.apps.reserve(w.App, w.Slot)
		apps[w.App].adopt(w, stores[w.App].releaseOf(w.Revision), slots[[2]int{int(w.App), w.Slot}])
	}
	for _, a := range apps {
		a.mu.Lock()
		s.apps.publish(a)
		a.mu.Unlock()
	}
}

// adopt takes a survivor in, whose slot is nil if it has been dropped.
func (a *application) adopt(w survivor, release *Release, sl *slot) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if sl == nil {
		sl = &slot{ID: w.Slot}
	}
	in := sl.instance
	if in == nil || a.live[in] {
		in = &instance{app: a, slot: sl}
	}
	r := &run{memo: w.memo, cancel: func() {}}
	in.release, in.run, in.unstable, in.state = release, r, w.Unstable, booting
	r.process, a.live[in] = a.host.Adopt(w.Survivor, in.job(r)), true
	if in.listed() {
		sl.Restarts = r.Restarts
	}
	switch {
	case r.Stopping != "":
		in.stop(order{reason: r.Stopping, replaced: r.Replaced})
	case r.Revision < sl.Oldest:
		in.stop(order{reason: ByUser, detail: "a restart had begun when the daemon ended"})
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
		for _, sl := range a.slots {
			switch in := sl.instance; {
			case in.state != waiting:
			case boot:
				in.stop(order{})
			default:
				in.setTimer(time.Until(in.restartAt))
			}
		}
		c := a.resumption()
		if boot {
			c.keeps, c.work = []Rest{Stopped, Finished}, (*change).boot
		}
		if a.stored {
			c.enqueue()
		} else {
			a.settle(ByUser)
		}
		a.mu.Unlock()
	}
}

func (a *application) resumption() *change {
	c := a.newChange(Start, ByBoot, (*change).resume)
	c.keeps = []Rest{Stopped, Finished, Errored}
	return c
}

// holdBack waits for the app's dependencies. If it must let a user's change
// pass, the wait goes on behind that.
func (c *change) holdBack() error {
	c.giveWay()
	err := c.awaitDependencies()
	if errors.Is(err, errGaveWay) && !c.app.halted {
		c.app.resumption().enqueue()
	}
	return err
}

func (c *change) boot() error {
	if err := c.holdBack(); err != nil {
		return err
	}
	next, err := c.next()
	if err != nil {
		// Its files may yet appear, as when a disk is mounted late.
		next = c.app.release
	}
	return c.restartAs(next, 0)
}

func (c *change) resume() error {
	a := c.app
	due := c.slots(func(sl *slot) bool { return sl.Due > sl.instance.release.Revision && sl.Rest == "" })
	if !slices.ContainsFunc(a.slots, func(sl *slot) bool { return sl.Due != 0 }) && len(a.slots) == a.release.Program.Instances {
		return c.holdBack()
	}
	defer c.dropDues()
	c.verb, c.reason = Reload, ByUser
	return c.roll(nil, due)
}
