// Package nodeipc is the daemon's end of Node's IPC channel. It plays the
// cluster primary, moves connections between workers for the agent, and
// translates what apps send with process.send.
//
// The daemon may be killed at any moment, so a message leaves the channel only
// once it has been acted on, and each handler tolerates a repeat.
package nodeipc

import (
	"encoding/json"
	"slices"
	"strconv"
	"sync"

	"github.com/pmgo/pmgo/internal/keeper"
	"github.com/pmgo/pmgo/internal/ports"
	"github.com/pmgo/pmgo/internal/wire"
)

const vaultPrefix = "nodeipc/"

// Hub knows every open channel, and which of them share a socket.
type Hub struct {
	vault     keeper.Vault
	recovered chan struct{}

	// mu also guards the peer field of each channel. Connections are passed
	// under it, so that none follows a Retire.
	mu        sync.Mutex
	inherited map[string]keeper.Item
	sharing   map[string][]*Channel // by the socket's key, oldest first
}

// Config describes the process at the other end of a channel.
type Config struct {
	App   uint32
	Run   uint64
	Index int
	// Ports is nil unless the process is a cluster worker.
	Ports *ports.User
	// Sticky sends each client address to the same worker.
	Sticky bool
	// Receive gets Ready, Listening, Metrics, Action and Reply, one at a time.
	Receive func(wire.Message)
}

// record is what the next daemon needs to know about a channel.
type record struct {
	// Query is the last request for a socket, with the keys held before it.
	Query  *uint64  `json:"query,omitempty"`
	Before []string `json:"before,omitempty"`
	// Offer is the last connection offered, and To the run that got it, or 0.
	Offer uint64 `json:"offer,omitempty"`
	To    uint64 `json:"to,omitempty"`
	// Actions are announced only once.
	Actions []string `json:"actions,omitempty"`
}

// NewHub returns a hub that carries on from the records in the vault.
func NewHub(vault keeper.Vault) *Hub {
	return &Hub{
		vault:     vault,
		recovered: make(chan struct{}),
		inherited: vault.Take(vaultPrefix),
		sharing:   map[string][]*Channel{},
	}
}

// Open serves the daemon's end of a stream socket pair, and owns it.
func (h *Hub) Open(fd int, config Config) *Channel {
	c := newChannel(h, fd, config)
	var held []*ports.Socket
	if config.Ports != nil {
		held = config.Ports.Asked()
	}

	h.mu.Lock()
	if item, ok := h.inherited[c.name()]; ok {
		delete(h.inherited, c.name())
		_ = json.Unmarshal(item.Data, &c.record) // without it a repeat is taken for news
		c.saved = true
		for _, s := range held {
			h.join(c, s)
		}
	}
	h.mu.Unlock()

	go c.serve()
	return c
}

// Recovered says that every channel that survived a takeover is open again.
func (h *Hub) Recovered() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for name := range h.inherited {
		h.vault.Delete(name)
	}
	clear(h.inherited)
	close(h.recovered)
}

// join adds a worker to those that accept from a socket. Once there are two,
// a ping tells each agent that it has somebody to pass connections to.
func (h *Hub) join(c *Channel, s *ports.Socket) {
	key := s.Key()
	if c.peer.gone || c.peer.sockets[key] != nil {
		return
	}
	if c.peer.sockets == nil {
		c.peer.sockets = map[string]*ports.Socket{}
	}
	c.peer.sockets[key] = s
	h.sharing[key] = append(h.sharing[key], c)
	switch workers := h.sharing[key]; len(workers) {
	case 1:
	case 2:
		workers[0].ping()
		fallthrough
	default:
		c.ping()
	}
}

func (h *Hub) leave(c *Channel, key string) {
	delete(c.peer.sockets, key)
	h.sharing[key] = slices.DeleteFunc(h.sharing[key], func(other *Channel) bool { return other == c })
	if len(h.sharing[key]) == 0 {
		delete(h.sharing, key)
	}
}

func (c *Channel) name() string { return vaultPrefix + strconv.FormatUint(c.config.Run, 10) }

// save is for the goroutine that reads the channel, which owns the record.
func (c *Channel) save() {
	data, _ := json.Marshal(c.record) // plain data cannot fail
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		c.hub.vault.Put(c.name(), data)
		c.saved = true
	}
}
