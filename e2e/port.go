package e2e

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pmgo/pmgo/internal/testenv"
)

// Test ports lie below those that the kernel hands to outgoing connections.
const firstPort, portCount = 20000, 12000

// FreePort returns a port that no other test gets until this one ends, even a
// test in another process.
func FreePort(t testing.TB) int {
	t.Helper()
	for range 1000 {
		port := firstPort + rand.IntN(portCount)
		claim, err := net.Listen("unix", fmt.Sprint("@pmgo-test-port-", port))
		if err != nil {
			continue
		}
		t.Cleanup(func() { claim.Close() })
		if PortIsFree(port) {
			return port
		}
	}
	t.Fatal("cannot find a free port")
	return 0
}

// PortIsFree reports whether a server could listen on this loopback port.
func PortIsFree(port int) bool {
	// A child that another test forks meanwhile would keep the socket open.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	listener, err := net.Listen("tcp", Address(port))
	return err == nil && listener.Close() == nil
}

// Address is a port on loopback.
func Address(port int) string { return fmt.Sprint("127.0.0.1:", port) }

// Get makes one request on a new connection, and returns the body of a 200.
func Get(port int, path string) (string, error) {
	client := loadClient{Port: port, Path: path, Timeout: 30 * time.Second}
	return client.request()
}

// MustGet ends the test if the request fails.
func MustGet(t testing.TB, port int, path string) string {
	t.Helper()
	body, err := Get(port, path)
	if err != nil {
		t.Fatalf("GET %s%s: %v", Address(port), path, err)
	}
	return body
}

// AwaitBody waits until an answer from the port contains text, and returns it.
func AwaitBody(t testing.TB, port int, text string) (body string) {
	t.Helper()
	testenv.Eventually(t, fmt.Sprintf("port %d answers %q", port, text), func() bool {
		var err error
		body, err = Get(port, "/")
		return err == nil && strings.Contains(body, text)
	})
	return body
}
