package eventloop

// keptCapacity is the size up to which an empty queue keeps its memory while
// the loop sleeps.
const keptCapacity = 1 << 14

// queue is a first-in, first-out ring that stops allocating once it has grown.
// Positions count every item ever pushed, so they also serve as ids.
type queue[T any] struct {
	ring       []T // its length is a power of two
	head, tail uint64
}

func (q *queue[T]) len() int { return int(q.tail - q.head) }

func (q *queue[T]) at(position uint64) *T { return &q.ring[position&uint64(len(q.ring)-1)] }

func (q *queue[T]) push(item T) {
	if q.len() == len(q.ring) {
		q.grow()
	}
	*q.at(q.tail) = item
	q.tail++
}

func (q *queue[T]) pop() T {
	q.head++
	return take(q.at(q.head - 1))
}

func (q *queue[T]) grow() {
	old := q.ring
	q.ring = make([]T, max(2*len(old), 8))
	for position := q.head; position != q.tail; position++ {
		*q.at(position) = old[position&uint64(len(old)-1)]
	}
}

// trim gives back the memory of a past burst.
func (q *queue[T]) trim() {
	if len(q.ring) > keptCapacity && q.len() == 0 {
		q.ring = nil
	}
}

// take empties a field, and returns what it held.
func take[T any](field *T) (value T) {
	value, *field = *field, value
	return value
}
