package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/pmgo/pmgo/internal/testenv"
)

const commandTimeout = 90 * time.Second

// Result is how a command ended. Code is -1 after a signal.
type Result struct {
	Command, Stdout, Stderr string
	Code                    int
}

// Output is stdout and then stderr.
func (r Result) Output() string { return r.Stdout + r.Stderr }

func (r Result) String() string {
	return fmt.Sprintf("%s: exit %d\n--- stdout\n%s--- stderr\n%s", r.Command, r.Code, r.Stdout, r.Stderr)
}

// Run runs pmgo to its end.
func (h *Host) Run(args ...string) Result {
	h.T.Helper()
	return h.Start(args...).Wait()
}

// MustRun runs pmgo, and ends the test unless it exits 0.
func (h *Host) MustRun(args ...string) Result {
	h.T.Helper()
	return h.Start(args...).MustExit(0)
}

// MustFail runs pmgo, and ends the test unless it exits 1 with cause on stderr.
func (h *Host) MustFail(cause string, args ...string) Result {
	h.T.Helper()
	result := h.Start(args...).MustExit(1)
	if !strings.Contains(result.Stderr, cause) {
		h.T.Fatalf("want %q on the stderr of %s", cause, result)
	}
	return result
}

// Start runs pmgo in the background.
func (h *Host) Start(args ...string) *Process {
	h.T.Helper()
	return h.Spawn(h.Command(h.Binary, args...))
}

// Command prepares any program to run on the host, for [Host.Spawn].
func (h *Host) Command(program string, args ...string) *exec.Cmd {
	for dir := range strings.SplitSeq(h.Getenv("PATH"), ":") {
		if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil && !strings.Contains(program, "/") {
			program = path
		}
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = h.Dir, append([]string{"PWD=" + h.Dir}, h.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: h.User, Setpgid: true}
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// Process is a command that may still be running. The test's end ends it.
type Process struct {
	host           *Host
	cmd            *exec.Cmd
	stdout, stderr lockedBuffer
	done           chan struct{}
	err            error
}

// Spawn starts a command, and collects whichever output it does not redirect.
func (h *Host) Spawn(cmd *exec.Cmd) *Process {
	h.T.Helper()
	p := &Process{host: h, cmd: cmd, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.stderr
	}
	h.Check(cmd.Start())
	go func() {
		p.err = cmd.Wait()
		close(p.done)
	}()
	h.T.Cleanup(p.end)
	return p
}

func (p *Process) end() {
	p.Signal(syscall.SIGTERM)
	if !p.endsWithin(15 * time.Second) {
		p.Signal(syscall.SIGKILL)
		<-p.done
	}
	if panicked(p.Stderr()) {
		p.host.T.Errorf("%s panicked:\n%s", p.cmd, p.Stderr())
	}
}

func (p *Process) endsWithin(limit time.Duration) bool {
	select {
	case <-p.done:
		return true
	case <-time.After(limit):
		return false
	}
}

// Pid is the command's process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Signal does nothing once the command has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Done is closed when the command has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Stdout is what the command has printed there so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr is what the command has printed there so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Await waits until the command has printed text on either stream.
func (p *Process) Await(text string) {
	p.host.T.Helper()
	printed := func() bool { return strings.Contains(p.Stdout()+p.Stderr(), text) }
	defer func() {
		if !printed() {
			p.host.T.Logf("%s printed:\n%s%s", p.cmd, p.Stdout(), p.Stderr())
		}
	}()
	testenv.Eventually(p.host.T, "the command prints "+strconv.Quote(text), printed)
}

// Wait waits for the command's end. It may be called from any goroutine.
func (p *Process) Wait() Result {
	p.host.T.Helper()
	if !p.endsWithin(commandTimeout) {
		p.host.T.Errorf("%s still runs after %s", p.cmd, commandTimeout)
		p.Signal(syscall.SIGQUIT) // a Go program then says where it is stuck
		p.end()
	}
	if p.err != nil && p.cmd.ProcessState.Success() {
		p.host.T.Errorf("%s left its output open in another process: %v", p.cmd, p.err)
	}
	name := filepath.Base(p.cmd.Path) + " " + strings.Join(p.cmd.Args[1:], " ")
	return Result{Command: name, Stdout: p.Stdout(), Stderr: p.Stderr(), Code: p.cmd.ProcessState.ExitCode()}
}

// MustExit waits, and ends the test unless the command exits with code.
func (p *Process) MustExit(code int) Result {
	p.host.T.Helper()
	result := p.Wait()
	if result.Code != code {
		p.host.T.Fatalf("want exit %d from %s", code, result)
	}
	return result
}

type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
