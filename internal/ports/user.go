package ports

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"syscall"
)

// User is one run's view of the table.
type User struct {
	table *Table
	run   uint64
	cred  *syscall.Credential

	record  userRecord
	refused error
	orphan  bool // recovered, and not asked for since
	left    bool
}

type userRecord struct {
	App      uint32           `json:"app"`
	Claims   map[uint64]claim `json:"claims"` // by the socket's inode
	Draining bool             `json:"draining,omitempty"`
	Mark     uint64           `json:"mark,omitempty"`
}

// claim says why a run holds a socket. Asked or Declared is true, or both.
type claim struct {
	Asked    bool `json:"asked,omitempty"`
	Declared bool `json:"declared,omitempty"`
	Lent     bool `json:"lent,omitempty"` // borrowed, and not yet delivered
}

// Release notes that the worker closed the socket. If it was the last to hold
// it and is not draining, the socket is closed.
func (u *User) Release(s *Socket) {
	u.table.mu.Lock()
	defer u.table.mu.Unlock()
	u.release(s)
}

func (u *User) release(s *Socket) {
	if _, claimed := u.record.Claims[s.inode]; !claimed || !u.unask(s) {
		return
	}
	if u.record.Draining || !u.table.closeIfIdle(s) {
		u.table.yield(s)
	}
}

// unask takes back the worker's request for s, and reports whether that ended
// the claim: a declared socket is held for as long as the run lasts.
func (u *User) unask(s *Socket) bool {
	defer u.save()
	if u.record.Claims[s.inode].Declared {
		u.record.Claims[s.inode] = claim{Declared: true}
		return false
	}
	delete(u.record.Claims, s.inode)
	return true
}

// Delivered notes that the worker has the sockets that it borrowed.
func (u *User) Delivered() {
	u.table.mu.Lock()
	defer u.table.mu.Unlock()
	for inode, held := range u.record.Claims {
		if held.Lent {
			held.Lent = false
			u.record.Claims[inode] = held
			u.save()
		}
	}
}

// Draining notes that the run is on its way out: sockets that it closes from
// now on stay open for its successor.
func (u *User) Draining() {
	u.table.mu.Lock()
	defer u.table.mu.Unlock()
	u.record.Draining = true
	if len(u.record.Claims) > 0 {
		u.save()
	}
	u.handOver(u.held())
}

// Leave notes that the run has ended. Its sockets stay open until Prune.
func (u *User) Leave() {
	u.table.mu.Lock()
	defer u.table.mu.Unlock()
	u.leave()
}

func (u *User) leave() {
	if u.left {
		return
	}
	held := u.held()
	if len(held) > 0 || u.record.Mark != 0 || u.orphan {
		clear(u.record.Claims)
		u.record.Mark = 0
		u.save()
	}
	u.left = true
	delete(u.table.users, u.run)
	u.handOver(held)
}

// handOver readies sockets for a time with one worker fewer.
func (u *User) handOver(sockets []*Socket) {
	for _, s := range sockets {
		s.restoreBacklog()
		u.table.yield(s)
	}
}

// Held returns the sockets that the run holds, by address.
func (u *User) Held() []*Socket {
	u.table.mu.Lock()
	defer u.table.mu.Unlock()
	return u.held()
}

// Shared reports whether another run holds one of this run's sockets.
func (u *User) Shared() bool {
	u.table.mu.Lock()
	defer u.table.mu.Unlock()
	return slices.ContainsFunc(u.held(), func(s *Socket) bool {
		return u.table.held(s, func(other *User) bool { return other != u })
	})
}

// Asked returns the held sockets that the worker itself has asked for.
func (u *User) Asked() []*Socket {
	u.table.mu.Lock()
	defer u.table.mu.Unlock()
	return slices.DeleteFunc(u.held(), func(s *Socket) bool { return !u.record.Claims[s.inode].Asked })
}

func (u *User) held() []*Socket {
	var held []*Socket
	for inode := range u.record.Claims {
		held = append(held, u.table.sockets[inode])
	}
	slices.SortFunc(held, func(a, b *Socket) int {
		return cmp.Or(cmp.Compare(a.Port(), b.Port()), cmp.Compare(a.String(), b.String()), cmp.Compare(a.inode, b.inode))
	})
	return held
}

// Reconcile releases the sockets that none of the run's processes has open,
// and restores the backlog of the rest.
func (u *User) Reconcile(processes func() []int) {
	u.table.mu.Lock()
	closed := slices.DeleteFunc(u.held(), func(s *Socket) bool { return u.record.Claims[s.inode].Lent })
	u.table.mu.Unlock()
	// One look misses a socket that moves meanwhile, by a dup or a fork.
	const looks = 3
	for look := 0; look < looks && len(closed) > 0; look++ {
		open, sure := openSockets(processes())
		closed = slices.DeleteFunc(closed, func(s *Socket) bool { return !sure || open[s.inode] })
	}
	u.table.mu.Lock()
	defer u.table.mu.Unlock()
	for _, s := range u.held() {
		if slices.Contains(closed, s) {
			u.release(s)
		} else {
			s.restoreBacklog()
		}
	}
}

// Refused returns why the run was last denied a socket, or nil.
func (u *User) Refused() error {
	u.table.mu.Lock()
	defer u.table.mu.Unlock()
	return u.refused
}

func (u *User) save() {
	name := userPrefix + strconv.FormatUint(u.run, 10)
	if len(u.record.Claims) == 0 && u.record.Mark == 0 {
		u.table.vault.Delete(name)
		return
	}
	data, _ := json.Marshal(u.record) // plain data cannot fail
	u.table.vault.Put(name, data)
}
