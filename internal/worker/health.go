package worker

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/internal/proc"
	"github.com/pmgo/pmgo/monitor"
)

func (w *Worker) probe() *monitor.Probe {
	var idle idleness
	target := monitor.Target{
		Addresses: func() []string {
			if len(w.Addresses()) == 0 {
				w.Observe(w.tree.Members())
			}
			return w.Addresses()
		},
		Run:    func(ctx context.Context, command string) error { return w.Run(ctx, command) },
		Shared: w.ports.Shared,
		Admit:  w.awaitAdmission,
		Starved: func() bool {
			before := idle.cpu
			idle.look(w.tree.Members(), time.Now())
			return idle.since.IsZero() && idle.cpu == before
		},
	}
	if w.record.NodeCluster {
		target.Dial = w.channel.Dial
	}
	return monitor.NewProbe(w.job.Spec.HealthCheck, target, w.job.Instance.StartedAt)
}

// WatchHealth reports each outcome of the health check, until ctx ends.
func (w *Worker) WatchHealth(ctx context.Context, report func(monitor.Health)) {
	w.probe().Watch(ctx, report)
}

// Run runs a shell command as the app, with more KEY=value in its environment,
// and fails unless it exits 0. When ctx ends, so does the command's whole tree.
func (w *Worker) Run(ctx context.Context, line string, env ...string) error {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer null.Close()
	output, err := boundedFile()
	if err != nil {
		return err
	}
	defer output.Close()

	command := w.command("/bin/sh", []string{"sh", "-c", line})
	command.Env = append(command.Env, env...)
	command.FDs = []int{int(null.Fd()), int(output.Fd()), int(output.Fd())}
	ended := make(chan proc.Status, 1)
	tree := w.host.reaper.NewTree(proc.Options{UID: uidOf(command.Credential), Gone: func(s proc.Status) { ended <- s }})
	defer tree.Forget()
	if err := tree.Spawn(command); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, tree.Kill)()
	status := <-ended
	if status == 0 {
		return nil
	}
	if said := lastLine(output); said != "" {
		return fmt.Errorf("%s: %s", status, said)
	}
	return fmt.Errorf("%s", status)
}

// boundedFile takes a command's output in memory. It is sparse and cannot
// grow, so it needs no reader and a flood does no harm.
func boundedFile() (*os.File, error) {
	const size = 16 << 20
	fd, err := unix.MemfdCreate("output", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	_ = unix.Ftruncate(fd, size)
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_GROW)
	return os.NewFile(uintptr(fd), "output"), nil
}

func lastLine(output *os.File) string {
	end, _ := output.Seek(0, unix.SEEK_CUR)
	text := make([]byte, min(end, 200))
	n, _ := output.ReadAt(text, end-int64(len(text)))
	text = bytes.TrimSpace(text[:n])
	return string(bytes.ToValidUTF8(text[bytes.LastIndexByte(text, '\n')+1:], nil))
}
