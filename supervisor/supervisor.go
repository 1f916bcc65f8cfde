// Package supervisor decides when workers start and stop: each instance's state
// machine, the restart policy, and the changes that users and triggers ask for.
//
// One mutex guards each app. Exits, probes and timers take it to feed an event
// to an instance. Changes to an app take turns: each holds the mutex while it
// acts, and lets go of it whenever it waits.
package supervisor

import (
	"context"
	"sync"
	"time"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/launch"
	"github.com/pmgo/pmgo/internal/watch"
	"github.com/pmgo/pmgo/internal/worker"
	"github.com/pmgo/pmgo/monitor"
)

// Process is one run of an instance. *worker.Worker documents the methods.
type Process interface {
	Pid() int
	AwaitReady(context.Context, worker.Expectation) (warning string, err error)
	WatchHealth(context.Context, func(monitor.Health))
	Listens() bool
	Shared() (shared bool, fixed []string)
	Addresses() []string
	Output() [][]byte
	Run(ctx context.Context, command string, env ...string) error

	Leaving()
	Drain(ctx context.Context, idle time.Duration)
	Terminate()
	Kill()

	WritePidFile()
	Remember(memo []byte)
	Forget()
}

// Host is the machine, as far as the supervisor touches it.
type Host interface {
	Resolve(*app.Spec) (*launch.Program, error)
	// Exists reports whether a program's files are still there.
	Exists(*launch.Program) bool
	// CheckLogs says why the instance with that id could not write its logs.
	CheckLogs(spec *app.Spec, id int) error
	Start(worker.Job) (Process, error)
	Adopt(worker.Survivor, worker.Job) Process
	// Prune closes the app's shared sockets that no worker holds.
	Prune(app uint32)
	// Watch calls config.Changed when the app's files change, until stop.
	Watch(spec *app.Spec, config watch.Config) (stop func())
}

// Store keeps what must outlast the daemon. Its methods never block, and it
// writes in call order.
type Store interface {
	// Save replaces an app's record, or with nil deletes it.
	Save(id uint32, record *Record)
	Note(Event)
	// Sync calls done, from another goroutine, once all that came before is on
	// disk or has failed. Unless urgent, it may wait for more to write.
	Sync(urgent bool, done func(error))
	// HasRoom says that nothing known stands in the way of a write.
	HasRoom() bool
}

// Supervisor keeps apps running. Its methods may be called from any goroutine.
type Supervisor struct {
	host   Host
	store  Store
	apps   directory
	alarms alarms

	// submitting makes one request's changes enter every queue before the next
	// one's, so that they can wait for each other without deadlock.
	submitting sync.Mutex
	closed     bool
}

// New returns a Supervisor with no apps. Call Adopt and Resume next.
func New(host Host, store Store) *Supervisor {
	s := &Supervisor{host: host, store: store}
	s.alarms.ctx, s.alarms.cancel = context.WithCancel(context.Background())
	return s
}

// Event is something that happened to an app.
type Event struct {
	Time time.Time
	App  string
	// ID is the instance's, or -1 for the whole app.
	ID, Pid int
	Kind    EventKind
	Reason  Reason
	Text    string
	Exit    *Exit
	// Output is the end of stderr before a crash.
	Output [][]byte
}

// EventKind says what happened.
type EventKind string

// The kinds of event.
const (
	KindStart   EventKind = "start"
	KindOnline  EventKind = "online"
	KindStop    EventKind = "stop"
	KindExit    EventKind = "exit"
	KindErrored EventKind = "errored"
	KindNotice  EventKind = "notice"
)

// Reason says why a worker was started or has ended.
type Reason string

// ByExit and BySignal are ends that pmgo did not ask for.
const (
	ByUser     Reason = "user"
	ByExit     Reason = "exit"
	BySignal   Reason = "signal"
	ByMemory   Reason = "memory"
	ByHealth   Reason = "health"
	ByBlock    Reason = "blocked"
	ByWatch    Reason = "watch"
	ByCron     Reason = "cron"
	ByBoot     Reason = "boot"
	ByRollback Reason = "rollback"
	ByShutdown Reason = "shutdown"
)

// Notice records an event about a whole app.
func (s *Supervisor) Notice(id uint32, text string) {
	if name, ok := s.apps.name(id); ok {
		s.store.Note(Event{Time: time.Now(), App: name, ID: -1, Kind: KindNotice, Text: text})
	}
}
