package supervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pmgo/pmgo/app"
)

// A rig is a supervisor on a fake host, where time passes only when all wait.
type rig struct {
	*Supervisor
	t       *testing.T
	host    *fakeHost
	running sync.WaitGroup
}

func withRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, host: newFakeHost()}
		r.Supervisor = New(r.host, r.host)
		defer r.shutDown()
		test(r)
	})
}

func (r *rig) shutDown() {
	r.host.locked(func() { r.host.diskFull = false })
	_ = r.Shutdown(nil, func(Step) {})
	r.running.Wait()
	r.pass(time.Second)
	r.host.locked(func() {
		for _, p := range r.host.processes {
			if !p.dead || !p.forgotten {
				r.t.Errorf("%s of %s is left after the shutdown", p.script, p.name)
			}
		}
	})
}

func (r *rig) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// takeOver is a SIGKILL of the daemon.
func (r *rig) takeOver() {
	synctest.Wait()
	old := r.Supervisor
	next, records, survivors := r.host.successor()
	r.running.Go(func() { _ = old.Shutdown(nil, func(Step) {}) })
	r.host, r.Supervisor = next, New(next, next)
	r.Adopt(records, survivors)
	r.Resume(false)
}

func settings(name, script, mode string, instances int, more ...func(*app.Spec)) []Wanted {
	spec := app.New()
	spec.Name, spec.Script, spec.ExecMode, spec.Instances = name, script, mode, app.Count(instances)
	for _, set := range more {
		set(spec)
	}
	return []Wanted{{Spec: spec}}
}

func (r *rig) do(request Request) error { return r.Do(context.Background(), request, func(Step) {}) }

func (r *rig) must(request Request) {
	r.t.Helper()
	if err := r.do(request); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) later(request Request) {
	s := r.Supervisor
	r.running.Go(func() { _ = s.Do(context.Background(), request, func(Step) {}) })
	synctest.Wait()
}

// want compares the list with "name:script:status:restarts …".
func (r *rig) want(want string) {
	r.t.Helper()
	apps, _ := r.View(nil)
	var got []string
	for _, a := range apps {
		for _, in := range a.Instances {
			script := in.Spec.Script
			if p, runs := in.Process.(*fakeProcess); runs {
				script = p.script
			}
			got = append(got, fmt.Sprintf("%s:%s:%s:%d", a.Spec.Name, script, in.Status, in.Restarts))
		}
	}
	if strings.Join(got, " ") != want {
		r.t.Fatalf("the list is %q, want %q", got, want)
	}
}

func TestFailedReloadKeepsTheOldRelease(t *testing.T) {
	for _, script := range []string{crashes, diesLate, hangs, missing} {
		for mode, restarts := range map[string]int{app.Cluster: 0, app.Fork: 1} {
			withRig(t, func(r *rig) {
				r.must(Request{Verb: Start, Apps: settings("a", good, mode, 2)})
				if err := r.do(Request{Verb: Reload, Apps: settings("a", script, mode, 3)}); err == nil {
					t.Errorf("a reload to %s in %s mode succeeded", script, mode)
				}
				r.pass(time.Minute)
				if script == missing {
					restarts = 0
				}
				r.want(fmt.Sprintf("a:good:online:%d a:good:online:0", restarts))
			})
		}
	}
}

func TestTakeoverFinishesAnAcceptedReloadAndDropsAnother(t *testing.T) {
	const accepted = bootTime + trialWatch + writeTime
	for after := time.Duration(0); after < accepted+4*bootTime; after += 7 * time.Millisecond {
		withRig(t, func(r *rig) {
			r.must(Request{Verb: Start, Apps: settings("a", good, app.Cluster, 2)})
			r.later(Request{Verb: Reload, Apps: settings("a", stubborn, app.Cluster, 3)})
			r.pass(after)
			r.takeOver()
			if r.pass(time.Minute); after < accepted {
				r.want("a:good:online:0 a:good:online:0")
			} else {
				r.want("a:stubborn:online:1 a:stubborn:online:1 a:stubborn:online:0")
			}
		})
	}
}

