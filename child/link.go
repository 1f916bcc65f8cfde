package child

import (
	"bytes"
	"context"
	"encoding/json"
	"net"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/pmgo/pmgo/internal/wire"
)

const (
	// socketPatience is how long Listen waits for a daemon that does not answer
	// before it listens by itself. A restart takes milliseconds.
	socketPatience = 5 * time.Second
	// backlogLimit is how many messages may wait for a daemon that does not read.
	backlogLimit = 1024
)

// link is the connection to the daemon. Sending never blocks, so the loop may
// do it, and does nothing on a nil link.
type link struct {
	path   string
	ctx    context.Context
	cancel context.CancelFunc

	asking  sync.Mutex // one Listen at a time, so a descriptor has one owner
	answers chan socketAnswer

	mu      sync.Mutex
	facts   []fact      // what every new daemon is told
	outbox  chan []byte // nil while there is no connection
	askedID uint64
}

type fact struct {
	kind wire.Type
	key  string
	line []byte
}

type socketAnswer struct {
	wire.Message
	socket *os.File
}

func newLink(path string) *link {
	l := &link{path: path, answers: make(chan socketAnswer, 1)}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	l.declare("", wire.Message{Type: wire.Hello, Runtime: "go", Version: runtime.Version(), SaysReady: true})
	return l
}

func (l *link) close() {
	if l != nil {
		l.cancel()
	}
}

func encode(m wire.Message) []byte {
	line, _ := json.Marshal(m) // its raw values come from json.Marshal, and its numbers are finite
	return append(line, '\n')
}

// send is for what matters only now. With no daemon to hear it, it is dropped.
func (l *link) send(m wire.Message) {
	if l == nil {
		return
	}
	line := encode(m)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.enqueue(line)
}

// declare sends a message, and repeats it after every reconnect. It replaces
// the one of the same type and key, and is not sent if it says the same.
func (l *link) declare(key string, m wire.Message) {
	if l == nil {
		return
	}
	line := encode(m)
	l.mu.Lock()
	defer l.mu.Unlock()
	switch i := slices.IndexFunc(l.facts, func(f fact) bool { return f.kind == m.Type && f.key == key }); {
	case i < 0:
		l.facts = append(l.facts, fact{m.Type, key, line})
	case bytes.Equal(l.facts[i].line, line):
		return
	default:
		l.facts[i].line = line
	}
	l.enqueue(line)
}

func (l *link) enqueue(line []byte) {
	if l.outbox == nil {
		return
	}
	select {
	case l.outbox <- line:
	default:
		l.hangUp() // the next connection starts from the facts
	}
}

func (l *link) hangUp() {
	if l.outbox != nil {
		close(l.outbox)
		l.outbox = nil
	}
}

// requestSocket returns the daemon's answer, which is empty if none came.
func (l *link) requestSocket(network, address string) (wire.Message, *os.File) {
	l.asking.Lock()
	defer l.asking.Unlock()
	l.askedID++
	l.declare("", wire.Message{Type: wire.Listen, ID: l.askedID, Network: network, Address: address})
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.facts = slices.DeleteFunc(l.facts, func(f fact) bool { return f.kind == wire.Listen })
	}()
	ctx, cancel := context.WithTimeout(l.ctx, socketPatience)
	defer cancel()
	for {
		select {
		case answer := <-l.answers:
			if answer.ID == l.askedID {
				return answer.Message, answer.socket
			}
			answer.socket.Close()
		case <-ctx.Done():
			return wire.Message{}, nil
		}
	}
}

func (l *link) keepConnected(obey func(wire.Message), lost func()) {
	const firstPause = 5 * time.Millisecond
	for pause := firstPause; ; pause = min(2*pause, wire.BeatInterval) {
		if conn, err := new(net.Dialer).DialContext(l.ctx, "unix", l.path); err == nil {
			began := time.Now()
			l.converse(conn.(*net.UnixConn), obey)
			// A daemon that hangs up at once does not know us, and is asked less often.
			if time.Since(began) > firstPause {
				pause = firstPause
			}
		}
		lost()
		select {
		case <-time.After(pause):
		case <-l.ctx.Done():
			return
		}
	}
}

func (l *link) converse(conn *net.UnixConn, obey func(wire.Message)) {
	defer conn.Close()
	defer context.AfterFunc(l.ctx, func() { conn.Close() })()

	var greeting []byte
	outbox := make(chan []byte, backlogLimit)
	l.mu.Lock()
	for _, f := range l.facts {
		greeting = append(greeting, f.line...)
	}
	outbox <- greeting
	l.outbox = outbox
	l.mu.Unlock()
	go func() {
		defer conn.Close()
		for line := range outbox {
			if _, err := conn.Write(line); err != nil {
				return
			}
		}
	}()

	l.receive(conn, obey)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hangUp()
}

func (l *link) receive(conn *net.UnixConn, obey func(wire.Message)) {
	var line []byte
	var socket *os.File
	defer func() { socket.Close() }()
	for buffer := make([]byte, 4096); ; {
		n, file, err := readWithFile(conn, buffer)
		if err != nil || n == 0 {
			return
		}
		if file != nil {
			socket = file
		}
		for piece := range bytes.Lines(buffer[:n]) {
			if line = append(line, piece...); line[len(line)-1] != '\n' {
				break
			}
			var m wire.Message
			switch {
			case json.Unmarshal(line, &m) != nil:
			case m.Type == wire.Socket:
				l.answer(socketAnswer{m, socket})
				socket = nil
			default:
				obey(m)
			}
			line = nil
		}
	}
}

// answer makes room first: an answer that is still there came too late.
func (l *link) answer(answer socketAnswer) {
	select {
	case late := <-l.answers:
		late.socket.Close()
	default:
	}
	l.answers <- answer
}
