package nodeipc

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/internal/ports"
)

const (
	// fresh is how long a message from a worker shows that its loop turns.
	fresh = 5 * time.Millisecond
	// patience is how long a connection waits for a worker to answer a ping.
	patience = 40 * time.Millisecond
	// A worker that is silent for longer no longer counts towards the mean,
	// and after stickyStall it loses its clients.
	stall       = 500 * time.Millisecond
	stickyStall = 5 * time.Second
	// retireWait bounds the wait for passed connections to arrive.
	retireWait = time.Second
)

// peer is a worker as the others' connections see it.
type peer struct {
	sockets map[string]*ports.Socket
	count   int           // of connections, as last reported, and those passed since
	heard   time.Time     // zero for a worker without the agent
	pinged  time.Time     // zero when no ping is unanswered
	pong    chan struct{} // closed on the answer
	took    bool          // has been passed a connection
	holding bool          // takes no clients yet
	retired bool
	gone    bool
}

// agentMessage goes both ways between the daemon and the agent's worker.js.
type agentMessage struct {
	Cmd string `json:"cmd"`
	// Act is offer or pong from the agent; ping, take or verdict to it.
	Act string `json:"act"`
	Seq uint64 `json:"seq,omitempty"`
	Ack uint64 `json:"ack,omitempty"`

	Count    int  `json:"count,omitempty"`
	Stopping bool `json:"stopping,omitempty"`
	Holding  bool `json:"holding,omitempty"`

	ID   uint64 `json:"id,omitempty"`
	Key  string `json:"key,omitempty"`
	From string `json:"from,omitempty"`

	Passed bool `json:"passed,omitempty"`
	Alone  bool `json:"alone,omitempty"`
	Mean   int  `json:"mean,omitempty"`
}

// Retire returns once no more connections will be passed to the worker, and
// those on their way have arrived.
func (c *Channel) Retire() {
	c.hub.mu.Lock()
	c.peer.retired = true
	took := c.peer.took
	c.hub.mu.Unlock()
	if !took {
		return
	}
	seq, answer, forget := c.expect()
	defer forget()
	if c.Send(agentMessage{Cmd: cmdAgent, Act: "ping", Seq: seq}) != nil {
		return
	}
	select {
	case <-answer:
	case <-c.done:
	case <-time.After(retireWait):
	}
}

// ping asks for a sign of life. It needs hub.mu.
func (c *Channel) ping() {
	if c.peer.pinged.IsZero() {
		c.peer.pinged, c.peer.pong = time.Now(), make(chan struct{})
		_ = c.Send(agentMessage{Cmd: cmdAgent, Act: "ping"})
	}
}

func (p *peer) takes() bool { return !p.holding && !p.retired }

func (p *peer) silentFor(limit time.Duration) bool {
	return !p.pinged.IsZero() && time.Since(p.pinged) > limit
}

func (c *Channel) fromAgent(line []byte, fd int) {
	var m agentMessage
	if json.Unmarshal(line, &m) != nil {
		return
	}
	c.hub.mu.Lock()
	c.peer.count, c.peer.holding, c.peer.heard = m.Count, m.Holding, time.Now()
	c.peer.retired = c.peer.retired || m.Stopping
	if !c.peer.pinged.IsZero() {
		c.peer.pinged = time.Time{}
		close(c.peer.pong)
	}
	c.hub.mu.Unlock()

	if m.Act == "offer" {
		c.place(m, fd)
	} else {
		c.answer(m.Ack, true)
	}
}

// place finds a home for an offered connection. The worker still has its own
// copy, and serves or closes that according to the verdict.
func (c *Channel) place(offer agentMessage, fd int) {
	h := c.hub
	<-h.recovered // until then the best home may not be known
	repeat := offer.ID == c.record.Offer
	if !repeat {
		h.sound(c, offer.Key)
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	workers := h.sharing[offer.Key]
	if !repeat {
		c.record.Offer, c.record.To = offer.ID, 0
		if target := c.choose(workers, fd); target != nil && target != c {
			c.record.To = target.config.Run
		}
		c.save()
	}
	verdict := agentMessage{Cmd: cmdAgent, Act: "verdict", ID: offer.ID}
	if at := slices.IndexFunc(workers, func(w *Channel) bool { return w.config.Run == c.record.To }); at >= 0 {
		// If a repeat cannot be sent, the first one may have been.
		if verdict.Passed = c.pass(offer, fd, workers[at]) || repeat; !verdict.Passed {
			c.record.To = 0
			c.save()
		}
	}
	if !verdict.Passed {
		c.peer.count++
	}
	verdict.Mean = mean(workers)
	verdict.Alone = len(workers) < 2
	_ = c.Send(verdict)
}

func (c *Channel) pass(offer agentMessage, fd int, to *Channel) bool {
	take := agentMessage{Cmd: cmdAgent, Act: "take", ID: offer.ID, Key: offer.Key, From: strconv.FormatUint(c.config.Run, 36)}
	if fd == noFD || to.sendHandle(take, streamHandle, fd, false) != nil {
		return false
	}
	to.peer.count++
	to.peer.took = true
	return true
}

// sound pings the workers that have not been heard from just now, and waits a
// little for their answers. A blocked worker costs that wait only once.
func (h *Hub) sound(asker *Channel, key string) {
	var pending []peer
	h.mu.Lock()
	for _, w := range h.sharing[key] {
		if w != asker && !w.peer.retired && time.Since(w.peer.heard) > fresh {
			w.ping()
			pending = append(pending, w.peer)
		}
	}
	h.mu.Unlock()
	if asker.config.Sticky {
		return
	}
	for _, p := range pending {
		select {
		case <-p.pong:
		case <-time.After(time.Until(p.pinged.Add(patience))):
		}
	}
}

// choose returns the worker that should serve a connection, or nil.
func (c *Channel) choose(workers []*Channel, fd int) *Channel {
	if client := clientIP(fd); c.config.Sticky && client != nil {
		return owner(workers, client)
	}
	best := c
	for _, w := range workers {
		turning := w.peer.pinged.IsZero() && !w.peer.heard.IsZero()
		if turning && w.peer.takes() && (best.peer.retired || w.peer.count < best.peer.count) {
			best = w
		}
	}
	return best
}

// owner maps a client to an instance by rendezvous hashing, so that scaling
// moves as few as can be. During a reload the old worker keeps its clients
// until it retires. A busy owner is waited for: no other knows the session.
func owner(workers []*Channel, client []byte) *Channel {
	var best *Channel
	var highest uint64
	for _, w := range workers {
		if w.peer.retired || w.peer.silentFor(stickyStall) {
			continue
		}
		if weight := affinity(client, w.config.Index); best == nil || weight > highest {
			best, highest = w, weight
		}
	}
	return best
}

func affinity(client []byte, index int) uint64 {
	sum := sha256.Sum256(strconv.AppendInt(slices.Clip(client), int64(index), 10))
	return binary.BigEndian.Uint64(sum[:])
}

func clientIP(fd int) []byte {
	switch from, _ := unix.Getpeername(fd); from := from.(type) {
	case *unix.SockaddrInet4:
		return from.Addr[:]
	case *unix.SockaddrInet6:
		return from.Addr[:]
	}
	return nil
}

func mean(workers []*Channel) int {
	total, counted := 0, 0
	for _, w := range workers {
		if w.peer.takes() && !w.peer.silentFor(stall) {
			total += w.peer.count
			counted++
		}
	}
	return total / max(counted, 1)
}
