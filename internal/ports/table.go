// Package ports owns the listening sockets that an app's workers share. A
// socket outlives its workers, so connections queue while one restarts, and it
// outlives the daemon, because the keeper holds a copy.
package ports

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/internal/keeper"
)

// Where the table keeps its items in the vault.
const (
	socketPrefix = "ports/socket/"
	userPrefix   = "ports/user/"
)

// Table holds the shared sockets of all apps, and which runs use each.
type Table struct {
	vault keeper.Vault

	mu      sync.Mutex // also guards every Socket and User
	sockets map[uint64]*Socket
	users   map[uint64]*User
	hangups *os.File // an epoll instance, opened with the first socket
	notice  func(app uint32, text string)
}

// NewTable returns a table with what an earlier daemon left in the vault.
func NewTable(vault keeper.Vault) *Table {
	t := &Table{vault: vault, sockets: map[uint64]*Socket{}, users: map[uint64]*User{}}
	t.mu.Lock()
	defer t.mu.Unlock()
	for name, item := range vault.Take(socketPrefix) {
		var record socketRecord
		if len(item.FDs) == 1 && json.Unmarshal(item.Data, &record) == nil {
			if _, err := t.insert(item.FDs[0], record); err == nil {
				continue
			}
		}
		vault.Delete(name)
		for _, fd := range item.FDs {
			unix.Close(fd)
		}
	}
	for name, item := range vault.Take(userPrefix) {
		u := &User{table: t, orphan: true}
		u.run, _ = strconv.ParseUint(strings.TrimPrefix(name, userPrefix), 10, 64)
		if json.Unmarshal(item.Data, &u.record) != nil || u.record.Claims == nil {
			vault.Delete(name)
			continue
		}
		maps.DeleteFunc(u.record.Claims, func(inode uint64, _ claim) bool { return t.sockets[inode] == nil })
		t.users[u.run] = u
	}
	return t
}

// Notify sets who hears, in words for an app's events, that a worker shut
// down a shared socket.
func (t *Table) Notify(notice func(app uint32, text string)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.notice = notice
}

// User returns one run's view of the table. cred is nil when the run has the
// daemon's own user.
func (t *Table) User(app uint32, run uint64, cred *syscall.Credential) *User {
	t.mu.Lock()
	defer t.mu.Unlock()
	u := t.users[run]
	if u == nil {
		u = &User{table: t, run: run, record: userRecord{App: app, Claims: map[uint64]claim{}}}
		t.users[run] = u
	}
	u.cred, u.orphan = cred, false
	return u
}

// Recovered drops the claims of runs that nobody has asked for since NewTable.
func (t *Table) Recovered() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, u := range t.users {
		if u.orphan {
			u.leave()
		}
	}
}

// Prune closes the app's sockets that no run holds.
func (t *Table) Prune(app uint32) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.sockets {
		if s.record.App == app {
			t.closeIfIdle(s)
		}
	}
}

// Apps lists the apps that have a socket.
func (t *Table) Apps() []uint32 {
	t.mu.Lock()
	defer t.mu.Unlock()
	var apps []uint32
	for _, s := range t.sockets {
		apps = append(apps, s.record.App)
	}
	slices.Sort(apps)
	return slices.Compact(apps)
}

// Close closes the table's own descriptors, and leaves the vault's copies to
// the next daemon.
func (t *Table) Close() {
	t.mu.Lock()
	for _, s := range t.sockets {
		unix.Close(int(s.fd.Swap(-1)))
	}
	clear(t.sockets)
	for _, u := range t.users {
		u.left = true
		clear(u.record.Claims)
	}
	hangups := t.hangups
	t.hangups = nil
	t.mu.Unlock()
	if hangups != nil {
		hangups.Close()
	}
}

// insert takes over a bound socket, unless it fails.
func (t *Table) insert(fd int, record socketRecord) (*Socket, error) {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return nil, err
	}
	s := &Socket{table: t, inode: st.Ino, record: record}
	s.fd.Store(int64(fd))
	if err := t.watch(s); err != nil {
		return nil, err
	}
	t.sockets[s.inode] = s
	return s, nil
}

func (t *Table) saveSocket(s *Socket) {
	data, _ := json.Marshal(s.record) // plain data cannot fail
	t.vault.Put(socketPrefix+s.Key(), data, s.FD())
}

// held reports whether any run that passes the test has a claim on s.
func (t *Table) held(s *Socket, test func(*User) bool) bool {
	for _, u := range t.users {
		if _, claimed := u.record.Claims[s.inode]; claimed && test(u) {
			return true
		}
	}
	return false
}

func anyone(*User) bool { return true }

func serving(u *User) bool { return !u.record.Draining }

// overlapping returns the sockets that compete with a for connections.
func (t *Table) overlapping(a Address) []*Socket {
	var found []*Socket
	for _, s := range t.sockets {
		if s.record.Asked == a || s.Address().overlaps(a) {
			found = append(found, s)
		}
	}
	return found
}

// closeIfIdle frees the address of a socket that no run holds.
func (t *Table) closeIfIdle(s *Socket) bool {
	if t.held(s, anyone) {
		return false
	}
	// The keeper closes its copy a moment later; this stops it listening now.
	_ = unix.Shutdown(s.FD(), unix.SHUT_RDWR)
	t.forget(s)
	if s.record.Asked.Network == UDP {
		awaitFree(s.Address())
	}
	return true
}

// forget lets go of a socket, which then lives only as long as a worker has it.
func (t *Table) forget(s *Socket) {
	delete(t.sockets, s.inode)
	t.unwatch(s)
	if s.record.Asked.isFile() {
		s.removeFiles()
	}
	t.vault.Delete(socketPrefix + s.Key())
	unix.Close(int(s.fd.Swap(-1)))
	for _, u := range t.users {
		if _, claimed := u.record.Claims[s.inode]; claimed {
			delete(u.record.Claims, s.inode)
			u.save()
		}
	}
}

// yield forgets a socket that nobody will accept from any more, when the app
// serves the same port through another. Left open, it would swallow
// connections that the other could take.
func (t *Table) yield(s *Socket) {
	if t.held(s, serving) {
		return
	}
	if slices.ContainsFunc(t.overlapping(s.Address()), func(other *Socket) bool { return t.held(other, serving) }) {
		t.forget(s)
	}
}
