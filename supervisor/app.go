package supervisor

import (
	"context"
	"slices"
	"sync"
	"time"
)

// An application is an app with its instances, and the changes that wait for it.
type application struct {
	*Supervisor
	id uint32

	mu sync.Mutex
	// changed is broadcast when an instance changes state, or the queue moves.
	changed sync.Cond
	release *Release
	// slots are in index order.
	slots []*slot
	// live holds the instances that have a process, hidden ones too.
	live map[*instance]bool
	// queue holds the change whose turn it is, and then those that wait.
	queue []*change

	// stored is false before the app's first commit, and after its deletion.
	stored bool
	// halted: the daemon is ending, so nothing may start.
	halted bool
	// hasIdleSockets: a worker has ended since the last Prune.
	hasIdleSockets bool

	triggers triggers
	alarm    alarm
}

func (s *Supervisor) newApplication(id uint32, release *Release) *application {
	a := &application{Supervisor: s, id: id, release: release, live: map[*instance]bool{}}
	a.changed.L = &a.mu
	return a
}

func (a *application) addSlot(record Slot) *slot {
	sl := &slot{Slot: record}
	sl.instance = &instance{app: a, slot: sl, release: a.release}
	if record.Rest == Errored {
		sl.instance.state = errored
	}
	at, _ := a.position(record.Index)
	a.slots = slices.Insert(a.slots, at, sl)
	return sl
}

func (a *application) position(index int) (at int, found bool) {
	return slices.BinarySearchFunc(a.slots, index, func(sl *slot, index int) int { return sl.Index - index })
}

func (a *application) has(sl *slot) bool {
	at, found := a.position(sl.Index)
	return found && a.slots[at] == sl
}

// resize drops the highest indexes, or fills the lowest that are free. It
// returns the new slots.
func (a *application) resize(count int, rest Rest) (added []*slot) {
	a.slots = slices.Clone(a.slots[:min(count, len(a.slots))])
	for index := 0; len(a.slots) < count; index++ {
		if _, taken := a.position(index); !taken {
			added = append(added, a.addSlot(Slot{ID: a.apps.takeID(), Index: index, CreatedAt: time.Now(), Rest: rest}))
		}
	}
	return added
}

func (a *application) record() *Record {
	r := &Record{ID: a.id, Release: *a.release, Slots: make([]Slot, len(a.slots))}
	for i, sl := range a.slots {
		in := sl.instance
		if r.Slots[i] = sl.Slot; in.state == waiting {
			r.Slots[i].Pause = &Pause{in.restartAt, in.release.Revision, in.unstable, in.brief}
			r.include(in.release)
		}
	}
	for in := range a.live {
		r.include(in.release)
	}
	return r
}

// save hands the app's record to the store, and does not wait for the disk.
func (a *application) save() {
	if a.stored {
		a.store.Save(a.id, a.record())
	} else {
		a.store.Save(a.id, nil)
	}
}

// sync starts to write what was saved. Wait, which releases the mutex, returns
// once that is on disk.
func (a *application) sync() (wait func() error) {
	done := make(chan error, 1)
	a.store.Sync(true, func(err error) { done <- err })
	return func() (err error) {
		a.unlocked(func() { err = <-done })
		return err
	}
}

// await waits, with the mutex released, until holds is true or ctx ends.
func (a *application) await(ctx context.Context, holds func() bool) error {
	if holds() {
		return nil
	}
	defer context.AfterFunc(ctx, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.changed.Broadcast()
	})()
	for !holds() {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		a.changed.Wait()
	}
	return nil
}

// unlocked runs do with the mutex released.
func (a *application) unlocked(do func()) {
	a.mu.Unlock()
	defer a.mu.Lock()
	do()
}

// settle makes the instances agree with the record, whenever no change is under
// way. So a change that fails, is cancelled or dies with its daemon needs no
// clean-up of its own.
func (a *application) settle(reason Reason) {
	if len(a.queue) > 0 {
		return
	}
	a.retireUnwanted(reason)
	needsSockets, mayStart := false, a.stored && !a.halted && !a.obstructed()
	for _, sl := range a.slots {
		in := sl.instance
		if mayStart && sl.Rest == "" && (in.state == stopped || in.state == errored) {
			a.makeWay(in.release)
			in.release = a.release
			in.start(order{reason: reason})
		}
		// A worker to come will ask for the sockets that none holds now.
		needsSockets = needsSockets || a.stored && sl.Rest == "" && !a.halted && in.state != online
	}
	if a.hasIdleSockets && !needsSockets {
		a.prune()
	}
	if !a.stored && len(a.live) == 0 {
		a.apps.remove(a)
	}
}

// obstructed says that a worker on its way out holds ports in another manner
// than the app's release will, as when a change of mode has been cut short.
func (a *application) obstructed() bool {
	for in := range a.live {
		if in.state.stopping() && !keepsSockets(in.release, a.release) {
			return true
		}
	}
	return false
}

// makeWay closes an old release's sockets if the app's cannot use them. Others
// stay open, so that connections queue.
func (a *application) makeWay(old *Release) {
	if !keepsSockets(old, a.release) {
		a.prune()
	}
}

// retireUnwanted stops the workers that are hidden, at rest or on a trial that
// nobody will judge.
func (a *application) retireUnwanted(reason Reason) {
	for in := range a.live {
		if listed := in.listed(); in.state.running() && (!listed || in.run.Trial || in.slot.Rest != "") {
			in.stop(order{reason: reason, replaced: !listed && a.serving()})
		}
	}
}

func (a *application) serving() bool {
	return slices.ContainsFunc(a.slots, func(sl *slot) bool { return sl.instance.state == online })
}

func (a *application) prune() {
	a.host.Prune(a.id)
	a.hasIdleSockets = false
}
