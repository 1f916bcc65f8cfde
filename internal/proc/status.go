package proc

import (
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Status is how a process ended, in the encoding of wait(2).
type Status int

// Unknown is the status of a process that nobody of ours could wait for.
const Unknown Status = -1

// Code is the exit code, or -1 if there is none.
func (s Status) Code() int {
	if s == Unknown {
		return -1
	}
	return syscall.WaitStatus(s).ExitStatus()
}

// Signal names the signal that ended the process, if one did.
func (s Status) Signal() string {
	status := syscall.WaitStatus(s)
	if s == Unknown || !status.Signaled() {
		return ""
	}
	if name := unix.SignalName(status.Signal()); name != "" {
		return name
	}
	return "signal " + strconv.Itoa(int(status.Signal()))
}

// String reads "code 1" or "SIGKILL".
func (s Status) String() string {
	switch {
	case s == Unknown:
		return "an unknown status"
	case s.Signal() != "":
		return s.Signal()
	}
	return "code " + strconv.Itoa(s.Code())
}
