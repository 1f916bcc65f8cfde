package worker

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/internal/ports"
	"github.com/pmgo/pmgo/internal/wire"
)

// lendSocket answers a request for a shared socket.
func (w *Worker) lendSocket(l *link, m wire.Message) {
	reply := wire.Message{Type: wire.Socket, ID: m.ID}
	if !w.record.Shares {
		_ = l.send(reply)
		return
	}
	fd, err := w.borrow(m.Network, m.Address)
	if err != nil {
		errno, _ := errors.AsType[unix.Errno](err)
		reply.Error, reply.Errno = err.Error(), int(errno)
		_ = l.send(reply)
		return
	}
	defer unix.Close(fd)
	_ = l.send(reply, fd)
}

func (w *Worker) borrow(network, text string) (int, error) {
	address, err := ports.Parse(network, text)
	if err != nil {
		return -1, err
	}
	socket, err := w.ports.Borrow(address)
	if err != nil {
		return -1, err
	}
	return socket.Dup()
}

// Addresses says where the worker listens, as far as is known.
func (w *Worker) Addresses() []string {
	if held := w.ports.Held(); len(held) > 0 {
		return spell(held)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.announced) > 0 {
		return slices.Clone(w.announced)
	}
	return w.observed
}

func spell(sockets []*ports.Socket) []string {
	addresses := make([]string, len(sockets))
	for i, socket := range sockets {
		addresses[i] = socket.String()
	}
	return slices.Compact(addresses)
}

// Observe looks at what the worker's processes listen on, unless it has said so
// itself.
func (w *Worker) Observe(pids []int) {
	w.mu.Lock()
	announced := len(w.announced) > 0
	w.mu.Unlock()
	if announced {
		return
	}
	observed := ports.Listening(pids)
	// A declared socket is there from the start, and shows nothing of the app.
	if len(w.job.Spec.Listen) > 0 {
		held, asked := spell(w.ports.Held()), spell(w.ports.Asked())
		observed = slices.DeleteFunc(observed, func(address string) bool {
			return slices.Contains(held, address) && !slices.Contains(asked, address)
		})
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.observed = observed
	w.note(&w.record.Listens, len(w.announced)+len(observed) > 0)
}

// Listens reports whether the worker was seen or heard to listen.
func (w *Worker) Listens() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.record.Listens
}

// Shared reports whether the worker holds a shared socket, so that another can
// run beside it, and which of their addresses it chose itself.
func (w *Worker) Shared() (shared bool, fixed []string) {
	w.reconcile()
	return len(w.ports.Held()) > 0, w.fixed()
}

func (w *Worker) fixed() []string {
	return spell(slices.DeleteFunc(w.ports.Asked(), func(s *ports.Socket) bool { return !s.Fixed() }))
}

// reconcile lets go of the ports that a program only tested. Under the filter
// nobody says when a socket is closed.
func (w *Worker) reconcile() {
	if w.binds != nil && len(w.ports.Asked()) > 0 {
		w.binds.BetweenCalls(func() { w.ports.Reconcile(w.tree.Members) })
	}
}
