package eventloop

// A cell is the state behind a Promise, which is its link 0. With a pack it
// also holds the links that Then added after that one, each of which is the
// first reaction of the link before. Allocation is most of what a promise costs.
type cell[T any] struct {
	loop      *Loop
	value     T
	settled   int // how many links are settled
	rejection *rejection
	reaction  microtask // of the last link
	pack      *pack[T]
}

type rejection struct {
	err     error
	from    int  // the first link that it rejects
	handled bool // the last link has had a reaction
}

func (c *cell[T]) last() int {
	if c.pack == nil {
		return 0
	}
	return len(c.pack.values)
}

// result is that of a settled link.
func (c *cell[T]) result(link int) (value T, err error) {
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

func (c *cell[T]) subscribe(link int, reaction microtask) {
	switch {
	case link < c.settled:
		if c.rejection != nil && link == c.last() {
			c.rejection.handled = true
		}
		c.loop.microtasks.push(reaction)
	case link < c.last():
		if c.pack.branches == nil {
			c.pack.branches = map[int][]microtask{}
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
