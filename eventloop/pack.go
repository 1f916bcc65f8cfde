package eventloop

import "sync"

// The longer a chain has grown, the more links its next pack has room for.
const (
	smallPack  = 4
	mediumPack = 16
	largePack  = 128
)

// spareSteps holds the step arrays of large packs that have run, of any type.
// No promise refers to a step, so unlike the values they can be used again.
var spareSteps sync.Pool

// pack holds a cell's link 1 onwards.
type pack[T any] struct {
	values   []T                  // one for each link; it never outgrows its room
	steps    []func(T) (T, error) // nil once they have all run
	branches map[int][]microtask  // further reactions of links before the last
}

// packedLink is a thenLink with the memory for its pack: two arrays.
type packedLink[T, U, Steps, Values any] struct {
	thenLink[T, U]
	pack   pack[U]
	steps  Steps
	values Values
}

// newPackedLink is for the link after a pack of the given length.
func newPackedLink[T, U any](after int) *thenLink[T, U] {
	type step = func(U) (U, error)
	switch {
	case after < smallPack:
		link := new(packedLink[T, U, [smallPack]step, [smallPack]U])
		return link.with(link.steps[:], link.values[:0])
	case after < mediumPack:
		link := new(packedLink[T, U, [mediumPack]step, [mediumPack]U])
		return link.with(link.steps[:], link.values[:0])
	}
	steps, ok := spareSteps.Get().(*[largePack]step)
	if !ok {
		steps = new([largePack]step)
	}
	link := new(packedLink[T, U, struct{}, [largePack]U])
	return link.with(steps[:], link.values[:0])
}

func (link *packedLink[T, U, _, _]) with(steps []func(U) (U, error), values []U) *thenLink[T, U] {
	link.pack.steps, link.pack.values, link.cell.pack = steps, values, &link.pack
	return &link.thenLink
}

// nextStep is a cell as the microtask that settles its next packed link.
type nextStep[T any] cell[T]

func (n *nextStep[T]) run() {
	c := (*cell[T])(n)
	l, pack := c.loop, c.pack
	value, err := c.result(c.settled - 1)
	for {
		if i := c.settled - 1; err == nil {
			if value, err = pack.steps[i](value); err != nil {
				c.rejection = &rejection{err: err, from: c.settled}
			}
			pack.values[i] = value
		}
		// The queue can be skipped while the next step would be alone in it.
		if c.settled == len(pack.values) || l.microtasks.len() > 0 || pack.branches != nil || l.stopped() {
			break
		}
		c.settled++
	}
	if c.settled == len(pack.values) {
		pack.dropSteps()
	}
	c.advance()
}

// dropSteps lets go of what the steps captured. A spare array is not cleared:
// it is soon overwritten or collected.
func (p *pack[T]) dropSteps() {
	if steps := take(&p.steps); len(steps) == largePack {
		spareSteps.Put((*[largePack]func(T) (T, error))(steps))
	} else {
		clear(steps)
	}
}
