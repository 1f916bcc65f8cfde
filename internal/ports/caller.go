package ports

import "golang.org/x/sys/unix"

// Call is a bind(2) or listen(2) that a worker makes on a TCP socket of its own.
type Call struct {
	Address Address
	// FD is a borrowed copy of the worker's socket, or -1 if there is none.
	FD       int
	Blocking bool
	// Privileged says that the caller could bind a low port by itself.
	Privileged bool
	// Again lets the run have several sockets on the port, as SO_REUSEPORT does.
	Again bool
	// Pids are the run's processes that may have a shared socket open.
	Pids []int
}

// Bind answers bind(2). It returns the shared socket that must take the place
// of the caller's, or nil after binding the caller's own: until that listens,
// it may be a client's, or only a test of the port.
func (u *User) Bind(c Call) (*Socket, error) {
	return u.answer(c, func(r request, neighbours []*Socket) (*Socket, error) {
		if c.FD < 0 {
			return u.open(r, neighbours)
		}
		return nil, beside(neighbours, c.FD, func() error { return bindIP(c.FD, r.Address) })
	})
}

// Listen answers listen(2) on a socket that Bind left to the caller. That one
// becomes the shared socket, options and all, unless another worker was quicker.
func (u *User) Listen(c Call) (*Socket, error) {
	return u.answer(c, func(r request, neighbours []*Socket) (*Socket, error) {
		setFlag(c.FD, unix.SOL_SOCKET, unix.SO_REUSEPORT, false)
		return u.share(c.FD, r.Address, fileID{}, neighbours)
	})
}

func (u *User) answer(c Call, otherwise func(request, []*Socket) (*Socket, error)) (*Socket, error) {
	u.table.mu.Lock()
	defer u.table.mu.Unlock()
	r := request{Address: c.Address.normal(), privileged: c.Privileged, again: c.Again, blocking: c.Blocking}
	for _, s := range u.table.overlapping(r.Address) {
		held := u.record.Claims[s.inode]
		if held.Declared {
			r.again = true
		} else if held.Asked {
			// Nobody reports a close, so look whether it was only a test.
			if open, sure := openSockets(c.Pids); sure && !open[s.inode] {
				u.unask(s)
			}
		}
	}
	s, neighbours, err := u.lookup(r)
	if s == nil && err == nil {
		if s, err = otherwise(r, neighbours); s == nil && err == nil {
			return nil, nil
		}
	}
	return u.grant(r, s, err)
}

// Mark returns what SetMark last stored, also under an earlier daemon.
func (u *User) Mark() uint64 {
	u.table.mu.Lock()
	defer u.table.mu.Unlock()
	return u.record.Mark
}

// SetMark notes how far the run's calls have got.
func (u *User) SetMark(mark uint64) {
	u.table.mu.Lock()
	defer u.table.mu.Unlock()
	if !u.left {
		u.record.Mark = mark
		u.save()
	}
}
