package supervisor

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pmgo/pmgo/app"
)

func job(s *app.Spec) { s.Autorestart = false }

func (r *rig) started() (n int) {
	r.host.locked(func() { n = len(r.host.processes) })
	return n
}

func (r *rig) alive(script string) (n int) {
	r.host.locked(func() {
		n = len(slices.DeleteFunc(r.host.alive(), func(p *fakeProcess) bool { return p.script != script }))
	})
	return n
}

func (r *rig) process(i int) (p *fakeProcess) {
	r.host.locked(func() { p = r.host.processes[i] })
	return p
}

// exitsAtOnce makes the next process end with code 0 while it boots.
func (r *rig) exitsAtOnce() {
	done := false
	r.host.locked(func() {
		r.host.changed = func(p *fakeProcess) {
			if !p.leaving && !done {
				done = true
				time.AfterFunc(bootTime/2, func() { p.end(0) })
			}
		}
	})
}

func (r *rig) said(request Request) (string, error) {
	var said []string
	err := r.Do(context.Background(), request, func(s Step) { said = append(said, s.Text) })
	return strings.Join(said, " | "), err
}

func TestReloadRunsAJobOnce(t *testing.T) {
	withRig(t, func(r *rig) {
		r.must(Request{Verb: Start, Apps: settings("a", good, app.Fork, 1, job)})
		r.exitsAtOnce()
		r.must(Request{Verb: Reload, Targets: []string{"a"}})
		if r.pass(time.Second); r.started() != 2 {
			t.Errorf("one reload ran the job %d times", r.started()-1)
		}
	})
}

func TestReloadRefusesAServerThatExitsZero(t *testing.T) {
	withRig(t, func(r *rig) {
		r.must(Request{Verb: Start, Apps: settings("a", good, app.Fork, 2)})
		r.exitsAtOnce()
		if said, err := r.said(Request{Verb: Reload, Targets: []string{"a"}}); err == nil {
			t.Errorf("the reload succeeded: %s", said)
		}
	})
}

func TestFailedScaleKeepsTheOldWorkers(t *testing.T) {
	withRig(t, func(r *rig) {
		r.must(Request{Verb: Start, Apps: settings("a", good, app.Cluster, 2)})
		r.must(Request{Verb: Delete, Targets: []string{"0"}})
		time.AfterFunc(writeTime+bootTime/2, func() { r.process(2).end(1 << 8) })
		err := r.do(Request{Verb: Scale, Targets: []string{"a"}, Count: 2})
		r.host.locked(func() {
			if err == nil || r.host.processes[1].dead {
				t.Errorf("the healthy worker was stopped; the scale said: %v", err)
			}
		})
	})
}

// mix leaves instance 0 on the release "stubborn", and instance 1 on "good".
func (r *rig) mix(instances int) {
	r.must(Request{Verb: Start, Apps: settings("a", good, app.Cluster, 2)})
	time.AfterFunc(bootTime+trialWatch+writeTime+bootTime/2, func() { r.process(3).end(1 << 8) })
	if err := r.do(Request{Verb: Apply, Apps: settings("a", stubborn, app.Cluster, instances)}); err == nil {
		r.t.Fatal("the app is not mixed")
	}
	r.pass(time.Minute)
}

func TestApplySeesAMixedAppAfterATakeover(t *testing.T) {
	withRig(t, func(r *rig) {
		r.mix(2)
		r.takeOver()
		r.pass(time.Minute)
		r.must(Request{Verb: Apply, Apps: settings("a", stubborn, app.Cluster, 2)})
		r.pass(time.Minute)
		r.want("a:stubborn:online:2 a:stubborn:online:1")
	})
}

func TestTakeoverDoesNotScaleAfterAFailedReload(t *testing.T) {
	withRig(t, func(r *rig) {
		r.mix(4)
		r.want("a:stubborn:online:1 a:good:online:0")
		r.takeOver()
		r.pass(time.Minute)
		r.want("a:stubborn:online:1 a:good:online:0")
	})
}

