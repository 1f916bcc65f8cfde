//go:build !linux

package child

import (
	"net"
	"os"
	"time"

	"github.com/pmgo/pmgo/eventloop"
)

// pmgo runs only on Linux. Elsewhere the program is an ordinary server, which
// is given no sockets and reports to nobody.

func declaredSockets() []int { return nil }

func listensOn(int) string { return "" }

func gate(listener net.Listener, _ *eventloop.Loop) (net.Listener, error) { return listener, nil }

func readWithFile(conn *net.UnixConn, p []byte) (int, *os.File, error) {
	n, err := conn.Read(p)
	return n, nil, err
}

func hasInput(net.Conn) bool { return false }

func processorTime() time.Duration { return 0 }
