package keeper

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"strconv"
	"syscall"

	"github.com/pmgo/pmgo/internal/descriptor"
)

// A kind is the first byte of a packet on the link. A keeper outlives many
// upgrades, so kinds keep their meaning and both ends skip those they do not know.
type kind byte

const (
	// Both ways.
	kindPut kind = 'P' // an item

	// To the daemon.
	kindHello kind = 'H' // ends the handover; data is a hello, fds are the lock and the control socket
	kindExit  kind = 'X' // name is a pid, data its wait status

	// To the keeper.
	kindDelete  kind = 'D' // name
	kindAck     kind = 'A' // name is a pid
	kindReady   kind = 'R'
	kindAlive   kind = 'L' // data is a status line
	kindFail    kind = 'F' // data is the error
	kindQuit    kind = 'Q' // name is the exit code
	kindUpgrade kind = 'U' // name is a path, fds the open file
)

const (
	maxData    = 64 << 10
	maxName    = 4 << 10
	headerSize = 3
)

type message struct {
	kind kind
	name string
	Item
}

// number reads the name of the kinds that put a number there.
func (m message) number() int {
	n, _ := strconv.Atoi(m.name)
	return n
}

// conn is one end of the link, a socket that keeps packets whole and in order.
type conn struct{ *net.UnixConn }

// newConn takes over fd.
func newConn(fd int) (conn, error) {
	file := os.NewFile(uintptr(fd), "link")
	defer file.Close()
	c, err := net.FileConn(file)
	if err != nil {
		return conn{}, err
	}
	unixConn, ok := c.(*net.UnixConn)
	if !ok {
		c.Close()
		return conn{}, syscall.EPROTOTYPE
	}
	return conn{unixConn}, nil
}

func (c conn) send(m message) error {
	if len(m.name) > maxName || len(m.Data) > maxData {
		return syscall.EMSGSIZE
	}
	packet := make([]byte, 0, headerSize+len(m.name)+len(m.Data))
	packet = binary.BigEndian.AppendUint16(append(packet, byte(m.kind)), uint16(len(m.name)))
	packet = append(append(packet, m.name...), m.Data...)
	var rights []byte
	if len(m.FDs) > 0 {
		rights = syscall.UnixRights(m.FDs...)
	}
	_, _, err := c.WriteMsgUnix(packet, rights, nil)
	return err
}

// receive yields each message until the other end has gone and all it sent is read.
func (c conn) receive(yield func(message) bool) {
	packet := make([]byte, headerSize+maxName+maxData)
	control := descriptor.Room(descriptor.MaxPassed)
	for ended := false; ; {
		n, controlLen, _, _, err := c.ReadMsgUnix(packet, control)
		// A peer that dies with unread packets causes one reset, which the
		// kernel reports ahead of that peer's last words.
		if errors.Is(err, syscall.ECONNRESET) {
			continue
		}
		if err != nil || n == 0 && ended {
			return
		}
		// The kernel looks at the queue before it looks at the peer, so the
		// first end of file may overtake a last packet too.
		if ended = n == 0; ended {
			continue
		}
		if m, err := decode(packet[:n], control[:controlLen]); err == nil && !yield(m) {
			return
		}
	}
}

func decode(packet, control []byte) (message, error) {
	m := message{FDs: descriptor.In(control)}
	if len(packet) >= headerSize {
		if end := headerSize + int(binary.BigEndian.Uint16(packet[1:])); end <= len(packet) {
			m.kind, m.name = kind(packet[0]), string(packet[headerSize:end])
			m.Data = append(m.Data, packet[end:]...)
			return m, nil
		}
	}
	descriptor.CloseAll(m.FDs)
	return message{}, io.ErrUnexpectedEOF
}