func TestRestartOfAJobThatEndsDuringTheWrite(t *testing.T) {
	withRig(t, func(r *rig) {
		r.must(Request{Verb: Start, Apps: settings("a", good, app.Fork, 1, job)})
		time.AfterFunc(writeTime/2, func() { r.process(0).end(0) })
		if said, err := r.said(Request{Verb: Restart, Targets: []string{"a"}}); err == nil && r.started() != 2 {
			t.Errorf("the restart succeeded and started nothing: %s", said)
		}
		r.pass(time.Second)
		r.checkAgreement()
	})
}

func TestStopAfterAReloadKeepsToKillTimeout(t *testing.T) {
	withRig(t, func(r *rig) {
		r.must(Request{Verb: Start, Apps: settings("a", stubborn, app.Cluster, 1)})
		r.must(Request{Verb: Reload, Apps: settings("a", good, app.Cluster, 1)})
		r.pass(2 * time.Second)
		began := time.Now()
		r.must(Request{Verb: Stop, Targets: []string{"a"}})
		if took := time.Since(began); took > 11*time.Second {
			t.Errorf("the stop took %v", took)
		}
	})
}

func TestAScheduleThatWaitsHoldsUpNoUser(t *testing.T) {
	withRig(t, func(r *rig) {
		r.must(Request{Verb: Start, Apps: settings("db", good, app.Fork, 1)})
		r.must(Request{Verb: Start, Apps: settings("a", good, app.Fork, 1, job, func(s *app.Spec) {
			s.DependsOn, s.CronRestart = []string{"db"}, "0 * * * *"
		})})
		r.process(1).end(0)
		_ = r.do(Request{Verb: Restart, Apps: settings("db", missing, app.Fork, 1)})
		r.pass(time.Hour + time.Minute)
		ctx, cancel := context.WithTimeout(context.Background(), time.Hour)
		defer cancel()
		if err := r.Do(ctx, Request{Verb: Restart, Apps: settings("a", good, app.Fork, 1)}, func(Step) {}); err != nil {
			t.Errorf("a restart with no depends_on: %v", err)
		}
	})
}

func TestTakeoverKeepsARestartDelay(t *testing.T) {
	withRig(t, func(r *rig) {
		r.must(Request{Verb: Start, Apps: settings("a", good, app.Fork, 1, func(s *app.Spec) { s.RestartDelay = app.Duration(time.Hour) })})
		r.process(0).end(0)
		r.pass(time.Minute)
		r.takeOver()
		r.pass(time.Minute)
		r.want("a:good:waiting restart:0")
	})
}

func TestTakeoverDoesNotEndThePauseOfAStoppedApp(t *testing.T) {
	withRig(t, func(r *rig) {
		r.must(Request{Verb: Start, Apps: settings("a", good, app.Fork, 1, func(s *app.Spec) { s.RestartDelay = app.Duration(time.Minute) })})
		r.process(0).Kill()
		r.pass(time.Second)
		r.must(Request{Verb: Stop, Targets: []string{"a"}})
		r.takeOver()
		if r.pass(time.Hour); r.started() != 0 {
			t.Error("the stopped app was started")
		}
	})
}

func TestTakeoverPrefersAWorkerThatIsNotStopping(t *testing.T) {
	withRig(t, func(r *rig) {
		r.must(Request{Verb: Start, Apps: settings("a", stubborn, app.Cluster, 1)})
		r.pass(time.Minute)
		time.AfterFunc(trialWatch/2, func() { r.process(0).end(1 << 8) })
		r.must(Request{Verb: Reload, Apps: settings("a", good, app.Cluster, 1)})
		r.pass(time.Second)
		r.takeOver()
		r.pass(time.Second)
		r.want("a:good:online:1")
	})
}

func TestADryRunStartsNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		r.must(Request{Verb: Start, Apps: settings("db", good, app.Fork, 1)})
		r.must(Request{Verb: Start, Apps: settings("a", good, app.Fork, 1, func(s *app.Spec) { s.DependsOn = []string{"db"} })})
		_ = r.do(Request{Verb: Restart, Apps: settings("db", missing, app.Fork, 1)})
		_ = r.Shutdown(nil, func(Step) {})
		r.pass(time.Second)
		next, records, _ := r.host.successor()
		r.host, r.Supervisor = next, New(next, next)
		r.Adopt(records, nil)
		r.Resume(true)
		r.pass(time.Second)
		r.must(Request{Verb: Apply, Targets: []string{"a"}, DryRun: true})
		if r.pass(time.Second); r.started() != 0 {
			t.Error("a dry run started the app without its dependency")
		}
	})
}

func TestNewSettingsForAnIdRestartOnlyThat(t *testing.T) {
	withRig(t, func(r *rig) {
		r.must(Request{Verb: Start, Apps: settings("a", good, app.Cluster, 2)})
		r.must(Request{Verb: Restart, Apps: settings("a", stubborn, app.Cluster, 2), Targets: []string{"1"}})
		r.want("a:good:online:0 a:stubborn:online:1")
	})
}

func TestAnAppThatOnlyItsScheduleStartsSaysSo(t *testing.T) {
	withRig(t, func(r *rig) {
		hourly := func(s *app.Spec) { s.Autostart, s.CronRestart = false, "0 * * * *" }
		if said, err := r.said(Request{Verb: Start, Apps: settings("a", good, app.Fork, 1, job, hourly)}); err != nil || said != "waits for its schedule" {
			t.Errorf("it says %q (%v)", said, err)
		}
	})
}

func TestAScheduledRunOutlivesATakeoverAtItsStart(t *testing.T) {
	withRig(t, func(r *rig) {
		hourly := func(s *app.Spec) { s.Autostart, s.CronRestart = false, "0 * * * *" }
		r.must(Request{Verb: Start, Apps: settings("a", good, app.Fork, 1, job, hourly)})
		for r.pass(time.Until(time.Now().Truncate(time.Hour).Add(time.Hour))); r.started() == 0; {
			if r.pass(writeTime / 4); time.Now().Second() > 0 {
				t.Fatal("the run has not started")
			}
		}
		r.takeOver()
		r.pass(time.Minute)
		r.want("a:good:online:0")
	})
}

func TestARenameNeedsAFreeName(t *testing.T) {
	withRig(t, func(r *rig) {
		r.must(Request{Verb: Start, Apps: append(settings("a", good, app.Fork, 1), settings("b", good, app.Fork, 1)...)})
		rename := func(name string) Request {
			return Request{Verb: Restart, Apps: []Wanted{{ID: 1, Spec: settings(name, good, app.Fork, 1)[0].Spec}}}
		}
		if _, invalid := errors.AsType[Invalid](r.do(rename("b"))); !invalid {
			t.Error("it took the name of another app")
		}
		r.must(rename("c"))
		r.want("c:good:online:1 b:good:online:0")
	})
}

func TestAFailedFallBackIsAnOutage(t *testing.T) {
	withRig(t, func(r *rig) {
		r.must(Request{Verb: Start, Apps: settings("a", good, app.Fork, 1)})
		r.host.locked(func() {
			r.host.changed = func(p *fakeProcess) { time.AfterFunc(bootTime/2, p.Kill) }
		})
		if err := r.do(Request{Verb: Reload, Targets: []string{"a"}}); !errors.Is(err, errDown) {
			t.Errorf("the reload gives %v", err)
		}
	})
}

func TestARestartThatWasStoredOutlivesItsDaemon(t *testing.T) {
	patient := func(s *app.Spec) { s.RestartDelay = app.Duration(time.Hour) }
	withRig(t, func(r *rig) {
		r.must(Request{Verb: Start, Apps: settings("a", good, app.Fork, 2, patient)})
		r.process(1).end(0)
		r.pass(time.Second)
		r.later(Request{Verb: Restart, Apps: settings("a", stubborn, app.Fork, 2)})
		r.pass(writeTime * 3 / 4)
		r.takeOver()
		r.pass(time.Minute)
		r.want("a:stubborn:online:0 a:stubborn:online:0")
	})
}

