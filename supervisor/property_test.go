package supervisor

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/testenv"
)

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func forEachSeed(t *testing.T, test func(*rig, *rand.Rand)) {
	for seed := range uint64(testenv.Size(testenv.Bulk(300), 3000)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			withRig(t, func(r *rig) { test(r, rand.New(rand.NewPCG(seed, 0))) })
		})
	}
}

func pauseFor(random *rand.Rand) time.Duration {
	return time.Duration(random.Int64N(int64(pick(random, 10*time.Millisecond, 200*time.Millisecond, 3*time.Second))))
}

// Whatever is asked and whatever dies, no instance that shares no port runs
// twice, and in the end the processes, the list and the store agree.
func TestAnyHistoryEndsInAgreement(t *testing.T) {
	forEachSeed(t, func(r *rig, random *rand.Rand) {
		r.host.changed = func(p *fakeProcess) {
			for _, other := range p.host.alive() {
				if other != p && !p.dead && !p.shares && other.name == p.name && other.id == p.id {
					r.t.Errorf("instance %d of %s runs twice, after %s", p.id, p.name, p.host.latest())
				}
			}
		}
		for range 40 {
			name := pick(random, app.Fork, app.Cluster)
			script := pick(random, good, good, good, good, stubborn, crashes, diesLate, hangs, missing)
			target := []string{pick(random, name, name, name, "all", fmt.Sprint(random.IntN(5)))}
			switch random.IntN(12) {
			case 0, 1, 2, 3:
				r.later(Request{Verb: pick(random, Start, Restart, Reload, Apply), NoWait: random.IntN(4) == 0,
					Apps: settings(name, script, pick(random, name, name, name, app.Fork, app.Cluster), 1+random.IntN(3), func(s *app.Spec) {
						s.MaxRestarts, s.Autorestart = pick(random, nil, new(2)), random.IntN(6) > 0
					})})
			case 4, 5, 6:
				r.later(Request{Verb: pick(random, Restart, Reload, Reload, Stop, Delete, Reset), Targets: target})
			case 7:
				r.later(Request{Verb: Scale, Targets: target, Count: random.IntN(4)})
			case 8, 9:
				r.strike(random)
			case 10:
				r.takeOver()
			case 11:
				r.host.locked(func() { r.host.diskFull = random.IntN(3) == 0 })
			}
			r.pass(pauseFor(random))
		}
		r.host.locked(func() { r.host.diskFull = false })
		r.pass(30 * time.Minute)
		r.host.Sync(true, func(error) {})
		r.pass(writeTime)
		r.checkAgreement()
	})
}

// strike kills or condemns some process.
func (r *rig) strike(random *rand.Rand) {
	var alive []*fakeProcess
	if r.host.locked(func() { alive = r.host.alive() }); len(alive) == 0 {
		return
	}
	if victim := pick(random, alive...); random.IntN(2) == 0 {
		victim.Kill()
	} else if apps, _ := r.View([]string{victim.name}); len(apps) > 0 {
		r.Condemn(apps[0].ID, victim, ByMemory, "")
	}
}

func (r *rig) checkAgreement() {
	var alive []*fakeProcess
	var stored []*Record
	r.host.locked(func() { alive, stored = r.host.alive(), r.host.stored() })
	apps, _ := r.View(nil)
	if x, _ := r.apps.current(); len(apps) != len(stored) || len(x.all) != len(apps) {
		r.t.Fatalf("%d apps are listed, %d are known and %d are stored", len(apps), len(x.all), len(stored))
	}
	for i, a := range apps {
		if record := stored[i]; len(app.Diff(a.Spec, record.Spec)) > 0 || len(a.Instances) != len(record.Slots) {
			r.t.Fatalf("%s is not as it is stored: %v", a.Spec.Name, app.Diff(a.Spec, record.Spec))
		}
		for j, in := range a.Instances {
			alive = slices.DeleteFunc(alive, func(p *fakeProcess) bool { return in.Process == Process(p) })
			sl, busy := stored[i].Slots[j], in.Process != nil || in.Status == "waiting restart"
			if busy != (sl.Rest == "") || in.Status == "stopping" || sl.Due != 0 {
				r.t.Errorf("instance %d of %s is %s, and stored as %+v", in.ID, a.Spec.Name, in.Status, sl)
			}
		}
	}
	for _, p := range alive {
		r.t.Errorf("%s of %s runs, and is not listed", p.script, p.name)
	}
}

// No rollout, bad release or takeover leaves a shared port with nobody serving.
func TestSomeWorkerAlwaysServes(t *testing.T) {
	forEachSeed(t, func(r *rig, random *rand.Rand) {
		r.must(Request{Verb: Start, Apps: settings("a", good, app.Cluster, 1+random.IntN(3))})
		r.host.changed = func(p *fakeProcess) {
			adopting := len(p.host.processes) < len(p.host.inherited)
			if !adopting && !slices.ContainsFunc(p.host.processes, (*fakeProcess).serves) {
				r.t.Errorf("nobody serves as %s starts or stops, after %s", p.script, p.host.latest())
			}
		}
		for range 30 {
			switch random.IntN(5) {
			case 0, 1:
				script := pick(random, good, stubborn, crashes, diesLate, hangs, missing)
				r.later(Request{Verb: pick(random, Reload, Apply), Apps: settings("a", script, app.Cluster, 1+random.IntN(4))})
			case 2:
				r.later(Request{Verb: Scale, Targets: []string{"a"}, Count: 1 + random.IntN(4)})
			case 3:
				r.host.locked(func() { r.host.diskFull = random.IntN(4) == 0 })
			case 4:
				r.takeOver()
			}
			r.pass(pauseFor(random))
		}
		r.host.locked(func() { r.host.changed = func(*fakeProcess) {} })
	})
}
