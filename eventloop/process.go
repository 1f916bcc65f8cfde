package eventloop

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
)

// A Process is a running program. It is killed if its loop ends first.
type Process struct {
	handle
	// Each stream is nil if the command had its own. A program stalls when it
	// fills a stream that nobody reads; Reader.Resume discards one.
	Stdin          *Writer
	Stdout, Stderr *Reader

	cmd     *exec.Cmd
	pipes   []*os.File // this side's ends
	readers []*Reader
	waiting int // for the exit, and for each reader's end
	err     error
	onExit  func(error)
	onClose func(error)
}

// Spawn starts a program, without a shell, and connects to the loop those of
// its standard streams that cmd leaves nil.
func (l *Loop) Spawn(cmd *exec.Cmd) (*Process, error) {
	p := &Process{loop: l, cmd: cmd, waiting: 1}
	var theirs []*os.File
	defer func() { closeFiles(theirs) }()
	var err error
	pipe := func(input bool) (our, their *os.File) {
		our, their, pipeErr := os.Pipe()
		if input {
			our, their = their, our
		}
		err = errors.Join(err, pipeErr)
		p.pipes, theirs = append(p.pipes, our), append(theirs, their)
		return our, their
	}
	var stdin, stdout, stderr *os.File
	if cmd.Stdin == nil {
		stdin, cmd.Stdin = pipe(true)
	}
	if cmd.Stdout == nil {
		stdout, cmd.Stdout = pipe(false)
	}
	if cmd.Stderr == nil {
		stderr, cmd.Stderr = pipe(false)
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		closeFiles(p.pipes)
		return nil, fmt.Errorf("cannot start %q: %w", cmd.Path, err)
	}

	p.Stdin, p.Stdout, p.Stderr = p.writerTo(stdin), p.readerOf(stdout), p.readerOf(stderr)
	p.open(p)
	go func() {
		err := cmd.Wait()
		l.Post(func() { p.exited(err) })
	}()
	return p, nil
}

func (p *Process) writerTo(pipe *os.File) *Writer {
	if pipe == nil {
		return nil
	}
	w := newWriter(p.loop, func(error) { pipe.Close() })
	go w.pump(nil, func(b batch) error {
		_, err := pipe.Write(b.data)
		return err
	})
	return w
}

func (p *Process) readerOf(pipe *os.File) *Reader {
	if pipe == nil {
		return nil
	}
	r := &Reader{loop: p.loop, source: pipe, onEnded: func(error) {
		pipe.Close()
		p.partEnded()
	}}
	p.readers = append(p.readers, r)
	p.waiting++
	return r
}

func (p *Process) exited(err error) {
	p.err = err
	if p.Stdin != nil {
		p.Stdin.finish(io.ErrClosedPipe)
	}
	p.loop.call(func() { emit(p.onExit, err) })
	for _, r := range p.readers {
		if !r.wanted {
			r.Resume()
		}
	}
	p.partEnded()
}

func (p *Process) partEnded() {
	if p.waiting--; p.waiting == 0 {
		p.shut(p)
		p.loop.QueueClose(func() { emit(p.onClose, p.err) })
	}
}

// Pid returns the process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Signal sends a signal, such as [os.Kill], to the process.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// OnExit sets the callback for the end of the process, which gets what
// [exec.Cmd.Wait] returned. Output may still follow.
func (p *Process) OnExit(fn func(error)) { p.onExit = fn }

// OnClose is like OnExit, but comes after the last output, in the close phase.
func (p *Process) OnClose(fn func(error)) { p.onClose = fn }

func (p *Process) abort() {
	_ = p.Signal(os.Kill) // it may have exited
	closeFiles(p.pipes)
}

func closeFiles(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}
