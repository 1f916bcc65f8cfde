package bind

import (
	"os"
	"os/exec"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/internal/proc"
)

// Docker's default profile forbids pidfd_getfd. A filter cannot be taken off
// again, so this test runs in a process of its own.
func TestWithoutPidfdGetfd(t *testing.T) {
	const marker = "PMGO_TEST_CONFINED"
	r := newRig(t)
	if os.Getenv(marker) == "" {
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), marker+"=1", "GORACE=atexit_sleep_ms=0")
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	forbid(t, unix.SYS_PIDFD_GETFD)
	a, b := r.start(1, nil), r.start(1, nil)
	const code = "server(('', A[1])).close(); s = socket(); s.setblocking(False); s.bind(A); s.listen(1); inode(s), os.get_blocking(s.fileno())"
	b.want("s = server(); inode(s), False", a.run(code))
	for range 20 {
		r.dial()
	}
	b.want("s._accept(); u = socket(AF_INET, SOCK_DGRAM); u.bind(A);", "ok")
	a.holds(1)
	b.holds(1)
	r.start(2, nil).want("server()", "EADDRINUSE")
}

func forbid(t *testing.T, call uint32) {
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jf: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	err := proc.OnSpareThread(func() error {
		_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program))); errno != 0 {
			return errno
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
