// Pmgo is a process supervisor that takes PM2's commands and files. This one
// binary is the command line, the keeper and the daemon.
package main

import (
	"context"
	"os"

	"github.com/pmgo/pmgo/internal/worker"
)

func main() {
	worker.Trampoline()
	c := &cli{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	os.Exit(c.run(context.Background(), os.Args[1:]))
}
