package app

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// SplitListen reads an entry of Spec.Listen: a TCP address or a bare port, the
// same after "udp://", or the path of a Unix socket. The network is "tcp",
// "udp" or "unix".
func SplitListen(entry string) (network, address string) {
	for _, network := range []string{"tcp", "udp", "unix"} {
		if rest, ok := strings.CutPrefix(entry, network+":"); ok {
			return network, withColon(strings.TrimPrefix(rest, "//"))
		}
	}
	if strings.Contains(entry, "/") && !strings.Contains(entry, "://") {
		return "unix", entry
	}
	return "tcp", withColon(entry)
}

// withColon turns a bare port into an address.
func withColon(address string) string {
	if address != "" && strings.Trim(address, "0123456789") == "" {
		return ":" + address
	}
	return address
}

func checkListen(entries []string) error {
	const maxSockets, maxSocketPath = 64, 107
	if len(entries) > maxSockets {
		return fmt.Errorf("%d sockets are over the limit of %d", len(entries), maxSockets)
	}
	for i, entry := range entries {
		network, address := SplitListen(entry)
		switch {
		case network == "unix" && len(address) > maxSocketPath:
			return fmt.Errorf("%q is longer than the %d bytes that a socket's path may have; choose a shorter one", address, maxSocketPath)
		case network == "unix" && !filepath.IsAbs(address), network != "unix" && !validHostPort(address):
			return fmt.Errorf("%q is not an address; write it like :8080, 127.0.0.1:8080, udp://:5353 or /run/app.sock", entry)
		case slices.Contains(entries[:i], entry):
			return fmt.Errorf("%q is there twice; remove one", entry)
		}
	}
	return checkText(entries...)
}
