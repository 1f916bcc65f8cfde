package eventloop

// handle keeps its loop running while it is both active and referenced.
type handle struct {
	loop         *Loop
	active       bool
	unreferenced bool
}

// Ref undoes Unref.
func (h *handle) Ref() { h.set(h.active, false) }

// Unref lets [Loop.Run] return although this is still active. Its callbacks
// run for as long as something else keeps the loop going.
func (h *handle) Unref() { h.set(h.active, true) }

// HasRef reports whether this keeps the loop running while it is active.
func (h *handle) HasRef() bool { return !h.unreferenced }

func (h *handle) setActive(active bool) { h.set(active, h.unreferenced) }

func (h *handle) set(active, unreferenced bool) {
	if h.active && !h.unreferenced {
		h.loop.refs--
	}
	h.active, h.unreferenced = active, unreferenced
	if active && !unreferenced {
		h.loop.refs++
	}
}

// open activates the handle, and has the loop abort r if it ends before shut.
func (h *handle) open(r resource) {
	h.setActive(true)
	h.loop.resources[r] = struct{}{}
}

func (h *handle) shut(r resource) {
	h.setActive(false)
	delete(h.loop.resources, r)
}

// emit calls an event's callback, if one was set.
func emit[T any](callback func(T), value T) {
	if callback != nil {
		callback(value)
	}
}

// notify is emit for an event without a value.
func notify(callback func()) {
	if callback != nil {
		callback()
	}
}
