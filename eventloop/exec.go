package eventloop

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
)

// ExecLimit is the most that [Loop.Exec] gathers from each of a program's streams.
const ExecLimit = 64 << 20

// Output is what a program wrote.
type Output struct{ Stdout, Stderr []byte }

// Exec runs a program, without a shell, and returns a promise of its output.
// A failure rejects it with an [*exec.ExitError] that holds Stderr. A program
// that writes more than [ExecLimit] is killed, with [ErrTooLarge].
func (l *Loop) Exec(cmd *exec.Cmd) Promise[Output] {
	p, err := l.Spawn(cmd)
	if err != nil {
		return Rejected[Output](l, err)
	}
	if p.Stdin != nil {
		p.Stdin.End()
	}
	result := pending[Output](l)
	var output Output
	var readErr error
	gather := func(r *Reader, into *[]byte) {
		if r == nil {
			return
		}
		r.ReadAll(ExecLimit).Done(func(data []byte, err error) {
			if *into = data; err != nil {
				readErr = fmt.Errorf("cannot read the output of %q: %w", cmd.Path, err)
				_ = p.Signal(os.Kill) // it may have exited
			}
		})
	}
	gather(p.Stdout, &output.Stdout)
	gather(p.Stderr, &output.Stderr)
	p.OnClose(func(err error) {
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			exit.Stderr = output.Stderr
		}
		if readErr != nil {
			err = readErr
		}
		result.settle(output, err)
	})
	return result
}
