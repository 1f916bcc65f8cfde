package proc

import (
	"bytes"
	"fmt"
	"strconv"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// tick is the unit of times in /proc, the same on every Linux that Go runs on.
const tick = 10 * time.Millisecond

// Stat is the part of /proc/PID/stat that pmgo uses.
type Stat struct {
	// Exiting is set from the moment a thread begins to end, and in a zombie.
	Exiting bool
	State   byte
	Parent  int
	Threads int
	// ChildrenCPU is what the children that it has waited for used.
	ChildrenCPU time.Duration
}

func procPath(pid int, rest string) string { return "/proc/" + strconv.Itoa(pid) + rest }

// ReadStat reads the state of a process.
func ReadStat(pid int) (Stat, error) { return readStat(procPath(pid, "/stat")) }

func readStat(path string) (Stat, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return Stat{}, err
	}
	defer unix.Close(fd)
	var buf [512]byte
	n, err := unix.Read(fd, buf[:])
	if err != nil {
		return Stat{}, err
	}
	// The name before the fields may hold spaces and brackets.
	fields := bytes.Fields(buf[bytes.LastIndexByte(buf[:n], ')')+1 : n])
	const state, parent, flags, childrenUser, childrenSystem, threads = 0, 1, 6, 13, 14, 17
	if len(fields) <= threads {
		return Stat{}, fmt.Errorf("cannot read %q: too few fields", path)
	}
	number := func(i int) int {
		n, _ := strconv.Atoi(string(fields[i]))
		return n
	}
	const exiting = 0x4 // PF_EXITING
	return Stat{
		Exiting:     number(flags)&exiting != 0,
		State:       fields[state][0],
		Parent:      number(parent),
		Threads:     number(threads),
		ChildrenCPU: time.Duration(number(childrenUser)+number(childrenSystem)) * tick,
	}, nil
}

// CPUTime is what all threads of a process have used, to the nanosecond. It
// takes one system call and no file.
func CPUTime(pid int) time.Duration {
	const schedulerClock = 2 // as clock_getcpuclockid(3) encodes it
	var used unix.Timespec
	// Raw, since it never blocks: any other call sets an idle runtime's monitor polling.
	_, _, _ = unix.RawSyscall(unix.SYS_CLOCK_GETTIME, uintptr(^pid<<3|schedulerClock), uintptr(unsafe.Pointer(&used)), 0)
	return time.Duration(used.Nano())
}

// Asleep reports whether no thread of a process wants a core or waits for a
// disk. A dead process is not asleep.
func Asleep(pid int) bool {
	threads := numbersIn(procPath(pid, "/task"))
	for _, thread := range threads {
		stat, err := readThreadStat(pid, thread)
		if err != nil || stat.State == 'R' || stat.State == 'D' {
			return false
		}
	}
	return len(threads) > 0
}

func readThreadStat(pid, thread int) (Stat, error) {
	return readStat(procPath(pid, "/task/"+strconv.Itoa(thread)+"/stat"))
}
