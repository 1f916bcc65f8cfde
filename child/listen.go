package child

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/pmgo/pmgo/internal/wire"
)

// Listen is [net.Listen] with a socket that all instances of the app share, and
// that stays open while they restart. It takes the first of:
//
//   - a socket for the same port or path that the app inherited, from the
//     listen setting or from systemd's socket activation;
//   - a socket from the daemon;
//   - a socket of its own.
//
// The listener is closed when the drain begins.
func (a *App) Listen(network, address string) (net.Listener, error) {
	if network == "unix" && !strings.HasPrefix(address, "@") {
		if absolute, err := filepath.Abs(address); err == nil {
			address = absolute
		}
	}
	listener, err := a.open(network, address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %q: %w", address, err)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.drain != nil {
		listener.Close()
		return nil, fmt.Errorf("cannot listen on %q: the app is stopping", address)
	}
	a.listeners = append(a.listeners, listener)
	if a.unready == 0 {
		a.announce(listener)
	}
	return listener, nil
}

func (a *App) open(network, address string) (net.Listener, error) {
	socket := a.takeDeclared(network, address)
	if socket == nil && a.link != nil {
		var answer wire.Message
		answer, socket = a.link.requestSocket(network, address)
		if answer.Error != "" || answer.Errno != 0 {
			return nil, refusal{answer.Error, syscall.Errno(max(answer.Errno, -answer.Errno))}
		}
	}
	if socket == nil {
		listener, err := net.Listen(network, address)
		if failed, ok := errors.AsType[*net.OpError](err); ok {
			err = failed.Err // the rest repeats the address
		}
		return listener, err
	}
	defer socket.Close()
	listener, err := net.FileListener(socket)
	if err != nil || a.loop == nil {
		return listener, err
	}
	return gate(listener, a.loop)
}

// refusal is the daemon's error, in which errors.Is finds the errno.
type refusal struct {
	reason string
	errno  syscall.Errno
}

func (r refusal) Error() string {
	if r.reason == "" {
		return r.errno.Error()
	}
	return r.reason
}

func (r refusal) Unwrap() error { return r.errno }

// takeDeclared prefers the very address, and settles for the same port: which
// interfaces to serve is the operator's decision.
func (a *App) takeDeclared(network, address string) *os.File {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.declared) == 0 {
		return nil
	}
	exact, port := address, ""
	if wanted, err := net.ResolveTCPAddr(network, address); err == nil {
		exact, port = wanted.String(), fmt.Sprint(":", wanted.Port)
	}
	i := slices.IndexFunc(a.declared, func(fd int) bool { return listensOn(fd) == exact })
	if i < 0 && port != "" {
		i = slices.IndexFunc(a.declared, func(fd int) bool { return strings.HasSuffix(listensOn(fd), port) })
	}
	if i < 0 {
		return nil
	}
	socket := os.NewFile(uintptr(a.declared[i]), address)
	a.declared = slices.Delete(a.declared, i, i+1)
	return socket
}