func TestFullDiskRefusesChangesButNotRestarts(t *testing.T) {
	withRig(t, func(r *rig) {
		r.must(Request{Verb: Start, Apps: settings("a", good, app.Cluster, 1)})
		r.host.locked(func() { r.host.diskFull = true })
		a := []string{"a"}
		for _, request := range []Request{
			{Verb: Stop, Targets: a}, {Verb: Delete, Targets: a}, {Verb: Restart, Targets: a}, {Verb: Reload, Targets: a},
			{Verb: Scale, Targets: a, Count: 3}, {Verb: Reset, Targets: a}, {Verb: Start, Apps: settings("b", good, app.Fork, 1)},
		} {
			if err := r.do(request); !errors.Is(err, syscall.ENOSPC) {
				t.Errorf("%s gives %v", request.Verb, err)
			}
			r.want("a:good:online:0")
		}
		r.host.processes[0].Kill()
		r.pass(time.Second)
		r.want("a:good:online:1")
	})
}

func TestFullDiskRefusesAReloadBeforeItStopsAnything(t *testing.T) {
	withRig(t, func(r *rig) {
		r.must(Request{Verb: Start, Apps: settings("a", good, app.Fork, 2)})
		r.host.locked(func() { r.host.diskFull = true })
		if err := r.do(Request{Verb: Reload, Targets: []string{"a"}}); !errors.Is(err, syscall.ENOSPC) || len(r.host.processes) != 2 {
			t.Errorf("the reload gives %v, after %d starts", err, len(r.host.processes)-2)
		}
	})
}

func TestAStartThatNobodyWaitsForHoldsNothingUp(t *testing.T) {
	withRig(t, func(r *rig) {
		r.must(Request{Verb: Start, Apps: settings("a", hangs, app.Fork, 1), NoWait: true})
		began := time.Now()
		r.must(Request{Verb: Restart, Apps: settings("a", good, app.Fork, 1)})
		if took := time.Since(began); took > time.Second {
			t.Errorf("the restart waited for %v", took)
		}
	})
}

func TestFailedScaleIsUndone(t *testing.T) {
	withRig(t, func(r *rig) {
		r.must(Request{Verb: Start, Apps: settings("a", diesLate, app.Cluster, 1)})
		if r.do(Request{Verb: Scale, Targets: []string{"a"}, Count: 4, Wait: time.Second}) == nil {
			t.Error("the scale succeeded")
		}
		if apps, _ := r.View(nil); len(apps[0].Instances) != 1 || apps[0].Spec.Instances != "1" {
			t.Errorf("the app has %d instances, and is set to %q", len(apps[0].Instances), apps[0].Spec.Instances)
		}
	})
}

func TestOnCrashRunsOnceAMinuteAndMissesNoCrash(t *testing.T) {
	withRig(t, func(r *rig) {
		_ = r.do(Request{Verb: Start, Apps: settings("a", crashes, app.Fork, 1, func(s *app.Spec) { s.OnCrash, s.MaxRestarts = "page", new(5) })})
		r.pass(10 * time.Minute)
		r.want("a:crashes:errored:4")
		runs := r.host.commands
		if len(runs) != 2 || !slices.Contains(runs[0], "PMGO_EVENT_CRASHES=1") || !slices.Contains(runs[1], "PMGO_EVENT_CRASHES=4") {
			t.Errorf("on_crash ran with %q", runs)
		}
	})
}

func TestScheduleSkipsAStoppedApp(t *testing.T) {
	withRig(t, func(r *rig) {
		r.must(Request{Verb: Start, Apps: settings("a", good, app.Cluster, 2, func(s *app.Spec) { s.CronRestart = "0 * * * *" })})
		r.must(Request{Verb: Stop, Targets: []string{"1"}})
		r.pass(3*time.Hour + time.Minute)
		r.want("a:good:online:3 a:good:stopped:0")
		r.must(Request{Verb: Stop, Targets: []string{"a"}})
		r.pass(3 * time.Hour)
		r.want("a:good:stopped:3 a:good:stopped:0")
	})
}

func TestCondemnedWorkerIsReplacedOnce(t *testing.T) {
	for _, mode := range []string{app.Cluster, app.Fork} {
		withRig(t, func(r *rig) {
			r.must(Request{Verb: Start, Apps: settings("a", stubborn, mode, 2)})
			sick := r.host.processes[1]
			for range 30 {
				r.Condemn(1, sick, ByMemory, "")
				r.pass(time.Second)
			}
			r.want("a:stubborn:online:0 a:stubborn:online:1")
			if apps, _ := r.View([]string{"1"}); apps[0].Instances[0].LastExit.Reason != ByMemory {
				t.Errorf("the last exit is %+v", apps[0].Instances[0].LastExit)
			}
		})
	}
}
