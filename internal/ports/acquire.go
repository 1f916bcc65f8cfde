package ports

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// request is one way of asking the table for an address.
type request struct {
	Address
	declared   bool
	privileged bool // may bind a low port
	again      bool // may get a socket that the run already has
	blocking   bool
	lent       bool
}

// Acquire returns the app's socket for an address, which it opens if need be.
// Errors wrap the errno that bind(2) would have given.
func (u *User) Acquire(a Address) (*Socket, error) {
	return u.obtain(request{Address: a.normal(), privileged: u.privileged()})
}

// Borrow is Acquire for a socket that travels to the worker in a message. No
// process has it open on the way, so Reconcile leaves it alone until Delivered.
func (u *User) Borrow(a Address) (*Socket, error) {
	return u.obtain(request{Address: a.normal(), privileged: u.privileged(), lent: true})
}

func (u *User) privileged() bool { return u.cred == nil || u.cred.Uid == 0 }

// Declare is Acquire for an address under listen:. The daemon binds it with
// its own rights, and the run gets this socket for any address that overlaps it.
// A new socket is blocking, as under systemd.
func (u *User) Declare(a Address) (*Socket, error) {
	return u.obtain(request{Address: a.normal(), declared: true, privileged: true, blocking: true})
}

func (u *User) obtain(r request) (*Socket, error) {
	u.table.mu.Lock()
	defer u.table.mu.Unlock()
	s, neighbours, err := u.lookup(r)
	if s == nil && err == nil {
		s, err = u.open(r, neighbours)
	}
	return u.grant(r, s, err)
}

// lookup finds the socket that answers r. When there is none, it returns the
// app's sockets that a new one has to share the port with: those of a release
// that listened on 0.0.0.0, say, when its successor wants ::.
func (u *User) lookup(r request) (match *Socket, neighbours []*Socket, err error) {
	if u.left {
		return nil, nil, unix.ESRCH
	}
	rivals := u.table.overlapping(r.Address)
	if r.Port == 0 && r.Network != Unix {
		rivals = slices.DeleteFunc(rivals, func(s *Socket) bool { return s.record.App != u.record.App })
	}
	rivals = slices.DeleteFunc(rivals, func(s *Socket) bool {
		if r.isFile() && !s.relink() {
			u.table.forget(s)
		}
		return s.FD() < 0
	})
	var declared *Socket
	for _, s := range rivals {
		claim, claimed := u.record.Claims[s.inode]
		exact := s.record.Asked == r.Address || s.Address() == r.Address
		switch {
		case s.record.App != u.record.App:
			return nil, nil, fmt.Errorf("%w by another app", unix.EADDRINUSE)
		case claim.Declared && !r.declared && (!claim.Asked || r.again):
			if declared == nil || exact {
				declared = s
			}
		case claimed && !r.again:
			err = unix.EADDRINUSE
		case exact:
			match = s
		default:
			neighbours = append(neighbours, s)
		}
	}
	switch {
	case declared != nil:
		return declared, nil, nil
	case err != nil:
		return nil, nil, err
	case !r.privileged && isLow(r.Port):
		return nil, nil, unix.EACCES
	case match != nil:
		return match, nil, nil
	}
	return nil, slices.DeleteFunc(neighbours, u.table.closeIfIdle), nil
}

// isLow reports whether binding the port takes a privilege.
func isLow(port int) bool {
	text, _ := os.ReadFile("/proc/sys/net/ipv4/ip_unprivileged_port_start")
	first, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		first = 1024
	}
	return port != 0 && port < first
}

// open makes a new socket for r.
func (u *User) open(r request, neighbours []*Socket) (*Socket, error) {
	if r.Port < 0 || r.Port > 0xffff {
		return nil, unix.EINVAL
	}
	fd, err := newSocket(r.Address)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	var file fileID
	if r.Network == Unix {
		file, err = u.bindPath(fd, r)
	} else {
		err = beside(neighbours, fd, func() error { return bindIP(fd, r.Address) })
	}
	if err != nil {
		return nil, err
	}
	return u.share(fd, r.Address, file, neighbours)
}

// bindPath binds with the worker's rights, or for a declared path with the
// daemon's. Either way the file is the worker's.
func (u *User) bindPath(fd int, r request) (file fileID, err error) {
	bind := func() error {
		file, err = bindPath(fd, r.Address)
		return err
	}
	if !r.declared {
		err = actAs(u.cred, bind)
	} else if bind() == nil && u.cred != nil && r.isFile() {
		err = unix.Lchown(r.Path, int(u.cred.Uid), int(u.cred.Gid))
	}
	return file, err
}

// share makes a bound socket listen, and puts a copy of it in the table.
func (u *User) share(fd int, asked Address, file fileID, neighbours []*Socket) (*Socket, error) {
	if asked.Network != UDP {
		if err := beside(neighbours, fd, func() error { return unix.Listen(fd, backlog) }); err != nil {
			return nil, err
		}
	}
	bound, err := Bound(fd, asked.Network)
	if err != nil {
		return nil, err
	}
	kept, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	s, err := u.table.insert(kept, socketRecord{App: u.record.App, Asked: asked, Port: bound.Port, File: file})
	if err != nil {
		unix.Close(kept)
		return nil, err
	}
	u.table.saveSocket(s)
	return s, nil
}

// grant ends a request, with a claim on s or with a refusal.
func (u *User) grant(r request, s *Socket, err error) (*Socket, error) {
	if err != nil {
		u.refused = fmt.Errorf("cannot listen on %q: %w%s", r.Address, err, advice(r, err))
		return nil, u.refused
	}
	// O_NONBLOCK belongs to the socket, so it must not change under a worker.
	if !u.table.held(s, func(other *User) bool { return r.declared || other.record.Claims[s.inode].Asked }) {
		_ = unix.SetNonblock(s.FD(), !r.blocking) // cannot fail on an open socket
	}
	held := u.record.Claims[s.inode]
	u.record.Claims[s.inode] = claim{Asked: held.Asked || !r.declared, Declared: held.Declared || r.declared, Lent: r.lent}
	u.save()
	return s, nil
}

func advice(r request, err error) string {
	switch {
	case errors.Is(err, unix.EADDRINUSE):
		return "; stop what listens there, or choose another address"
	case errors.Is(err, unix.EACCES) && os.Geteuid() == 0 && !r.declared:
		return "; name the address under listen: to have pmgo bind it for the app"
	case errors.Is(err, unix.EACCES) && r.Network != Unix:
		return "; choose a higher port, or lower net.ipv4.ip_unprivileged_port_start"
	}
	return ""
}
