// Package bind lets any program share a port, unmodified. A seccomp filter
// sends its bind(2) and listen(2) calls to the daemon, which puts the app's
// shared socket in the place of the program's own. No other call is slowed.
package bind

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/internal/proc"
)

// ErrUnsupported means that this kernel or container refuses the filter.
var ErrUnsupported = errors.New("seccomp user notification is not available")

// Filtered calls fork on a thread whose children inherit the filter. fork owns
// the listener, on which their calls arrive, and must not bind or listen itself.
func Filtered(fork func(listener int) error) error {
	return proc.OnSpareThread(func() error {
		listener, err := install()
		if err != nil {
			return fmt.Errorf("cannot share ports that the app binds by itself: %w (%s); declare them under listen:, or run one instance", ErrUnsupported, explain(err))
		}
		return fork(listener)
	})
}

// Check reports whether Filtered works here.
func Check() error { return Filtered(unix.Close) }

func explain(err error) string {
	if errors.Is(err, unix.EBUSY) {
		return "a supervisor or container above pmgo already uses it"
	}
	return err.Error()
}

func install() (listener int, err error) {
	const (
		load   = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		equals = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		result = unix.BPF_RET | unix.BPF_K
		// Offsets in struct seccomp_data.
		numberAt, archAt = 0, 4
	)
	filter := []unix.SockFilter{
		{Code: load, K: archAt},
		{Code: equals, K: arch, Jf: 3}, // other architectures number their calls differently
		{Code: load, K: numberAt},
		{Code: equals, K: unix.SYS_BIND, Jt: 2},
		{Code: equals, K: unix.SYS_LISTEN, Jt: 1},
		{Code: result, K: unix.SECCOMP_RET_ALLOW},
		{Code: result, K: unix.SECCOMP_RET_USER_NOTIF},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	attach := func() (int, error) {
		// Without SPEC_ALLOW, kernels before 5.16 turn on costly CPU mitigations.
		const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
		fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
		if errno != 0 {
			return -1, errno
		}
		return int(fd), nil
	}
	if listener, err = attach(); !errors.Is(err, unix.EACCES) {
		return listener, err
	}
	// This is the price without CAP_SYS_ADMIN. It stops sudo, so it comes second.
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return -1, err
	}
	return attach()
}
