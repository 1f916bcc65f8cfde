package supervisor

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	// alarmPause is the least time between two runs of an app's on_crash.
	alarmPause = time.Minute
	// alarmTimeout bounds a run, and alarmGrace what is left of it at shutdown.
	alarmTimeout, alarmGrace = 30 * time.Second, 5 * time.Second
	maxAlarmOutput           = 16 << 10
)

// alarm runs an app's on_crash command. Crashes during the pause after one run
// are told by one more at its end. The app's mutex guards it.
type alarm struct {
	pausing bool
	// crashes counts those not yet told, and sound tells of the last.
	crashes int
	sound   func(crashes int)
}

func (m *alarm) raise(a *application, process Process, command string, event Event) {
	m.crashes++
	m.sound = func(crashes int) {
		a.alarms.run(func(ctx context.Context) {
			if err := process.Run(ctx, command, alarmEnv(event, crashes)...); err != nil {
				a.Notice(a.id, "on_crash failed with "+err.Error())
			}
		})
	}
	if !m.pausing {
		m.ring(a)
	}
}

func (m *alarm) ring(a *application) {
	if m.pausing = m.crashes > 0 && !a.halted; !m.pausing {
		return
	}
	m.sound(m.crashes)
	m.crashes, m.sound = 0, nil
	time.AfterFunc(alarmPause, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		m.ring(a)
	})
}

func alarmEnv(e Event, crashes int) (env []string) {
	stderr := bytes.ReplaceAll(bytes.Join(e.Output, []byte("\n")), []byte{0}, nil)
	for name, value := range map[string]any{
		"APP": e.App, "ID": e.ID, "PID": e.Pid, "TIME": e.Time.UTC().Format(time.RFC3339), "REASON": e.Reason,
		"EXIT_CODE": e.Exit.Code, "SIGNAL": e.Exit.Signal, "TEXT": e.Text, "CRASHES": crashes,
		"STDERR": string(stderr[max(0, len(stderr)-maxAlarmOutput):]),
	} {
		env = append(env, fmt.Sprintf("PMGO_EVENT_%s=%v", name, value))
	}
	return env
}

// alarms are the on_crash commands that are running.
type alarms struct {
	running sync.WaitGroup
	ctx     context.Context
	cancel  context.CancelFunc
}

func (all *alarms) run(command func(context.Context)) {
	all.running.Go(func() {
		ctx, cancel := context.WithTimeout(all.ctx, alarmTimeout)
		defer cancel()
		command(ctx)
	})
}

// finish lets a container that ends with a crash still tell of it.
func (all *alarms) finish() {
	defer time.AfterFunc(alarmGrace, all.cancel).Stop()
	all.running.Wait()
}
