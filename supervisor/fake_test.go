package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/launch"
	"github.com/pmgo/pmgo/internal/proc"
	"github.com/pmgo/pmgo/internal/watch"
	"github.com/pmgo/pmgo/internal/worker"
	"github.com/pmgo/pmgo/monitor"
)

// A fake program behaves as its script is named.
const (
	good     = "good"
	stubborn = "stubborn" // it ignores the stop signal
	crashes  = "crashes"
	diesLate = "dies-late"
	hangs    = "hangs"
	missing  = "missing"
)

const bootTime, writeTime = 50 * time.Millisecond, 5 * time.Millisecond

// fakeHost is a machine and a store, for use under synctest.
type fakeHost struct {
	mu        sync.Mutex
	processes []*fakeProcess
	// inherited are the processes that Adopt finds, by their memos.
	inherited map[string]*fakeProcess
	// changed is called under mu when a process starts or begins to stop.
	changed func(*fakeProcess)

	disk, pending map[uint32][]byte
	diskFull      bool
	events        []Event
	commands      [][]string
	watches       map[string]watch.Config
}

func newFakeHost() *fakeHost {
	return &fakeHost{
		inherited: map[string]*fakeProcess{}, changed: func(*fakeProcess) {},
		disk: map[uint32][]byte{}, pending: map[uint32][]byte{}, watches: map[string]watch.Config{},
	}
}

func (h *fakeHost) locked(do func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	do()
}

func (h *fakeHost) Resolve(spec *app.Spec) (*launch.Program, error) {
	return &launch.Program{Script: spec.Script, Instances: spec.Instances.Resolve(2), Cluster: spec.ExecMode == app.Cluster}, nil
}

func (*fakeHost) Exists(*launch.Program) bool    { return true }
func (*fakeHost) CheckLogs(*app.Spec, int) error { return nil }
func (*fakeHost) Prune(uint32)                   {}

func (h *fakeHost) Watch(spec *app.Spec, config watch.Config) func() {
	h.locked(func() { h.watches[spec.Name] = config })
	return func() { h.locked(func() { delete(h.watches, spec.Name) }) }
}

func (h *fakeHost) Start(job worker.Job) (Process, error) {
	if job.Spec.Script == missing {
		return nil, errors.New("no such file")
	}
	p := &fakeProcess{fate: fate{
		name: job.Spec.Name, id: job.Instance.ID, script: job.Spec.Script, shares: job.Program.Cluster, born: time.Now(), memo: job.Memo,
	}}
	h.run(p, job)
	h.locked(func() { h.changed(p) })
	return p, nil
}

func (h *fakeHost) Adopt(s worker.Survivor, job worker.Job) Process {
	p := &fakeProcess{fate: h.inherited[string(s.Memo)].fate}
	h.run(p, job)
	return p
}

func (h *fakeHost) run(p *fakeProcess, job worker.Job) {
	h.mu.Lock()
	defer h.mu.Unlock()
	p.host, p.pid, p.report = h, len(h.processes)+100, sync.OnceFunc(func() { job.Ended(worker.Outcome{Status: p.status}) })
	h.processes = append(h.processes, p)
	if life, dies := map[string]time.Duration{crashes: bootTime / 2, diesLate: 300 * time.Millisecond}[p.script]; dies || p.dead {
		time.AfterFunc(time.Until(p.born.Add(life)), func() { p.end(1 << 8) })
	}
}

// successor is the same machine as the next daemon finds it. From here on the two are apart.
func (h *fakeHost) successor() (next *fakeHost, records []*Record, survivors []worker.Survivor) {
	h.mu.Lock()
	defer h.mu.Unlock()
	next = newFakeHost()
	next.disk, next.diskFull, next.changed, h.changed = maps.Clone(h.disk), h.diskFull, h.changed, next.changed
	h.diskFull = false
	for _, p := range h.processes {
		if !p.forgotten {
			next.inherited[string(p.memo)] = &fakeProcess{fate: p.fate}
			survivors = append(survivors, worker.Survivor{Memo: p.memo})
		}
	}
	return next, h.stored(), survivors
}

// stored, alive and latest need h.mu.
func (h *fakeHost) stored() (records []*Record) {
	for _, id := range slices.Sorted(maps.Keys(h.disk)) {
		record, err := ParseRecord(h.disk[id])
		if err != nil {
			panic(err)
		}
		records = append(records, record)
	}
	return records
}