func TestAChangeOfModeThatIsCutShortStillWaitsForAllOldWorkers(t *testing.T) {
	for _, cut := range []func(*rig){
		(*rig).takeOver,
		func(r *rig) { r.later(Request{Verb: Stop, Targets: []string{"0"}}) },
		func(r *rig) { r.takeOver(); r.later(Request{Verb: Restart, Targets: []string{"0"}}) },
		func(r *rig) { r.takeOver(); r.later(Request{Verb: Scale, Targets: []string{"a"}, Count: 4}) },
	} {
		withRig(t, func(r *rig) {
			r.must(Request{Verb: Start, Apps: settings("a", good, app.Cluster, 3)})
			r.must(Request{Verb: Restart, Apps: settings("a", stubborn, app.Cluster, 3), Targets: []string{"2"}})
			r.later(Request{Verb: Restart, Apps: settings("a", good, app.Fork, 3)})
			r.pass(2 * writeTime)
			cut(r)
			if r.pass(time.Second); r.alive(good) > 0 {
				t.Error("a worker in fork mode started beside one that holds the shared port")
			}
			if r.pass(time.Minute); r.alive(good) == 0 {
				t.Error("nothing started in the end")
			}
		})
	}
}

func TestAReplacedWorkerKeepsItsSettingsInATakeover(t *testing.T) {
	patient := func(s *app.Spec) { s.KillTimeout = app.Duration(time.Hour) }
	withRig(t, func(r *rig) {
		r.must(Request{Verb: Start, Apps: settings("a", stubborn, app.Cluster, 1, patient)})
		r.must(Request{Verb: Reload, Apps: settings("a", good, app.Cluster, 1)})
		r.pass(time.Second)
		r.takeOver()
		if r.pass(time.Minute); r.alive(stubborn) != 1 {
			t.Error("the old worker was held to the new kill_timeout")
		}
	})
}

func TestATakeoverSparesAnInstanceThatFellBackPastARestart(t *testing.T) {
	withRig(t, func(r *rig) {
		r.must(Request{Verb: Start, Apps: settings("a", good, app.Cluster, 2)})
		r.later(Request{Verb: Restart, Targets: []string{"a"}})
		r.pass(2 * writeTime)
		r.must(Request{Verb: Stop, Targets: []string{"1"}})
		r.pass(time.Minute)
		time.AfterFunc(bootTime+trialWatch+writeTime+bootTime/2, func() { r.process(r.started() - 1).Kill() })
		if r.do(Request{Verb: Reload, Apps: settings("a", stubborn, app.Cluster, 2)}) == nil {
			t.Fatal("the app is not mixed")
		}
		r.pass(time.Minute)
		r.takeOver()
		r.pass(time.Minute)
		r.want("a:stubborn:online:1 a:good:online:0")
	})
}

func TestARevisionIsNotReusedWhileItsTrialLeaves(t *testing.T) {
	withRig(t, func(r *rig) {
		r.must(Request{Verb: Start, Apps: settings("a", good, app.Cluster, 2)})
		r.later(Request{Verb: Reload, Apps: settings("a", stubborn, app.Cluster, 2)})
		r.pass(trialWatch / 2)
		r.takeOver()
		r.must(Request{Verb: Reload, Targets: []string{"a"}})
		if got := r.Records()[0].Revision; r.alive(stubborn) != 1 || got != 3 {
			t.Errorf("the reload after revision 2 has %d", got)
		}
	})
}

func TestAReloadThatChangesTheModeOrAddsInstancesIsWatched(t *testing.T) {
	for _, c := range []struct {
		from, to  string
		instances int
	}{{app.Fork, app.Cluster, 1}, {app.Fork, app.Fork, 2}, {app.Cluster, app.Fork, 1}} {
		withRig(t, func(r *rig) {
			r.must(Request{Verb: Start, Apps: settings("a", good, c.from, 1)})
			err := r.do(Request{Verb: Reload, Apps: settings("a", diesLate, c.to, c.instances)})
			if err == nil || r.alive(good) != 1 {
				t.Errorf("%v was not rolled back: %v", c, err)
			}
		})
	}
}
