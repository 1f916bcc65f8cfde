package supervisor

import (
	"time"
)

func (c *change) stop() error {
	err := c.commit(func() {
		for _, sl := range c.slots(c.covers) {
			sl.Rest, sl.Due = Stopped, 0
		}
	})
	if err != nil {
		return err
	}
	return c.finish("stopped", c.app.slots)
}

// finish stops the change's instances among the slots, and says so.
func (c *change) finish(outcome string, slots []*slot) error {
	if err := c.halt(slots, c.covers, c.order()); err != nil {
		return err
	}
	if c.only != nil {
		outcome += " " + count(len(c.only))
	}
	c.tell(Done, "%s", outcome)
	return nil
}

func (c *change) delete() error {
	a, before := c.app, c.app.slots
	err := c.commit(func() {
		a.slots = c.slots(func(sl *slot) bool { return !c.covers(sl) })
		if a.stored = a.stored && len(a.slots) > 0; a.stored {
			a.release = a.release.counting(len(a.slots))
		}
	})
	if err != nil {
		return err
	}
	a.recount(a.release)
	return c.finish("deleted", before)
}

// discard takes back a new app that cannot work as it was given.
func (c *change) discard() {
	a, before := c.app, c.app.slots
	c.creates, c.yields, a.stored, a.slots = false, false, false, nil
	a.apps.publish(a)
	a.save()
	written := a.sync()
	_ = c.halt(before, c.covers, order{reason: ByRollback})
	// The store tries again if this fails.
	_ = written()
}

func (c *change) shutDown() error {
	c.app.arm()
	if len(c.app.live) == 0 {
		return c.halt(c.app.slots, c.covers, c.order())
	}
	return c.finish("stopped", c.app.slots)
}

func (c *change) reset() error {
	slots := c.slots(c.covers)
	if err := c.checkStore(); err != nil {
		return err
	}
	return c.commit(func() {
		for _, sl := range slots {
			in := sl.instance
			sl.Restarts, sl.CreatedAt, in.history = 0, time.Now(), history{}
			if c.app.live[in] {
				in.run.Restarts, in.run.Unstable = 0, 0
				in.run.remember()
			}
		}
	})
}
