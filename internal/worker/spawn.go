package worker

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/agent"
	"github.com/pmgo/pmgo/internal/bind"
	"github.com/pmgo/pmgo/internal/descriptor"
	"github.com/pmgo/pmgo/internal/launch"
	"github.com/pmgo/pmgo/internal/ports"
	"github.com/pmgo/pmgo/internal/proc"
	"github.com/pmgo/pmgo/internal/wire"
)

// Start runs a job. If it fails, nothing is left and Ended is not called.
func (h *Host) Start(job Job) (*Worker, error) {
	spec, program := job.Spec, job.Program
	node := program.Kind == launch.Node
	w, options := h.newWorker(job, record{
		Credential:  program.Credential,
		LeaderOnly:  !spec.Treekill,
		Shares:      program.Cluster,
		NodeCluster: program.Cluster && node,
		Filtered:    program.Cluster && !node,
		Sticky:      spec.Balance == "source-ip",
		IPC:         node || filepath.Base(program.Path) == "bun" || spec.WaitReady || spec.ShutdownWithMessage,
		Memo:        job.Memo,
	})
	w.record.PidFile = w.job.Instance.PidFile
	w.register(h.reaper.NewTree(options))

	s := spawn{Worker: w, Command: w.command(program.Path, program.Args)}
	defer func() { descriptor.CloseAll(s.lent) }()
	for _, step := range []func() error{s.addStreams, s.addAgent, s.addSockets, s.addChannel, s.fork} {
		if err := step(); err != nil {
			descriptor.CloseAll(s.kept)
			w.attached.Done()
			w.release()
			w.tree.Forget()
			return nil, err
		}
	}
	w.mu.Lock()
	w.record.Pid = w.Pid()
	w.save(s.kept...)
	w.mu.Unlock()
	w.attach(s.kept)
	return w, nil
}

// command runs something as the app: its user, folder and environment.
func (w *Worker) command(path string, args []string) proc.Command {
	program := w.job.Program
	return proc.Command{
		Path: path, Args: args, Dir: program.Dir, Credential: program.Credential,
		Env: program.Env(w.job.Spec, w.job.Instance),
	}
}

// spawn builds a worker's command, step by step.
type spawn struct {
	*Worker
	proc.Command
	// The daemon closes the lent descriptors after the fork, and keeps the others.
	lent, kept []int
}

func (s *spawn) lend(fds ...int) {
	s.FDs, s.lent = append(s.FDs, fds...), append(s.lent, fds...)
}

func (s *spawn) setenv(name, value string) { s.Env = append(s.Env, name+"="+value) }

func (s *spawn) addStreams() error {
	var stdin [2]int
	if err := unix.Pipe2(stdin[:], unix.O_CLOEXEC); err != nil {
		return os.NewSyscallError("pipe", err)
	}
	_, _ = unix.FcntlInt(uintptr(stdin[1]), unix.F_SETFL, unix.O_NONBLOCK)
	s.lend(stdin[0])
	s.kept = append(s.kept, stdin[1])

	capture, stdout, stderr, err := s.host.logs.Capture(s.tree.Tag, s.logSource())
	if err == nil {
		s.capture = capture
		s.lend(stdout, stderr)
	}
	return err
}

// addAgent never fails: an app with no agent is better than none, as when a
// disk is full.
func (s *spawn) addAgent() error {
	spec, kind, door := s.job.Spec, s.job.Program.Kind, s.door()
	socket, err := door.open(s.host)
	if err == nil {
		s.setenv(wire.SocketVar, socket)
		if spec.TraceBlocked {
			s.setenv(wire.TraceVar, "1")
		}
		if len(s.job.Hold) > 0 {
			addresses, _ := json.Marshal(s.job.Hold) // plain data cannot fail
			s.setenv(wire.HoldVar, string(addresses))
		}
		if !spec.Agent || kind == launch.Other {
			return nil
		}
	}
	options := agent.Options{
		Wrapper: kind == launch.Wrapper, SourceMaps: spec.SourceMaps, WaitReady: spec.WaitReady,
		Job: !spec.Autorestart, StickyIP: s.record.Sticky,
	}
	if err == nil {
		options.Entry, err = door.agent()
	}
	if err != nil {
		s.job.Notice(fmt.Sprintf("runs with no drain and no loop delay: %v", err))
		return nil
	}
	s.Args, s.Env = agent.Inject(s.Args, s.Env, options)
	s.record.Agent = kind == launch.Node
	return nil
}

// addSockets passes those under listen:, as systemd would.
func (s *spawn) addSockets() error {
	listen := s.job.Spec.Listen
	if len(listen) == 0 {
		return nil
	}
	for _, entry := range listen {
		fd, err := s.declare(entry)
		if err != nil {
			return err
		}
		s.lend(fd)
	}
	s.setenv("LISTEN_FDS", strconv.Itoa(len(listen)))
	// The names are separated by colons, so they cannot be the addresses.
	name := strings.ReplaceAll(s.job.Spec.Name, ":", "-")
	s.setenv("LISTEN_FDNAMES", strings.Join(slices.Repeat([]string{name}, len(listen)), ":"))
	s.Path, s.Args = "/proc/self/exe", append([]string{trampoline, s.Path}, s.Args...)
	return nil
}

func (s *spawn) declare(entry string) (int, error) {
	address, err := ports.Parse(app.SplitListen(entry))
	if err != nil {
		return -1, err
	}
	socket, err := s.ports.Declare(address)
	if err != nil {
		return -1, err
	}
	return socket.Dup()
}

func (s *spawn) addChannel() error {
	if !s.record.IPC {
		return nil
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socketpair", err)
	}
	s.setenv("NODE_CHANNEL_FD", strconv.Itoa(len(s.FDs)))
	s.setenv("NODE_CHANNEL_SERIALIZATION_MODE", "json")
	if s.record.NodeCluster {
		s.setenv("NODE_UNIQUE_ID", strconv.Itoa(s.job.Instance.Index+1))
	}
	s.lend(pair[0])
	s.kept = append(s.kept, pair[1])
	return nil
}

func (s *spawn) fork() error {
	if s.record.Filtered {
		err := bind.Filtered(func(listener int) error {
			s.FromThisThread, s.kept = true, append(s.kept, listener)
			return s.tree.Spawn(s.Command)
		})
		if s.FromThisThread {
			return err
		}
		// The app may have no port, or get its sockets some other way.
		if s.record.Filtered = false; len(s.job.Spec.Listen) == 0 {
			s.job.Notice(err.Error())
		}
	}
	return s.tree.Spawn(s.Command)
}

// trampoline is the name under which pmgo's binary only sets LISTEN_PID, and
// becomes the app. Go runs no code of ours between fork and exec.
const trampoline = "pmgo-listen"

// Trampoline must be the first call in main. It returns unless the process was
// started to become an app.
func Trampoline() {
	if len(os.Args) < 3 || os.Args[0] != trampoline {
		return
	}
	err := syscall.Exec(os.Args[1], os.Args[2:], append(os.Environ(), "LISTEN_PID="+strconv.Itoa(os.Getpid())))
	fmt.Fprintf(os.Stderr, "cannot run %q: %v\n", os.Args[1], err)
	os.Exit(127)
}
