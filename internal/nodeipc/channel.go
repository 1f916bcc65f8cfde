package nodeipc

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"sync"
)

// Values of cmd. Node keeps any that starts with NODE_ from the app.
const (
	cmdCluster    = "NODE_CLUSTER"
	cmdHandle     = "NODE_HANDLE"
	cmdHandleAck  = "NODE_HANDLE_ACK"
	cmdHandleNack = "NODE_HANDLE_NACK"
	cmdAgent      = "NODE_PMGO"
)

// Channel is the IPC channel of one process.
type Channel struct {
	hub    *Hub
	config Config
	stream *stream
	done   chan struct{} // closed when the channel can be read no more

	peer peer // under hub.mu

	// For the reading goroutine alone.
	record    record
	lastQuery *clusterMessage

	mu      sync.Mutex
	seq     uint64
	waiting map[uint64]chan bool // by the seq that an answer will carry
	closed  bool
	saved   bool
}

// envelope is what tells messages apart.
type envelope struct {
	Cmd  string          `json:"cmd"`
	Type string          `json:"type,omitempty"`
	Msg  json.RawMessage `json:"msg,omitempty"`
}

func newChannel(h *Hub, fd int, config Config) *Channel {
	return &Channel{
		hub: h, config: config, stream: newStream(fd), done: make(chan struct{}),
		// Answers to an earlier daemon may still be on their way.
		seq: rand.Uint64N(1 << 50),
	}
}

// Send gives the app a "message" event. It never blocks.
func (c *Channel) Send(v any) error {
	line, err := json.Marshal(v)
	if err == nil {
		err = c.stream.write(append(line, '\n'), noFD, true)
	}
	if err != nil {
		return fmt.Errorf("cannot send to the process: %w", err)
	}
	return nil
}

// Close ends the channel for good. A call to Receive may still be under way.
func (c *Channel) Close() {
	c.mu.Lock()
	if c.saved && !c.closed {
		c.hub.vault.Delete(c.name())
	}
	c.closed = true
	c.mu.Unlock()
	c.withdraw()
	c.stream.file.Close()
}

func (c *Channel) serve() {
	defer close(c.done)
	defer c.withdraw()
	c.replayActions()
	c.stream.read(c.dispatch)
}

func (c *Channel) withdraw() {
	c.hub.mu.Lock()
	defer c.hub.mu.Unlock()
	c.peer.gone = true
	for key := range c.peer.sockets {
		c.hub.leave(c, key)
	}
}

// dispatch skips what it cannot read: apps send what they like, and a line
// may have lost its start to a daemon that died.
func (c *Channel) dispatch(line []byte, fd int) {
	var outer, inner envelope
	_ = json.Unmarshal(line, &outer)
	worker := c.config.Ports != nil
	switch {
	case outer.Cmd == cmdHandle:
		if _ = json.Unmarshal(outer.Msg, &inner); inner.Cmd == cmdAgent && worker {
			c.fromAgent(outer.Msg, fd) // which acknowledges its handles itself
		} else {
			_ = c.Send(envelope{Cmd: cmdHandleAck})
		}
	case outer.Cmd == cmdHandleNack:
		c.socketLost()
	case outer.Cmd == cmdCluster && worker:
		c.fromCluster(line)
	case outer.Cmd == cmdAgent && worker:
		c.fromAgent(line, noFD)
	default:
		c.fromApp(line)
	}
}

// Node's names for the kinds of descriptor.
const (
	streamHandle   = "net.Native"
	datagramHandle = "dgram.Native"
)

func (c *Channel) sendHandle(message any, kind string, fd int, mayWait bool) error {
	inner, _ := json.Marshal(message) // plain data cannot fail
	line, _ := json.Marshal(envelope{Cmd: cmdHandle, Type: kind, Msg: inner})
	return c.stream.write(append(line, '\n'), fd, mayWait)
}

// expect returns a number for a message, and where its answer will arrive.
func (c *Channel) expect() (seq uint64, answer <-chan bool, forget func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting == nil {
		c.waiting = map[uint64]chan bool{}
	}
	c.seq++
	seq = c.seq
	c.waiting[seq] = make(chan bool, 1)
	return seq, c.waiting[seq], func() { c.answer(seq, false) }
}

func (c *Channel) answer(seq uint64, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if waiter := c.waiting[seq]; waiter != nil {
		waiter <- ok
		delete(c.waiting, seq)
	}
}
