package supervisor

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/launch"
)

// Record is what is stored of an app. Its JSON is the store's format.
type Record struct {
	ID uint32 `json:"id"`
	Release
	Slots []Slot `json:"slots"`
	// Earlier holds the releases that some instances are still on, hidden ones too.
	Earlier []*Release `json:"earlier,omitempty"`
}

// ParseRecord reads a Record's JSON. Settings that it lacks get their defaults.
func ParseRecord(data []byte) (*Record, error) {
	r := &Record{Release: *blankRelease()}
	if err := json.Unmarshal(data, r); err != nil || len(r.Earlier) == 0 {
		return r, err
	}
	// Only now is it known how many releases need defaults under them.
	for i := range r.Earlier {
		r.Earlier[i] = blankRelease()
	}
	return r, json.Unmarshal(data, r)
}

func blankRelease() *Release { return &Release{Spec: app.New(), Program: &launch.Program{}} }

// include adds a release to Earlier, if it belongs there.
func (r *Record) include(release *Release) {
	at, found := slices.BinarySearchFunc(r.Earlier, release, func(a, b *Release) int { return a.Revision - b.Revision })
	if !found && release.Revision < r.Revision {
		r.Earlier = slices.Insert(r.Earlier, at, release)
	}
}

// releaseOf returns the release with that revision, or else the present one's
// settings under it.
func (r *Record) releaseOf(revision int) *Release {
	if i := slices.IndexFunc(r.Earlier, func(e *Release) bool { return e.Revision == revision }); i >= 0 {
		return r.Earlier[i]
	}
	return &Release{revision, r.Spec, r.Program}
}

// Release is an app's settings, and the files that they led to. It never changes.
type Release struct {
	// Revision counts the app's restarts and reloads.
	Revision int             `json:"revision"`
	Spec     *app.Spec       `json:"spec"`
	Program  *launch.Program `json:"program"`
}

// Slot is an instance's place in its app, which outlasts its processes.
type Slot struct {
	ID        int       `json:"id"`
	Index     int       `json:"index"`
	CreatedAt time.Time `json:"created_at"`
	Rest      Rest      `json:"rest,omitempty"`
	// Due is the revision that a rollout has yet to bring here, or zero.
	Due int `json:"due,omitempty"`
	// Oldest is the revision of its last restart: no earlier one may go on here.
	Oldest   int   `json:"oldest,omitempty"`
	Restarts int   `json:"restarts,omitempty"`
	LastExit *Exit `json:"last_exit,omitempty"`
	// Pause is set in a record whose instance waits to restart.
	Pause *Pause `json:"pause,omitempty"`
}

// Pause is what the next daemon needs to go on with a restart delay.
type Pause struct {
	Until    time.Time `json:"until"`
	Revision int       `json:"revision"`
	Unstable int       `json:"unstable,omitempty"`
	Brief    int       `json:"brief,omitempty"`
}

// Rest says why an instance should not run. It is empty for one that should.
type Rest string

const (
	// Stopped by the user: only the user starts it again.
	Stopped Rest = "stopped"
	// Finished, or never started: a schedule or a changed file may start it.
	Finished Rest = "finished"
	// Errored: pmgo has given up, until the next boot.
	Errored Rest = "errored"
)

// Exit is how a worker ended.
type Exit struct {
	Time time.Time `json:"time"`
	// Code is -1 after a signal, or when it is not known.
	Code   int    `json:"code"`
	Signal string `json:"signal,omitempty"`
	Reason Reason `json:"reason"`
	// Forced says that the tree outlasted kill_timeout.
	Forced bool `json:"forced,omitempty"`
}

// memo is what the keeper holds of a run, for the daemon that adopts it.
type memo struct {
	App      uint32 `json:"app"`
	Slot     int    `json:"slot"`
	Revision int    `json:"revision"`
	// Name and KillTimeout serve to stop a worker whose app is gone.
	Name        string       `json:"name"`
	KillTimeout app.Duration `json:"kill_timeout"`

	UniqueID  string    `json:"unique_id"`
	StartedAt time.Time `json:"started_at"`
	Restarts  int       `json:"restarts,omitempty"`
	Unstable  int       `json:"unstable,omitempty"`

	// Trial: a reload has yet to accept it. Beside: it began next to its slot's worker.
	Trial  bool `json:"trial,omitempty"`
	Beside bool `json:"beside,omitempty"`
	Ready  bool `json:"ready,omitempty"`
	// Stopping is why it is being stopped, if it is.
	Stopping Reason `json:"stopping,omitempty"`
	// Replaced: another worker has taken over from it.
	Replaced bool `json:"replaced,omitempty"`
}

func (m *memo) encode() []byte {
	data, _ := json.Marshal(m) // plain data cannot fail
	return data
}
