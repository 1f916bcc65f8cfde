package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"google.golang.org/grpc/status"

	"github.com/pmgo/pmgo/client"
	"github.com/pmgo/pmgo/internal/ui"
)

// exitStatus ends pmgo with a status and no message.
type exitStatus int

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

// report prints a command's error, and returns the exit status for it.
func (c *cli) report(err error) int {
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitStatus](err); ok {
		return int(code)
	}
	fmt.Fprintln(c.stderr, c.terminal(c.stderr).Paint(ui.Alarm, "error:"), ui.CleanLines(explain(err)))
	return 1
}

type rpcError interface {
	error
	GRPCStatus() *status.Status
}

// explain words an error without gRPC's framing.
func explain(err error) string {
	if errors.Is(err, client.ErrNoDaemon) {
		return err.Error() + "; start an app with `pmgo start SCRIPT`, or the last ones with `pmgo resurrect`"
	}
	rpc, ok := errors.AsType[rpcError](err)
	if !ok {
		return err.Error()
	}
	return strings.Replace(err.Error(), rpc.Error(), rpc.GRPCStatus().Message(), 1)
}
