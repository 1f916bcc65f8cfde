package eventloop

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
)

// channelVar names the channel's descriptor as Node does, so either side may
// be a Node program.
const channelVar = "NODE_CHANNEL_FD"

// MessageLimit is the longest message, as JSON, that a [Channel] takes.
const MessageLimit = 64 << 20

// ErrNoParent reports that a program was not started with a message channel.
var ErrNoParent = errors.New("the program was not started by Fork")

// A Channel carries messages between two processes, as lines of JSON. It
// receives In and sends Out, and keeps the loop running until either side
// closes it, or Unref.
type Channel[In, Out any] struct {
	conn    *Conn
	partial []byte
	err     error // why a message was refused
}

// Fork is [Loop.Spawn] with a message channel. A Go program opens its end with
// [Parent]; a Node program has process.send and process.on('message'). As in
// Node, output goes where this process's does, unless cmd says otherwise.
func Fork[In, Out any](l *Loop, cmd *exec.Cmd) (*Process, *Channel[In, Out], error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, nil, fmt.Errorf("cannot make a channel to %q: %w", cmd.Path, err)
	}
	defer theirs.Close()
	channel, err := openChannel[In, Out](l, ours)
	if err != nil {
		return nil, nil, err
	}
	cmd.Env = append(cmd.Environ(),
		channelVar+"="+strconv.Itoa(3+len(cmd.ExtraFiles)), "NODE_CHANNEL_SERIALIZATION_MODE=json")
	cmd.ExtraFiles = append(cmd.ExtraFiles, theirs)
	if cmd.Stdout == nil {
		cmd.Stdout = os.Stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = os.Stderr
	}
	process, err := l.Spawn(cmd)
	if err != nil {
		channel.conn.Close()
		return nil, nil, err
	}
	// Messages that nobody reads must not keep the loop running after the exit.
	process.readers = append(process.readers, channel.conn.Reader)
	return process, channel, nil
}

// Parent opens the channel to the process that started this one with [Fork],
// or with Node's fork. It can be opened once; otherwise see [ErrNoParent].
func Parent[In, Out any](l *Loop) (*Channel[In, Out], error) {
	fd, err := strconv.ParseUint(os.Getenv(channelVar), 10, 31)
	if err != nil {
		return nil, ErrNoParent
	}
	os.Unsetenv(channelVar) // our own children must not take it for theirs
	return openChannel[In, Out](l, os.NewFile(uintptr(fd), "channel"))
}

func openChannel[In, Out any](l *Loop, socket *os.File) (*Channel[In, Out], error) {
	defer socket.Close()
	conn, err := net.FileConn(socket)
	if err != nil {
		return nil, fmt.Errorf("cannot open the message channel: %w", err)
	}
	c := &Channel[In, Out]{conn: l.Adopt(conn)}
	c.OnClose(nil)
	return c, nil
}

// Send queues a message. It fails if the message cannot be JSON, or the
// channel has closed.
func (c *Channel[In, Out]) Send(message Out) error { return json.NewEncoder(c.conn).Encode(message) }

// Full reports that the other side is behind. OnDrain follows.
func (c *Channel[In, Out]) Full() bool { return c.conn.Full() }

// OnDrain sets the callback for when a channel that was Full is empty again.
func (c *Channel[In, Out]) OnDrain(fn func()) { c.conn.OnDrain(fn) }

// OnMessage sets the callback for messages, which wait for it. One that does
// not decode as In closes the channel, with an error.
func (c *Channel[In, Out]) OnMessage(fn func(In)) {
	c.conn.OnData(func(chunk []byte) {
		for piece := range bytes.Lines(chunk) {
			if err := c.receive(piece, fn); err != nil {
				c.err = fmt.Errorf("cannot read a message: %w", err)
				c.conn.close(c.err)
				return
			}
		}
	})
}

func (c *Channel[In, Out]) receive(piece []byte, fn func(In)) error {
	c.partial = append(c.partial, piece...)
	if len(c.partial) > MessageLimit {
		return ErrTooLarge
	}
	if !bytes.HasSuffix(piece, []byte("\n")) {
		return nil
	}
	var message In
	line := c.partial
	c.partial = nil
	if err := json.Unmarshal(line, &message); err != nil {
		return err
	}
	c.conn.handle.loop.call(func() { fn(message) })
	return nil
}

// OnClose sets the callback for the channel's end. Without one, a message that
// does not decode ends the loop.
func (c *Channel[In, Out]) OnClose(fn func(error)) {
	c.conn.OnClose(func(err error) {
		if fn == nil && c.err != nil {
			c.conn.handle.loop.Stop(err)
		}
		emit(fn, err)
	})
}

// Close sends the messages that are queued, and then closes the channel.
func (c *Channel[In, Out]) Close() {
	c.conn.End()
	c.conn.Resume()
}

// Ref undoes Unref.
func (c *Channel[In, Out]) Ref() { c.conn.Ref() }

// Unref lets the loop end although the channel is open.
func (c *Channel[In, Out]) Unref() { c.conn.Unref() }
