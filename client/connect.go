package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/pmgo/pmgo/internal/home"
)

// ErrNoDaemon means that no daemon serves the home.
var ErrNoDaemon = errors.New("no daemon is running")

const (
	// greetingPatience outlasts the keeper's longest pause between daemons.
	greetingPatience = 10 * time.Second
	// A daemon that dies may take an accepted connection with it.
	connectAttempts = 5
)

// connect returns a connection that a daemon has accepted. Connecting alone
// proves little, as the keeper holds the socket while no daemon runs.
func connect(ctx context.Context, dir home.Dir) (conn net.Conn, err error) {
	for range connectAttempts {
		if conn, err = new(net.Dialer).DialContext(ctx, "unix", dir.Socket()); err != nil {
			break
		}
		if err = awaitGreeting(ctx, conn.(*net.UnixConn)); err == nil {
			return conn, nil
		}
		conn.Close()
		if !errors.Is(err, io.EOF) && !errors.Is(err, syscall.ECONNRESET) {
			break
		}
	}
	switch {
	case ctx.Err() != nil:
		return nil, fmt.Errorf("cannot reach the daemon: %w", ctx.Err())
	case errors.Is(err, syscall.ENOENT), errors.Is(err, syscall.ECONNREFUSED):
		return nil, ErrNoDaemon
	case errors.Is(err, os.ErrPermission), errors.Is(err, io.EOF):
		return nil, fmt.Errorf("cannot reach the daemon in %q: permission denied, as only its own user and root may call it; run pmgo as that user, or set %s to a home of your own", dir, home.Var)
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, syscall.EAGAIN):
		return nil, hung(dir)
	}
	return nil, fmt.Errorf("cannot reach the daemon: %w; check %s", err, home.Var)
}

// hung is the error for a daemon that does not answer.
func hung(dir home.Dir) error {
	pid, _ := os.ReadFile(dir.PidFile())
	return fmt.Errorf("cannot reach the daemon: it does not answer; see %s, or run `kill -KILL %s` and another takes over, with no app restarted",
		dir.Log(), strings.TrimSpace(string(pid)))
}

// awaitGreeting waits for the settings that a gRPC server sends first, and
// leaves them unread.
func awaitGreeting(ctx context.Context, conn *net.UnixConn) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	_ = conn.SetReadDeadline(time.Now().Add(greetingPatience))
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	var n int
	var peekErr error
	err = raw.Read(func(fd uintptr) bool {
		n, _, peekErr = syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
		return !errors.Is(peekErr, syscall.EAGAIN)
	})
	switch {
	case err != nil:
		return err
	case peekErr != nil:
		return peekErr
	case n == 0:
		return io.EOF
	}
	return conn.SetReadDeadline(time.Time{})
}
