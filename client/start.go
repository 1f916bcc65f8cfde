package client

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/pmgo/pmgo/internal/home"
	"github.com/pmgo/pmgo/internal/keeper"
	"github.com/pmgo/pmgo/systemd"
)

// A daemon that was found running may turn out to be ending.
const startAttempts = 3

// Start connects to the home's daemon, and first starts one if there is none:
// through systemd if a unit is installed for the home, otherwise directly.
func Start(ctx context.Context, dir home.Dir) (*Client, error) {
	c, err := Dial(ctx, dir)
	if !errors.Is(err, ErrNoDaemon) {
		return c, err
	}
	if service, ok := systemd.Serving(dir); ok {
		// A daemon started beside the unit would only be displaced by it.
		return dialOr(ctx, dir, func() error { return service.Start(ctx) })
	}
	if err := dir.Create(); err != nil {
		return nil, err
	}
	turn, err := awaitTurn(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("cannot start the daemon: %w", err)
	}
	defer turn.Close()
	return dialOr(ctx, dir, func() error { return keeper.Detach(ctx, dir) })
}

func dialOr(ctx context.Context, dir home.Dir, launch func() error) (*Client, error) {
	for attempt := 0; ; attempt++ {
		if c, err := Dial(ctx, dir); !errors.Is(err, ErrNoDaemon) {
			return c, err
		}
		if attempt == startAttempts {
			return nil, fmt.Errorf("cannot start the daemon: it ends at once; see %s", dir.Log())
		}
		if err := launch(); err != nil {
			return nil, err
		}
	}
}

// awaitTurn queues racing callers, so that one starts a daemon and the others
// find it. That only saves work: the keeper's lock is what rules out a second.
func awaitTurn(ctx context.Context, dir home.Dir) (*os.File, error) {
	folder, err := os.Open(string(dir))
	if err != nil {
		return nil, err
	}
	locked := make(chan struct{})
	go func() {
		_ = syscall.Flock(int(folder.Fd()), syscall.LOCK_EX)
		select {
		case locked <- struct{}{}:
		case <-ctx.Done():
			folder.Close()
		}
	}()
	select {
	case <-locked:
		return folder, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
