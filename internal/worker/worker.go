package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/bind"
	"github.com/pmgo/pmgo/internal/launch"
	"github.com/pmgo/pmgo/internal/nodeipc"
	"github.com/pmgo/pmgo/internal/ports"
	"github.com/pmgo/pmgo/internal/proc"
	"github.com/pmgo/pmgo/internal/wire"
	"github.com/pmgo/pmgo/logs"
)

const runPrefix = "run/"

// ErrEnded means that the worker ended first.
var ErrEnded = errors.New("it has ended")

// Job says what to run, and who hears of it.
type Job struct {
	App     uint32
	Spec    *app.Spec
	Program *launch.Program
	// Instance needs no paths: see Host.Locate.
	Instance launch.Instance
	// Memo is JSON for the daemon that may have to adopt the worker.
	Memo []byte
	// Hold lists addresses whose clients it should leave to the other workers
	// until it has been ready for a moment.
	Hold []string

	// Ended is called once, from its own goroutine, when the whole tree is gone.
	Ended func(Outcome)
	// Notice hears of trouble that the worker lives through. It must not block.
	Notice func(text string)
}

// Outcome is how a worker ended.
type Outcome struct {
	Status proc.Status
	// Output is its last lines, and Stderr those of that stream alone.
	Output, Stderr [][]byte
	// Refused is why it was last denied a shared socket.
	Refused error
}

// record is what the next daemon needs to know about a worker. The app's
// settings may have changed by then, so it does not lean on them.
type record struct {
	Pid        int                 `json:"pid"`
	Credential *syscall.Credential `json:"credential,omitempty"`
	LeaderOnly bool                `json:"leader_only,omitempty"`
	PidFile    string              `json:"pid_file,omitempty"`
	// Shares is cluster mode, and NodeCluster that through Node's own protocol.
	Shares      bool `json:"shares,omitempty"`
	NodeCluster bool `json:"node_cluster,omitempty"`
	Sticky      bool `json:"sticky,omitempty"`
	// Agent says that the leader itself has loaded the Node agent.
	Agent bool `json:"agent,omitempty"`
	// The vault holds stdin, and then a descriptor for each of these two.
	IPC      bool `json:"ipc,omitempty"`
	Filtered bool `json:"filtered,omitempty"`

	// The rest is what the app has said, and cannot repeat while it is blocked.
	Ready      bool       `json:"ready,omitempty"`
	Beats      bool       `json:"beats,omitempty"`
	Drains     bool       `json:"drains,omitempty"`
	StopSignal app.Signal `json:"stop_signal,omitempty"`

	// Listens says that it was seen or heard to. A reload expects the same of its successor.
	Listens bool `json:"listens,omitempty"`

	Memo json.RawMessage `json:"memo"`
}

func (r *record) descriptors() int {
	n := 1
	for _, held := range []bool{r.IPC, r.Filtered} {
		if held {
			n++
		}
	}
	return n
}

// Worker is one run of an instance. Its methods may be called from any
// goroutine, also after it has ended.
type Worker struct {
	host  *Host
	job   Job
	tree  *proc.Tree
	ports *ports.User
	// attached is done once the fields up to here are set. Capture, channel and
	// binds may stay nil.
	attached sync.WaitGroup
	capture  *logs.Capture
	channel  *nodeipc.Channel
	binds    *bind.Server

	mu     sync.Mutex
	record record
	stdin  int
	ended  bool
	// holding lasts until the worker is admitted to Job.Hold.
	holding bool
	// changed, if not nil, is closed when the app says something new.
	changed chan struct{}
	said
}

func (h *Host) newWorker(job Job, r record) (*Worker, proc.Options) {
	job.Instance = h.Locate(job.Spec, job.Instance)
	w := &Worker{host: h, job: job, record: r, stdin: -1, holding: len(job.Hold) > 0}
	w.attached.Add(1)
	return w, proc.Options{UID: uidOf(r.Credential), LeaderOnly: r.LeaderOnly, Gone: w.end}
}

func uidOf(credential *syscall.Credential) int {
	if credential == nil {
		return unix.Geteuid()
	}
	return int(credential.Uid)
}

func (w *Worker) register(tree *proc.Tree) {
	h := w.host
	w.tree, w.ports = tree, h.Ports.User(w.job.App, tree.Tag, w.record.Credential)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.workers[tree.Tag] = w
}

// Adopt takes a survivor into this daemon's care. The job's Memo is not used.
func (h *Host) Adopt(s Survivor, job Job) *Worker {
	w, options := h.newWorker(job, s.record)
	w.register(h.reaper.Adopt(s.tag, s.record.Pid, options))
	// There is none if the last daemon saw the worker end.
	w.capture = h.logs.Adopt(s.tag)
	if s.record.Beats {
		w.lastBeat = time.Now().Add(reconnectPatience)
	}
	if _, err := w.door().open(h); err != nil {
		job.Notice(err.Error())
	}
	w.attach(s.fds)
	return w
}

