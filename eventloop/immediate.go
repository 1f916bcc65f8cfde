package eventloop

// An Immediate refers to a callback that waits for the check phase. Its
// methods do nothing once the callback has run, or on the zero value.
type Immediate struct {
	all      *immediates
	position uint64
}

type immediates struct {
	queue[immediate]
	refs int
}

type immediate struct {
	fn         func() // nil once cleared
	referenced bool
}

// SetImmediate runs fn in the check phase, right after the loop has polled for
// I/O. One that is set during that phase waits for the next turn.
func (l *Loop) SetImmediate(fn func()) Immediate {
	all := &l.immediates
	all.push(immediate{fn: fn, referenced: true})
	all.refs++
	return Immediate{all: all, position: all.tail - 1}
}

// Clear cancels the callback.
func (i Immediate) Clear() {
	i.Unref()
	if entry := i.waiting(); entry != nil {
		entry.fn = nil
	}
}

// Ref undoes Unref.
func (i Immediate) Ref() {
	if entry := i.waiting(); entry != nil && !entry.referenced {
		entry.referenced = true
		i.all.refs++
	}
}

// Unref lets the loop sleep, or end, without running the callback first.
func (i Immediate) Unref() {
	if i.HasRef() {
		i.waiting().referenced = false
		i.all.refs--
	}
}

// HasRef reports whether the callback is waiting and keeps the loop running.
func (i Immediate) HasRef() bool {
	entry := i.waiting()
	return entry != nil && entry.referenced
}

func (i Immediate) waiting() *immediate {
	if i.all == nil || i.position < i.all.head || i.all.at(i.position).fn == nil {
		return nil
	}
	return i.all.at(i.position)
}

func (l *Loop) runImmediates() {
	all := &l.immediates
	for range all.len() {
		entry := all.pop()
		if entry.referenced {
			all.refs--
		}
		if entry.fn != nil {
			l.call(entry.fn)
		}
	}
}
