package ports

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// Listening returns the TCP and Unix addresses that the processes listen on,
// sorted, and spelt as by Socket.String.
func Listening(pids []int) []string {
	open, _ := openSockets(pids)
	if len(open) == 0 {
		return nil
	}
	listeners, err := diagListeners()
	if err != nil {
		listeners = procListeners()
	}
	var found []string
	for inode, a := range listeners {
		if open[inode] {
			found = append(found, a.normal().String())
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// openSockets returns the inodes of the processes' sockets, and whether every
// process that still exists let itself be seen.
func openSockets(pids []int) (open map[uint64]bool, sure bool) {
	open, sure = map[uint64]bool{}, true
	var link [32]byte
	for _, pid := range pids {
		dir, err := os.Open("/proc/" + strconv.Itoa(pid) + "/fd")
		if err != nil {
			sure = sure && errors.Is(err, fs.ErrNotExist)
			continue
		}
		names, _ := dir.Readdirnames(-1) // fails only when the process has ended
		for _, name := range names {
			n, err := unix.Readlinkat(int(dir.Fd()), name, link[:])
			if err != nil {
				sure = sure && err == unix.ENOENT
			} else if number, ok := bytes.CutPrefix(link[:n-1], []byte("socket:[")); ok {
				inode, _ := strconv.ParseUint(string(number), 10, 64)
				open[inode] = true
			}
		}
		dir.Close()
	}
	return open, sure
}
