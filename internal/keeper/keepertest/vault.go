// Package keepertest has a vault for tests that play a takeover in one process.
package keepertest

import (
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/internal/descriptor"
	"github.com/pmgo/pmgo/internal/keeper"
)

// Vault keeps real copies, as the keeper does.
type Vault struct {
	mu    sync.Mutex
	Items map[string]keeper.Item
	// Lazy leaves deleted items open, like a keeper that has not got to them yet.
	Lazy    bool
	deleted []int
}

// New returns a Vault that is closed when the test ends.
func New(t testing.TB) *Vault {
	v := &Vault{Items: map[string]keeper.Item{}}
	t.Cleanup(v.Close)
	return v
}

// Close drops every item.
func (v *Vault) Close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, item := range v.Items {
		descriptor.CloseAll(item.FDs)
	}
	descriptor.CloseAll(v.deleted)
	v.Items, v.deleted = map[string]keeper.Item{}, nil
}

// Put implements keeper.Vault.
func (v *Vault) Put(name string, data []byte, fds ...int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	item := keeper.Item{Data: data, FDs: v.Items[name].FDs}
	if len(fds) > 0 {
		descriptor.CloseAll(item.FDs)
		item.FDs = dupAll(fds)
	}
	v.Items[name] = item
}

// Delete implements keeper.Vault.
func (v *Vault) Delete(name string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.Lazy {
		v.deleted = append(v.deleted, v.Items[name].FDs...)
	} else {
		descriptor.CloseAll(v.Items[name].FDs)
	}
	delete(v.Items, name)
}

// Take implements keeper.Vault.
func (v *Vault) Take(prefix string) map[string]keeper.Item {
	v.mu.Lock()
	defer v.mu.Unlock()
	taken := map[string]keeper.Item{}
	for name, item := range v.Items {
		if strings.HasPrefix(name, prefix) {
			taken[name] = keeper.Item{Data: item.Data, FDs: dupAll(item.FDs)}
		}
	}
	return taken
}

func dupAll(fds []int) (copies []int) {
	for _, fd := range fds {
		copied, _ := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		copies = append(copies, copied)
	}
	return copies
}
