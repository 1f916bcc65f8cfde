// Package worker runs one process tree of an app, with all that hangs on it:
// its logs, shared sockets, IPC channel and agent. It knows how to tell that a
// tree is ready and how to stop it, and leaves when to package supervisor.
package worker

import (
	"encoding/json"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/descriptor"
	"github.com/pmgo/pmgo/internal/home"
	"github.com/pmgo/pmgo/internal/keeper"
	"github.com/pmgo/pmgo/internal/launch"
	"github.com/pmgo/pmgo/internal/nodeipc"
	"github.com/pmgo/pmgo/internal/ports"
	"github.com/pmgo/pmgo/internal/proc"
	"github.com/pmgo/pmgo/logs"
)

// Host is what all workers share. A process has at most one.
type Host struct {
	Ports *ports.Table

	home   home.Dir
	vault  keeper.Vault
	reaper *proc.Reaper
	logs   *logs.Collector
	ipc    *nodeipc.Hub
	// recovered is closed once every survivor has been adopted.
	recovered chan struct{}
	// private is for the daemon's own user, and public for the others.
	private, public door

	mu      sync.Mutex
	workers map[uint64]*Worker
}

// NewHost takes over the process's children, and what the vault holds of them.
// Adopt the Survivors next, and then call Recovered.
func NewHost(dir home.Dir, vault keeper.Vault, collector *logs.Collector) (*Host, error) {
	reaper, err := proc.NewReaper(string(dir), vault)
	if err != nil {
		return nil, err
	}
	return &Host{
		Ports: ports.NewTable(vault),
		home:  dir, vault: vault, reaper: reaper, logs: collector, ipc: nodeipc.NewHub(vault),
		recovered: make(chan struct{}),
		private:   door{dir: string(dir), path: dir.AgentSocket()},
		public:    publicDoor(dir),
		workers:   map[uint64]*Worker{},
	}, nil
}

// Survivor is a worker that an earlier daemon started.
type Survivor struct {
	// Memo is what was last given to Start or Remember.
	Memo []byte
	// Filtered says that its bind(2) calls go through the daemon, so one may
	// have been lost with it.
	Filtered bool

	tag    uint64
	record record
	fds    []int
}

// Survivors returns them once.
func (h *Host) Survivors() []Survivor {
	var survivors []Survivor
	for name, item := range h.vault.Take(runPrefix) {
		s := Survivor{fds: item.FDs}
		s.tag, _ = strconv.ParseUint(strings.TrimPrefix(name, runPrefix), 10, 64)
		if json.Unmarshal(item.Data, &s.record) != nil || len(s.fds) != s.record.descriptors() {
			h.vault.Delete(name)
			descriptor.CloseAll(s.fds)
			continue
		}
		s.Memo, s.Filtered = s.record.Memo, s.record.Filtered
		survivors = append(survivors, s)
	}
	return survivors
}

// Recovered drops what nobody has adopted, and starts to deliver the exits of
// the rest. It stops stray processes of an earlier daemon, within patience, and
// returns how many there were.
func (h *Host) Recovered(exits <-chan keeper.Exit, ack func(pid int), patience time.Duration) (strays int) {
	h.logs.Recovered()
	h.ipc.Recovered()
	h.Ports.Recovered()
	close(h.recovered)
	h.reaper.Inherit(exits, ack)
	return h.reaper.EndSurvivors(patience)
}

// Census lists the processes of every worker, by its Tag.
func (h *Host) Census() map[uint64][]int { return h.reaper.Census() }

// Close removes what the host has put outside the home. No worker may be left.
func (h *Host) Close() {
	h.private.close()
	h.public.close()
}

// Locate adds an instance's files to what it is told about itself.
func (h *Host) Locate(spec *app.Spec, in launch.Instance) launch.Instance {
	paths := logs.PathsFor(spec, h.home.Logs(), in.ID)
	in.OutLog, in.ErrLog, in.CombinedLog = paths.Out, paths.Err, paths.Combined
	in.Home, in.PidFile = string(h.home), launch.PidFile(spec, h.home.Pids(), in.ID)
	return in
}

// CheckLogs says why an instance could not write its logs.
func (h *Host) CheckLogs(spec *app.Spec, id int) error {
	return logs.PathsFor(spec, h.home.Logs(), id).Check()
}

// owner returns the worker that a process belongs to, or nil.
func (h *Host) owner(pid int) *Worker {
	<-h.recovered
	tree := h.reaper.Owner(pid)
	if tree == nil {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.workers[tree.Tag]
}
