package keeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"syscall"

	"github.com/pmgo/pmgo/internal/home"
)

// A detached keeper tells whoever started it how that went, on a pipe.
const (
	reportFD      = 3
	reportServing = "serving"
)

// Detach starts this binary as `pmgo daemon --detached`, with nothing of the
// caller's terminal, descriptors or service manager. It returns once some
// daemon serves the home, or with the reason why none could start.
func Detach(ctx context.Context, dir home.Dir) error {
	report, reporter, err := os.Pipe()
	if err != nil {
		return fmt.Errorf("cannot start the daemon: %w", err)
	}
	defer report.Close()
	pid, err := startDetached(dir, reporter)
	reporter.Close()
	if err != nil {
		return fmt.Errorf("cannot start the daemon: %w", err)
	}
	// A long-lived caller must not be left with a zombie.
	go func() { _, _ = syscall.Wait4(pid, nil, 0, nil) }()

	defer context.AfterFunc(ctx, func() { report.Close() })()
	outcome, err := io.ReadAll(report)
	switch {
	case err != nil:
		return fmt.Errorf("cannot start the daemon: %w; see %s", cmp.Or(ctx.Err(), err), dir.Log())
	case len(outcome) == 0:
		return fmt.Errorf("cannot start the daemon: it ended without a word; see %s", dir.Log())
	case string(outcome) != reportServing:
		return errors.New(string(outcome))
	}
	return nil
}

func startDetached(dir home.Dir, reporter *os.File) (pid int, err error) {
	executable, err := os.Executable()
	if err != nil {
		return 0, err
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return 0, err
	}
	defer null.Close()
	files := []uintptr{null.Fd(), null.Fd(), null.Fd(), reportFD: reporter.Fd()}
	if log, err := openLog(dir); err == nil {
		defer log.Close()
		files[2] = log.Fd()
	}
	sealInherited()
	env := environWithout(home.Var, linkVar, "NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID", "INVOCATION_ID", "JOURNAL_STREAM")
	return forkExec(executable, []string{"pmgo", "daemon", "--detached"}, append(env, home.Var+"="+string(dir)), files)
}

// sealInherited keeps the descriptors this process was born with from its
// children. A script's lock or pipe would otherwise stay open for good.
func sealInherited() {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
}

// report answers Detach, once.
func (k *keeper) report(err error) {
	if !k.Detached || k.reported {
		return
	}
	k.reported = true
	outcome := reportServing
	if err != nil && !errors.Is(err, ErrRunning) {
		outcome = err.Error()
	}
	_, _ = syscall.Write(reportFD, []byte(outcome))
	_ = syscall.Close(reportFD)
}