func (h *fakeHost) alive() []*fakeProcess {
	return slices.DeleteFunc(slices.Clone(h.processes), func(p *fakeProcess) bool { return p.dead })
}

func (h *fakeHost) latest() (story string) {
	for _, e := range h.events[max(0, len(h.events)-12):] {
		story += fmt.Sprintf("\n%s %s[%d] pid %d %s (%s)", e.Time.Format("04:05.000"), e.App, e.ID, e.Pid, e.Text, e.Reason)
	}
	return story
}

func (h *fakeHost) Save(id uint32, record *Record) {
	var data []byte
	if record != nil {
		data, _ = json.Marshal(record)
	}
	h.locked(func() { h.pending[id] = data })
	h.Sync(false, func(error) {})
}

// HasRoom is wrong half the time, so that both ways to a full disk are taken.
func (h *fakeHost) HasRoom() (room bool) {
	h.locked(func() { room = !h.diskFull || len(h.processes)%2 == 1 })
	return room
}

func (h *fakeHost) Note(e Event) { h.locked(func() { h.events = append(h.events, e) }) }

func (h *fakeHost) Sync(_ bool, done func(error)) {
	// A daemon can die after its write has landed, and before it hears so.
	time.AfterFunc(writeTime/2, func() {
		var err error = syscall.ENOSPC
		h.locked(func() {
			if !h.diskFull {
				maps.Copy(h.disk, h.pending)
				maps.DeleteFunc(h.disk, func(_ uint32, data []byte) bool { return data == nil })
				h.pending, err = map[uint32][]byte{}, nil
			}
		})
		time.AfterFunc(writeTime/2, func() { done(err) })
	})
}

// fate is what outlasts a daemon.
type fate struct {
	name, script          string
	id                    int
	born                  time.Time
	memo                  []byte
	shares, leaving, dead bool
	status                proc.Status
}

type fakeProcess struct {
	fate
	host      *fakeHost
	pid       int
	report    func()
	forgotten bool
}

func (p *fakeProcess) serves() bool {
	return !p.dead && !p.leaving && p.script != hangs && time.Since(p.born) >= bootTime
}

func (p *fakeProcess) end(status proc.Status) {
	p.host.locked(func() {
		if !p.dead {
			p.dead, p.status = true, status
		}
	})
	go p.report()
}

func (p *fakeProcess) AwaitReady(ctx context.Context, want worker.Expectation) (string, error) {
	var err error
	due := time.After(time.Until(p.born.Add(bootTime)))
	if p.script == hangs {
		if due, err = time.After(30*time.Second), errors.New("did not listen"); want.Patient {
			due = nil
		}
	}
	select {
	case <-due:
		return "", err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (p *fakeProcess) Drain(ctx context.Context, idle time.Duration) {
	select {
	case <-time.After(idle):
	case <-ctx.Done():
	}
}

func (p *fakeProcess) Terminate() {
	if p.script != stubborn {
		p.end(proc.Status(syscall.SIGTERM))
	}
}

func (p *fakeProcess) Leaving() {
	p.host.locked(func() {
		p.leaving = true
		p.host.changed(p)
	})
}

func (p *fakeProcess) Run(_ context.Context, _ string, env ...string) error {
	p.host.locked(func() { p.host.commands = append(p.host.commands, env) })
	return nil
}

func (p *fakeProcess) Kill()                                           { p.end(proc.Status(syscall.SIGKILL)) }
func (p *fakeProcess) Pid() int                                        { return p.pid }
func (p *fakeProcess) Shared() (bool, []string)                        { return p.shares, nil }
func (p *fakeProcess) Remember(memo []byte)                            { p.host.locked(func() { p.memo = memo }) }
func (p *fakeProcess) Forget()                                         { p.host.locked(func() { p.forgotten = true }) }
func (*fakeProcess) WatchHealth(context.Context, func(monitor.Health)) {}
func (*fakeProcess) Listens() bool                                     { return true }
func (*fakeProcess) Addresses() []string                               { return nil }
func (*fakeProcess) Output() [][]byte                                  { return nil }
func (*fakeProcess) WritePidFile()                                     {}
