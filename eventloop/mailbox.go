package eventloop

import "sync"

// mailbox carries typed messages to a loop, with one post for a whole batch
// and no allocation for each message.
type mailbox[T any] struct {
	loop    *Loop
	deliver func()
	receive func(T)
	batch   []T // taken from queued, and delivered up to next
	next    int

	mu     sync.Mutex
	queued []T
	closed bool // written only on the loop
}

func newMailbox[T any](l *Loop) *mailbox[T] {
	m := &mailbox[T]{loop: l}
	m.deliver = func() {
		if m.deliverBatch() {
			clear(m.batch)
			m.mu.Lock()
			m.batch, m.queued, m.next = m.queued, m.batch[:0], 0
			m.mu.Unlock()
			m.deliverBatch()
		}
	}
	return m
}

// deliverBatch reports whether the receiver is ready for more.
func (m *mailbox[T]) deliverBatch() bool {
	for m.next < len(m.batch) && m.receive != nil && !m.loop.stopped() {
		m.next++
		m.receive(m.batch[m.next-1])
		m.loop.drain()
	}
	return m.receive != nil && m.next == len(m.batch)
}

func (m *mailbox[T]) send(message T) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed || m.loop.stopped() {
		return false
	}
	m.queued = append(m.queued, message)
	return len(m.queued) > 1 || m.loop.Post(m.deliver)
}

func (m *mailbox[T]) listen(receive func(T)) {
	if m.closed {
		return
	}
	m.receive = receive
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.queued) > 0 || m.next < len(m.batch) {
		m.loop.Post(m.deliver)
	}
}

func (m *mailbox[T]) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed, m.receive, m.queued, m.batch, m.next = true, nil, nil, nil, 0
}
