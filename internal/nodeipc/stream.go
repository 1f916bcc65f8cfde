package nodeipc

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/internal/descriptor"
)

const (
	// maxWrite is what Linux writes to a Unix socket whole or not at all. A
	// line torn by the daemon's death would crash Node.
	maxWrite = 32 << 10
	// maxLine bounds what is kept of an app's message; a longer one is skipped.
	maxLine = 1 << 20
	// maxBacklog bounds the lines that wait for an app that does not read.
	maxBacklog = 1024

	peekSize = 4 << 10
	noFD     = -1
)

var (
	errClosed  = errors.New("its channel is closed")
	errBacklog = errors.New("it does not read its channel")
)

// stream carries lines, each with at most one descriptor.
type stream struct {
	file *os.File
	raw  syscall.RawConn

	mu      sync.Mutex
	backlog []outgoing
}

type outgoing struct {
	line []byte
	fd   int
}

func newStream(fd int) *stream {
	_ = unix.SetNonblock(fd, true) // cannot fail on an open socket
	file := os.NewFile(uintptr(fd), "node channel")
	raw, _ := file.SyscallConn() // fails only for a nil file
	return &stream{file: file, raw: raw}
}

// read hands over each line, and only then removes it from the socket. The
// descriptor is lent. It returns when either end is closed.
func (s *stream) read(handle func(line []byte, fd int)) {
	var line []byte
	for {
		piece, fd, err := s.peek()
		if err != nil {
			return
		}
		if len(line) <= maxLine {
			line = append(line, piece...)
		}
		if bytes.HasSuffix(piece, []byte("\n")) {
			if len(line) <= maxLine {
				handle(line, fd)
			}
			line = nil
		}
		closeFD(fd)
		_, _ = io.ReadFull(s.file, piece) // the next peek fails too
	}
}

// peek waits for the next line, or as much of it as is there. It holds a
// buffer only while there is something to read.
func (s *stream) peek() (piece []byte, fd int, err error) {
	fd = noFD
	waitErr := s.raw.Read(func(socket uintptr) bool {
		var first [1]byte
		if _, _, err = unix.Recvfrom(int(socket), first[:], unix.MSG_PEEK); errors.Is(err, unix.EAGAIN) {
			return false
		}
		piece, fd, err = peekLine(int(socket))
		return true
	})
	return piece, fd, errors.Join(waitErr, err)
}

func peekLine(socket int) (piece []byte, fd int, err error) {
	buffer, control := make([]byte, peekSize), descriptor.Room(1)
	n, controlSize, _, _, err := unix.Recvmsg(socket, buffer, control, unix.MSG_PEEK|unix.MSG_CMSG_CLOEXEC)
	if err != nil || n == 0 {
		return nil, noFD, cmp.Or(err, io.EOF)
	}
	fd = noFD
	for _, received := range descriptor.In(control[:controlSize]) {
		closeFD(fd)
		fd = received
	}
	// A descriptor belongs to the last line that was peeked. With a full buffer
	// Linux looks on, and lends that of a line which it has not shown.
	end := cmp.Or(bytes.IndexByte(buffer[:n], '\n')+1, n)
	if end < n || n == len(buffer) {
		closeFD(fd)
		fd = noFD
	}
	return buffer[:end], fd, nil
}

// write sends a line, with a copy of fd unless that is noFD. If the socket is
// full, the line waits in memory when it may, and is refused otherwise.
func (s *stream) write(line []byte, fd int, mayWait bool) error {
	if len(line) > maxWrite {
		return fmt.Errorf("the message has %d bytes, and the limit is %d", len(line), maxWrite)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.backlog) == 0 {
		var err error
		if s.raw.Control(func(socket uintptr) { err = send(socket, outgoing{line, fd}) }) != nil || errors.Is(err, unix.EPIPE) {
			return errClosed
		}
		if !errors.Is(err, unix.EAGAIN) {
			return err
		}
	}
	if !mayWait || len(s.backlog) >= maxBacklog {
		return errBacklog
	}
	if fd != noFD {
		var err error
		if fd, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0); err != nil {
			return err
		}
	}
	if s.backlog = append(s.backlog, outgoing{line, fd}); len(s.backlog) == 1 {
		go s.flush(s.backlog[0])
	}
	return nil
}

// flush works through the backlog. What cannot be sent has no reader left.
func (s *stream) flush(next outgoing) {
	for {
		_ = s.raw.Write(func(socket uintptr) bool { return !errors.Is(send(socket, next), unix.EAGAIN) })
		closeFD(next.fd)
		s.mu.Lock()
		if s.backlog = s.backlog[1:]; len(s.backlog) == 0 {
			s.backlog = nil
			s.mu.Unlock()
			return
		}
		next = s.backlog[0]
		s.mu.Unlock()
	}
}

func send(socket uintptr, o outgoing) error {
	var rights []byte
	if o.fd != noFD {
		rights = unix.UnixRights(o.fd)
	}
	return unix.Sendmsg(int(socket), o.line, rights, nil, unix.MSG_NOSIGNAL)
}

func closeFD(fd int) {
	if fd != noFD {
		unix.Close(fd)
	}
}
