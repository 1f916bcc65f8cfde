package ports

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
)

// procListeners is diagListeners for a kernel whose diag modules are not
// loaded. It is slower, and takes an IPv6-only wildcard for both families.
func procListeners() map[uint64]Address {
	found := map[uint64]Address{}
	for _, name := range []string{"tcp", "tcp6", "unix"} {
		read := tcpRow
		if name == "unix" {
			read = unixRow
		}
		table, _ := os.ReadFile("/proc/net/" + name) // a family may be missing
		for row := range strings.Lines(string(table)) {
			if inode, a, listens := read(row); listens {
				found[inode] = a
			}
		}
	}
	return found
}

func tcpRow(row string) (inode uint64, a Address, listens bool) {
	const localAt, stateAt, inodeAt = 1, 3, 9
	fields := strings.Fields(row)
	if len(fields) <= inodeAt || fields[stateAt] != fmt.Sprintf("%02X", stateListen) {
		return 0, a, false
	}
	host, portText, _ := strings.Cut(fields[localAt], ":")
	raw, _ := hex.DecodeString(host)
	// Each word of the address is printed as a number.
	for word := range slices.Chunk(raw, 4) {
		binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
	}
	ip, _ := netip.AddrFromSlice(raw)
	port, _ := strconv.ParseUint(portText, 16, 16)
	inode, _ = strconv.ParseUint(fields[inodeAt], 10, 64)
	return inode, Address{Network: TCP, IP: ip, Port: int(port)}, true
}

func unixRow(row string) (inode uint64, a Address, listens bool) {
	const flagsAt, inodeAt, accepts = 3, 6, "00010000"
	fields := strings.Fields(row)
	if len(fields) <= inodeAt || fields[flagsAt] != accepts {
		return 0, a, false
	}
	inode, _ = strconv.ParseUint(fields[inodeAt], 10, 64)
	// The path may have spaces.
	_, path, _ := strings.Cut(strings.TrimSuffix(row, "\n"), " "+fields[inodeAt]+" ")
	return inode, Address{Network: Unix, Path: path}, true
}