// attach starts to serve the daemon's ends, in the order of the record.
func (w *Worker) attach(fds []int) {
	defer w.attached.Done()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stdin = fds[0]
	if w.record.IPC {
		config := nodeipc.Config{
			App: w.job.App, Run: w.tree.Tag, Index: w.job.Instance.Index, Sticky: w.record.Sticky,
			Receive: func(m wire.Message) { w.hear(nil, m) },
		}
		if w.record.NodeCluster {
			config.Ports = w.ports
		}
		w.channel = w.host.ipc.Open(fds[1], config)
	}
	if w.record.Filtered {
		w.binds = bind.Serve(fds[len(fds)-1], w.ports, w.job.Notice)
	}
}

func (w *Worker) logSource() logs.Source {
	in := w.job.Instance
	return logs.Source{ID: in.ID, Spec: w.job.Spec, Paths: logs.Paths{Out: in.OutLog, Err: in.ErrLog, Combined: in.CombinedLog}}
}

func (w *Worker) name() string { return runPrefix + strconv.FormatUint(w.tree.Tag, 10) }

// save keeps the record for the next daemon. The caller holds w.mu.
func (w *Worker) save(fds ...int) {
	if w.ended {
		return
	}
	data, _ := json.Marshal(w.record) // plain data cannot fail
	w.host.vault.Put(w.name(), data, fds...)
}

// Remember replaces the job's Memo.
func (w *Worker) Remember(memo []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.record.Memo = memo
	w.save()
}

// Pid is the leader's.
func (w *Worker) Pid() int { return w.tree.Pid() }

// Tag names the worker in a Census.
func (w *Worker) Tag() uint64 { return w.tree.Tag }

// Output returns the last lines that the worker has written.
func (w *Worker) Output() [][]byte {
	if w.capture == nil {
		return nil
	}
	return w.capture.Tail()
}

// Signal sends sig to the leader alone.
func (w *Worker) Signal(sig syscall.Signal) error { return w.tree.Signal(sig) }

// Input writes to the worker's standard input, and never waits for it to read.
func (w *Worker) Input(data []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended {
		return ErrEnded
	}
	switch n, err := unix.Write(w.stdin, data); {
	case errors.Is(err, unix.EPIPE):
		return errors.New("it has closed its standard input")
	case errors.Is(err, unix.EAGAIN), err == nil && n < len(data):
		return fmt.Errorf("it does not read its standard input, which took only %d of %d bytes", max(n, 0), len(data))
	default:
		return err
	}
}

// Terminate asks the tree to end.
func (w *Worker) Terminate() {
	spec := w.job.Spec
	w.tree.ExpectExit()
	if spec.ShutdownWithMessage && w.channel != nil && w.channel.Send("shutdown") == nil {
		return
	}
	w.mu.Lock()
	sig := cmp.Or(spec.KillSignal, w.record.StopSignal, app.Signal(unix.SIGTERM))
	w.mu.Unlock()
	w.tree.Stop(syscall.Signal(sig))
}

// Kill ends the tree.
func (w *Worker) Kill() { w.tree.Kill() }

func (w *Worker) end(status proc.Status) {
	w.attached.Wait()
	outcome := Outcome{Status: status, Refused: w.ports.Refused()}
	w.release()
	if w.capture != nil {
		outcome.Output, outcome.Stderr = w.capture.Tail(), w.capture.ErrTail()
	}
	w.job.Ended(outcome)
}

// release closes all that the daemon holds of the worker.
func (w *Worker) release() {
	w.mu.Lock()
	w.ended = true
	unix.Close(w.stdin)
	for _, l := range w.links {
		l.conn.Close()
	}
	w.removePidFile()
	w.wake()
	w.mu.Unlock()

	if w.binds != nil {
		w.binds.Close()
	}
	if w.channel != nil {
		w.channel.Close()
	}
	w.ports.Leave()
	if w.capture != nil {
		w.capture.Close()
	}
	w.host.mu.Lock()
	defer w.host.mu.Unlock()
	delete(w.host.workers, w.tree.Tag)
}

// Forget drops a worker that has ended. Until then the next daemon would adopt
// it, and learn of its end again.
func (w *Worker) Forget() {
	w.host.vault.Delete(w.name())
	w.tree.Forget()
}

// wake tells those who wait that something is new. The caller holds w.mu.
func (w *Worker) wake() {
	if w.changed != nil {
		close(w.changed)
		w.changed = nil
	}
}

// news returns what the next wake will close. The caller holds w.mu.
func (w *Worker) news() <-chan struct{} {
	if w.changed == nil {
		w.changed = make(chan struct{})
	}
	return w.changed
}

// until waits for holds, which it calls under w.mu, to be true.
func (w *Worker) until(ctx context.Context, holds func() bool) error {
	for {
		w.mu.Lock()
		done, ended, news := holds(), w.ended, w.news()
		w.mu.Unlock()
		switch {
		case done:
			return nil
		case ended:
			return ErrEnded
		}
		select {
		case <-news:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
