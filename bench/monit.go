package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// openDashboard counts the supervisor's processes too, as they feed the dashboard.
func openDashboard(s *site) {
	s.launch(s.probes(s.apps)...)
	screen, terminal := s.openTerminal()
	argv := s.verb("monit")
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	monit := s.begin(cmd)

	var drawn atomic.Bool
	go func() {
		var shown []byte
		for chunk := make([]byte, 1<<16); !bytes.Contains(shown, []byte("app1")); {
			n, err := screen.Read(chunk)
			if err != nil {
				return
			}
			shown = append(shown, chunk[:n]...)
		}
		drawn.Store(true)
		_, _ = io.Copy(io.Discard, screen)
	}()
	s.await("the dashboard shows the apps", drawn.Load)
	time.Sleep(s.settle / 5)

	share := cpuMeter(s.supervisorPids()...)
	select {
	case <-monit.done:
		s.Fatal("the dashboard ended by itself: ", cmd.ProcessState)
	case <-time.After(s.window / 3):
	}
	title := fmt.Sprintf("An open `monit` and its daemon, %d apps", s.apps)
	s.record(row{table: further, title: title, unit: ofACore, target: atMost(3)}, 100*share())
}

// openTerminal returns both ends of a large pseudo-terminal.
func (s *site) openTerminal() (screen, terminal *os.File) {
	open := func(path string) *os.File {
		file, err := os.OpenFile(path, os.O_RDWR|unix.O_NOCTTY, 0)
		s.check(err)
		s.Cleanup(func() { file.Close() })
		return file
	}
	screen = open("/dev/ptmx")
	fd := int(screen.Fd())
	s.check(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	s.check(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Col: 160, Row: 48}))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	s.check(err)
	return screen, open(fmt.Sprint("/dev/pts/", number))
}
