package eventloop

import "slices"

// A Hook is a callback that runs once in every turn of the loop.
type Hook struct {
	handle
	list *hooks
	fn   func()
}

type hooks []*Hook

// OnIdle runs fn in the idle phase of every turn until the hook is cleared.
// As in libuv, the loop does not sleep while it has an idle hook.
func (l *Loop) OnIdle(fn func()) *Hook { return l.addHook(&l.idle, fn) }

// OnPrepare runs fn just before every poll phase until the hook is cleared.
// It is the place to flush what a turn has gathered before the loop sleeps.
func (l *Loop) OnPrepare(fn func()) *Hook { return l.addHook(&l.prepare, fn) }

func (l *Loop) addHook(list *hooks, fn func()) *Hook {
	h := &Hook{loop: l, list: list, fn: fn}
	h.setActive(true)
	*list = append(*list, h)
	return h
}

// Clear removes the hook.
func (h *Hook) Clear() {
	h.setActive(false)
	// The phase may be walking the old slice.
	*h.list = slices.DeleteFunc(slices.Clone(*h.list), func(other *Hook) bool { return other == h })
}

func (l *Loop) runHooks(list *hooks) {
	for _, h := range *list {
		if h.active {
			l.call(h.fn)
		}
	}
}
