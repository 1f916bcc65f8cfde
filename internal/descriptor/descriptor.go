// Package descriptor handles the bare descriptors that travel over Unix sockets.
package descriptor

import "syscall"

// MaxPassed is how many one message can carry (SCM_MAX_FD).
const MaxPassed = 253

// Room returns a buffer for the control data of a message with up to n.
func Room(n int) []byte { return make([]byte, syscall.CmsgSpace(4*n)) }

// In returns those in a message's control data.
func In(control []byte) (fds []int) {
	messages, _ := syscall.ParseSocketControlMessage(control)
	for _, message := range messages {
		rights, _ := syscall.ParseUnixRights(&message)
		fds = append(fds, rights...)
	}
	return fds
}

// CloseAll closes each.
func CloseAll(fds []int) {
	for _, fd := range fds {
		_ = syscall.Close(fd)
	}
}
