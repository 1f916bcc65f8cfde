package nodeipc

import (
	"encoding/json"
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/internal/ports"
	"github.com/pmgo/pmgo/internal/wire"
)

// libuv's flags for binding.
const (
	flagIPv6Only  = 1
	flagReuseAddr = 4 // UDP only
)

// clusterMessage is what Node's cluster module sends from a worker.
type clusterMessage struct {
	Act string `json:"act"`
	Seq uint64 `json:"seq"`
	Key string `json:"key"`

	Ack      uint64 `json:"ack"`
	Accepted bool   `json:"accepted"`

	Address     string          `json:"address"`
	AddressType any             `json:"addressType"` // 4, 6, -1 for a path, "udp4" or "udp6"
	Port        looseInt        `json:"port"`
	FD          *int            `json:"fd"`
	Flags       int             `json:"flags"`
	Index       int             `json:"index"`
	ReadableAll bool            `json:"readableAll"`
	WritableAll bool            `json:"writableAll"`
	Data        json.RawMessage `json:"data"`
}

// looseInt also takes a string, as dgram passes on whatever the app gave it.
// Like Node's own primary, it reads nonsense as 0.
type looseInt int

func (n *looseInt) UnmarshalJSON(text []byte) error {
	value, _ := strconv.Atoi(strings.Trim(string(text), `" `))
	*n = looseInt(value)
	return nil
}

type clusterReply struct {
	Cmd   string          `json:"cmd"`
	Ack   uint64          `json:"ack"`
	Key   string          `json:"key,omitempty"`
	Errno int             `json:"errno"`
	Data  json.RawMessage `json:"data"`
}

func (c *Channel) fromCluster(line []byte) {
	var m clusterMessage
	if json.Unmarshal(line, &m) != nil {
		return
	}
	switch m.Act {
	case "queryServer":
		c.queryServer(m)
	case "listening":
		c.listening(m)
	case "close":
		c.closeServer(m.Key)
	case "exitedAfterDisconnect":
		_ = c.Send(clusterReply{Cmd: cmdCluster, Ack: m.Seq})
	case "":
		c.answer(m.Ack, m.Accepted)
	}
}

func (m clusterMessage) address() (ports.Address, error) {
	if m.FD != nil && *m.FD >= 0 {
		// It would name one of the daemon's descriptors.
		return ports.Address{}, unix.ENOTSUP
	}
	if m.Port < 0 {
		return ports.Address{Network: ports.Unix, Path: abstractName(m.Address)}, nil
	}
	a := ports.Address{Network: ports.TCP, Port: int(m.Port), Index: m.Index, V6Only: m.Flags&flagIPv6Only != 0}
	if _, datagram := m.AddressType.(string); datagram {
		a.Network, a.ReuseAddr = ports.UDP, m.Flags&flagReuseAddr != 0
	}
	var err error
	if m.Address != "" {
		a.IP, err = netip.ParseAddr(m.Address)
	}
	return a, err
}

// abstractName undoes Node's resolving of an abstract name as if it were a path.
func abstractName(path string) string {
	if _, name, abstract := strings.Cut(path, "\x00"); abstract {
		return "@" + name
	}
	return path
}

func (c *Channel) queryServer(m clusterMessage) {
	s, err := c.acquire(m)
	if err != nil {
		c.refuse(m, err)
		return
	}
	var offered []byte
	if string(m.Data) != "null" {
		offered = m.Data
	}
	kind := streamHandle
	if s.Address().Network == ports.UDP {
		kind = datagramHandle
	}
	c.lastQuery = &m
	reply := clusterReply{Cmd: cmdCluster, Ack: m.Seq, Key: s.Key(), Data: s.Data(offered)}
	if err := c.sendHandle(reply, kind, s.FD(), true); err != nil {
		c.config.Ports.Release(s)
		c.refuse(m, err)
		return
	}
	c.hub.mu.Lock()
	defer c.hub.mu.Unlock()
	c.hub.join(c, s)
}

// acquire tells a repeated request, which gets the same socket, from a second
// one for the same address, which is refused.
func (c *Channel) acquire(m clusterMessage) (*ports.Socket, error) {
	address, err := m.address()
	if err != nil {
		return nil, err
	}
	if c.record.Query != nil && *c.record.Query == m.Seq {
		for _, s := range c.config.Ports.Asked() {
			if !slices.Contains(c.record.Before, s.Key()) {
				return s, nil
			}
		}
	}
	c.record.Query, c.record.Before = &m.Seq, nil
	for _, s := range c.config.Ports.Asked() {
		c.record.Before = append(c.record.Before, s.Key())
	}
	c.save()
	s, err := c.config.Ports.Acquire(address)
	if err == nil && (m.ReadableAll || m.WritableAll) {
		s.OpenToAll(m.ReadableAll, m.WritableAll)
	}
	return s, err
}

func (c *Channel) refuse(m clusterMessage, cause error) {
	errno := unix.EINVAL
	errors.As(cause, &errno)
	// A TLS server reads its data back even from a refusal.
	_ = c.Send(clusterReply{Cmd: cmdCluster, Ack: m.Seq, Errno: -int(errno), Data: m.Data})
}

// socketLost answers a worker that had no room for a descriptor. If that was
// a connection, Node skips the refusal, as it has had its answer.
func (c *Channel) socketLost() {
	if c.lastQuery != nil {
		c.refuse(*c.lastQuery, unix.EMFILE)
	}
}

func (c *Channel) listening(m clusterMessage) {
	asked, err := m.address()
	if err != nil {
		return
	}
	for _, s := range c.config.Ports.Asked() {
		if at := s.Address(); at.Network == asked.Network && at.Port == asked.Port && at.Path == asked.Path {
			s.RestoreBacklog()
			c.config.Receive(wire.Message{Type: wire.Listening, Address: s.String()})
		}
	}
}

func (c *Channel) closeServer(key string) {
	c.hub.mu.Lock()
	s := c.peer.sockets[key]
	c.hub.leave(c, key)
	c.hub.mu.Unlock()
	if s != nil {
		c.config.Ports.Release(s)
	}
}
