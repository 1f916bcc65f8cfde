package eventloop

// Allocation is most of what a promise costs, so a long chain is packed: after
// packAfter links of one type, the next packSize share their memory.
const (
	packAfter = 8
	packSize  = 64
)

// A cell is the state behind a Promise, which is its link 0. With a pack it
// also holds the links that Then added after that one, each of which is the
// first reaction of the link before.
type cell[T any] struct {
	loop      *Loop
	value     T
	settled   int32 // how many links are settled
	depth     int32 // how many links of this type lead up to the cell
	rejection *rejection
	reaction  microtask // of the last link
	pack      *pack[T]
}

// pack holds link 1 onwards.
type pack[T any] struct {
	branches map[int32][]microtask // further reactions of links before the last
	steps    []func(T) (T, error)  // dropped once they have all run
	length   int32
	values   [packSize]T
}

type rejection struct {
	err     error
	from    int32 // the first link that it rejects
	handled bool  // the last link has had a reaction
}

func (c *cell[T]) last() int32 {
	if c.pack == nil {
		return 0
	}
	return c.pack.length
}

// result is that of a settled link.
func (c *cell[T]) result(link int32) (value T, err error) {
	switch {
	case c.rejection != nil && link >= c.rejection.from:
		return value, c.rejection.err
	case link == 0:
		return c.value, nil
	}
	return c.pack.values[link-1], nil
}

// settle settles link 0, unless that has happened.
func (c *cell[T]) settle(value T, err error) {
	if c.settled > 0 {
		return
	}
	if err != nil {
		c.rejection = &rejection{err: err}
	} else {
		c.value = value
	}
	c.advance()
}

// advance counts one more link as settled, and queues its reactions.
func (c *cell[T]) advance() {
	l, link := c.loop, c.settled
	c.settled++
	switch {
	case link < c.last():
		l.microtasks.push((*nextStep[T])(c))
		for _, reaction := range c.pack.branches[link] {
			l.microtasks.push(reaction)
		}
		delete(c.pack.branches, link)
	case c.reaction != nil:
		l.microtasks.push(c.reaction)
		c.reaction = nil
	case c.rejection != nil:
		l.rejections.push(c.rejection)
	}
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
		if c.settled == pack.length || l.microtasks.len() > 0 || pack.branches != nil || l.stopped() {
			break
		}
		c.settled++
	}
	if c.settled == pack.length {
		pack.steps = nil
	}
	c.advance()
}

func (c *cell[T]) subscribe(link int32, reaction microtask) {
	switch {
	case link < c.settled:
		if c.rejection != nil && link == c.last() {
			c.rejection.handled = true
		}
		c.loop.microtasks.push(reaction)
	case link < c.last():
		if c.pack.branches == nil {
			c.pack.branches = map[int32][]microtask{}
		}
		c.pack.branches[link] = append(c.pack.branches[link], reaction)
	case c.reaction == nil:
		c.reaction = reaction
	default:
		group, ok := c.reaction.(*reactions)
		if !ok {
			group = &reactions{loop: c.loop, all: []microtask{c.reaction}}
			c.reaction = group
		}
		group.all = append(group.all, reaction)
	}
}

// reactions would be neighbours in the microtask queue, so they run as one.
type reactions struct {
	loop *Loop
	all  []microtask
}

func (r *reactions) run() {
	for _, reaction := range r.all {
		if !r.loop.stopped() {
			reaction.run()
		}
	}
}

// thenLink is a cell and the reaction that settles it, in one allocation.
type thenLink[T, U any] struct {
	cell   cell[U]
	source Promise[T]
	fn     func(T) (U, error)
}

func newThenLink[T, U any](source Promise[T], fn func(T) (U, error), sameType bool) Promise[U] {
	var link *thenLink[T, U]
	var depth int32
	if sameType && source.link >= source.cell.settled && source.cell.reaction == nil {
		depth = min(source.cell.depth+1, packAfter)
	}
	if depth < packAfter {
		link = new(thenLink[T, U])
	} else {
		packed := new(struct {
			thenLink[T, U]
			pack pack[U]
		})
		link = &packed.thenLink
		link.cell.pack = &packed.pack
		packed.pack.steps = make([]func(U) (U, error), packSize)
	}
	link.cell.loop, link.cell.depth, link.source, link.fn = source.cell.loop, depth, source, fn
	source.cell.subscribe(source.link, link)
	return Promise[U]{cell: &link.cell}
}

func (link *thenLink[T, U]) run() {
	source, fn := link.source, link.fn
	link.source.cell, link.fn = nil, nil // or the end of a chain would keep all of it alive
	var result U
	value, err := source.cell.result(source.link)
	if err == nil {
		result, err = fn(value)
	}
	link.cell.settle(result, err)
}
