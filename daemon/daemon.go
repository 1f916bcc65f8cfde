// Package daemon wires the supervisor to this machine, keeps its state in
// bbolt, and serves the gRPC API.
package daemon

import (
	"context"
	"io"
	"math"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/pmgo/pmgo/internal/footprint"
	"github.com/pmgo/pmgo/internal/home"
	"github.com/pmgo/pmgo/internal/keeper"
	"github.com/pmgo/pmgo/internal/store"
	"github.com/pmgo/pmgo/internal/version"
	"github.com/pmgo/pmgo/internal/watch"
	"github.com/pmgo/pmgo/internal/worker"
	"github.com/pmgo/pmgo/logs"
	"github.com/pmgo/pmgo/supervisor"
	"github.com/pmgo/pmgo/systemd"
)

// strayPatience is how long the workers of a daemon that died with its keeper
// get to stop. Nobody is served meanwhile.
const strayPatience = 5 * time.Second

// tidyAfter is how long the apps must go without an event for a burst to be over.
const tidyAfter = 3 * time.Second

// Options says how to run a daemon.
type Options struct {
	Home home.Dir
	Link *keeper.Link
	// Stderr, if not nil, gets a copy of pmgo's own log.
	Stderr io.Writer
	// Console, if not nil, gets a copy of the apps' output.
	Console *logs.Console
	// Ephemeral leaves the home's store alone, and keeps nothing for a later run.
	Ephemeral bool
}

type daemon struct {
	Options
	startedAt  time.Time
	store      *store.Store
	collector  *logs.Collector
	workers    *worker.Host
	supervisor *supervisor.Supervisor
	sampler    *sampler
	journal    *journal
	// exit ends Run. The apps are by then stopped, or left to the next daemon.
	exit chan struct{}
}

// Run supervises until ctx ends or a caller ends the daemon. It stops the apps
// first, unless another binary is to take them over.
func Run(ctx context.Context, o Options) (err error) {
	reopen := make(chan os.Signal, 1)
	signal.Notify(reopen, syscall.SIGUSR2)
	d := &daemon{Options: o, startedAt: time.Now(), exit: make(chan struct{}, 1)}
	if err := d.recover(); err != nil {
		return err
	}
	stopServing := d.serve()
	o.Link.Ready()
	go d.sampler.run()
	go d.feedWatchdog()
	go d.tidy()

	for {
		select {
		case <-reopen:
			d.collector.Reopen()
			continue
		case <-ctx.Done():
			err = d.supervisor.Shutdown(nil, func(supervisor.Step) {})
		case <-d.exit:
		}
		stopServing()
		d.close()
		return err
	}
}

// recover picks up where the last daemon left off, be that a moment ago or
// before a reboot.
func (d *daemon) recover() (err error) {
	records, err := d.openStore()
	if err != nil {
		return err
	}
	if d.collector, err = logs.NewCollector(d.Link, d.Console); err != nil {
		return err
	}
	if d.workers, err = worker.NewHost(d.Home, d.Link, d.collector); err != nil {
		return err
	}
	d.journal = newJournal(d.store, d.collector.OwnLog(d.Home.Log()), d.Stderr)
	d.sampler = newSampler(d)
	d.supervisor = supervisor.New(machine{d.workers, d.Home, watch.New(), d.sampler}, recorder{d.store})
	d.workers.Ports.Notify(d.supervisor.Notice)

	survivors := d.workers.Survivors()
	d.supervisor.Adopt(records, survivors)
	if d.Link.Takeover() {
		d.journal.say("daemon %s has taken over %d workers, as pid %d", version.String(), len(survivors), os.Getpid())
	} else {
		d.journal.say("daemon %s has started, as pid %d", version.String(), os.Getpid())
	}
	if strays := d.workers.Recovered(d.Link.Exits(), d.Link.Ack, strayPatience); strays > 0 {
		d.journal.say("stopped %d processes that an earlier daemon left behind", strays)
	}
	for _, id := range d.workers.Ports.Apps() {
		if !slices.ContainsFunc(records, func(r *supervisor.Record) bool { return r.ID == id }) {
			d.workers.Ports.Prune(id)
		}
	}
	d.supervisor.Resume(!d.Link.Takeover())
	return nil
}

func (d *daemon) storePath() string {
	if d.Ephemeral {
		return d.Home.RuntimeStore()
	}
	return d.Home.Store()
}

func (d *daemon) openStore() (records []*supervisor.Record, err error) {
	if d.Ephemeral && !d.Link.Takeover() {
		_ = os.Remove(d.storePath())
	}
	var apps [][]byte
	if d.store, apps, err = store.Open(d.storePath(), !d.Ephemeral); err != nil {
		return nil, err
	}
	// No host should boot empty because its last daemon was ended with kill.
	revived := len(apps) == 0 && systemd.Supervised() && !d.Link.Takeover() && d.store.Killed()
	if revived {
		aside, err := d.store.List(store.Aside)
		if err != nil {
			return nil, err
		}
		apps = aside.Apps
	}
	if records, err = parseRecords(apps); err != nil {
		return nil, store.Damaged(d.storePath(), err)
	}
	for i := 0; revived && i < len(records); i++ {
		d.store.Put(records[i].ID, records[i])
	}
	return records, nil
}

// end has Run return. Only the first call counts.
func (d *daemon) end() {
	select {
	case d.exit <- struct{}{}:
	default:
	}
}

func (d *daemon) close() {
	d.store.Close()
	d.journal.close()
	upgrading := d.Link.Upgrading()
	if !upgrading {
		d.journal.say("the daemon has ended")
		d.workers.Close()
	}
	d.collector.Close()
	if d.Ephemeral && !upgrading {
		_ = os.Remove(d.storePath())
	}
}

// tidy gives memory back after each burst of events, and the first time also
// what the start has touched.
func (d *daemon) tidy() {
	for release := footprint.Shed; ; release = debug.FreeOSMemory {
		for last := uint64(math.MaxUint64); last != d.store.LastEvent(); time.Sleep(tidyAfter) {
			last = d.store.LastEvent()
		}
		news := d.store.News()
		release()
		<-news
	}
}
