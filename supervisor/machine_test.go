package supervisor

import (
	"testing"
	"time"

	"github.com/pmgo/pmgo/app"
)

func TestEveryPairOfStateAndInput(t *testing.T) {
	type pair struct {
		state
		input
	}
	type result struct {
		state
		action
	}
	// Any other pair changes nothing.
	want := map[pair]result{
		{stopped, askedToStart}:  {booting, spawn},
		{errored, askedToStart}:  {booting, spawn},
		{errored, askedToStop}:   {stopped, nothing},
		{waiting, askedToStart}:  {booting, spawn},
		{waiting, askedToStop}:   {stopped, nothing},
		{waiting, timeUp}:        {booting, respawn},
		{booting, becameReady}:   {online, announce},
		{draining, askedToStop}:  {draining, hurry},
		{draining, drained}:      {signalled, signal},
		{draining, timeUp}:       {signalled, signal},
		{signalled, askedToStop}: {signalled, hurry},
		{signalled, timeUp}:      {killing, kill},
	}
	for _, s := range []state{booting, online} {
		want[pair{s, askedToStop}] = result{draining, drain}
		want[pair{s, endedToRestart}] = result{waiting, pause}
		want[pair{s, endedToFinish}] = result{stopped, finish}
		want[pair{s, endedToGiveUp}] = result{errored, giveUp}
	}
	for _, s := range []state{draining, signalled, killing} {
		for _, in := range []input{endedToRestart, endedToFinish, endedToGiveUp} {
			want[pair{s, in}] = result{stopped, nothing}
		}
	}
	for s := range states {
		for in := range inputs {
			expected, listed := want[pair{s, in}]
			if !listed {
				expected = result{s, nothing}
			}
			if next, act := transition(s, in); (result{next, act}) != expected {
				t.Errorf("state %d and input %d give %v, want %v", s, in, result{next, act}, expected)
			}
		}
	}
}

func TestRestartPolicy(t *testing.T) {
	const ms, stable, never = time.Millisecond, time.Minute, -1
	type step struct {
		code    int
		uptime  time.Duration
		verdict input
		delay   time.Duration
	}
	again := func(uptime, delay time.Duration) step { return step{1, uptime, endedToRestart, delay} }
	for name, c := range map[string]struct {
		set   func(*app.Spec)
		steps []step
	}{
		"default": {func(*app.Spec) {}, []step{
			again(stable, 0), again(0, 100*ms), again(0, 200*ms), again(0, 400*ms), again(never, 800*ms),
			again(0, 1600*ms), again(0, 3200*ms), again(0, 6400*ms), again(0, 12800*ms), again(0, 15000*ms), again(0, 15000*ms),
			{0, stable, endedToRestart, 0}, again(0, 100*ms),
		}},
		"max_restarts counts runs in a row": {func(s *app.Spec) { s.MaxRestarts = new(2) }, []step{
			again(0, 100*ms), again(stable, 0), again(0, 100*ms), {1, 0, endedToGiveUp, 0},
		}},
		"max_restarts of zero": {func(s *app.Spec) { s.MaxRestarts = new(0) }, []step{{1, stable, endedToGiveUp, 0}}},
		"stop_exit_codes": {func(s *app.Spec) { s.StopExitCodes = []int{0} }, []step{
			{-1, stable, endedToRestart, 0}, {0, 0, endedToFinish, 0},
		}},
		"no autorestart": {func(s *app.Spec) { s.Autorestart = false }, []step{{1, 0, endedToFinish, 0}, {-1, never, endedToGiveUp, 0}}},
		"restart_delay":  {func(s *app.Spec) { s.RestartDelay = app.Duration(70 * ms) }, []step{again(stable, 70*ms), again(0, 70*ms)}},
		"exp_backoff": {func(s *app.Spec) { s.ExpBackoffDelay = app.Duration(100 * ms) }, []step{
			again(0, 100*ms), again(5*time.Second, 150*ms), again(0, 225*ms), again(stable, 100*ms),
		}},
	} {
		spec, h := app.New(), history{}
		c.set(spec)
		for i, want := range c.steps {
			if verdict, delay := h.judge(spec, want.code, want.uptime, 0); verdict != want.verdict || delay != want.delay {
				t.Errorf("%s, exit %d: got %d after %v, want %d after %v", name, i, verdict, delay, want.verdict, want.delay)
			}
		}
	}
}

func TestJitterStaysWithinTheBounds(t *testing.T) {
	var h history
	for i := range 2000 {
		if _, delay := h.judge(app.New(), 1, 0, float64(i%11)/10); delay < firstBackoff || delay > maxBackoff {
			t.Fatalf("pause %d is %v", i, delay)
		}
	}
}
