package eventloop_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/pmgo/pmgo/eventloop"
	"github.com/pmgo/pmgo/internal/testenv"
)

func TestMain(m *testing.M) {
	if os.Getenv(roleVar) != "" {
		playChild()
		return
	}
	goleak.VerifyTestMain(m)
}

// runErr runs a loop, and gives up on one that hangs.
func runErr(loop *eventloop.Loop) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return loop.Run(ctx)
}

func run(t testing.TB, loop *eventloop.Loop) {
	t.Helper()
	testenv.Check(t, runErr(loop))
}

// background runs a loop until the test ends.
func background(t testing.TB, loop *eventloop.Loop) {
	loop.Hold()
	done := make(chan error)
	go func() { done <- runErr(loop) }()
	t.Cleanup(func() {
		loop.Stop(nil)
		testenv.Check(t, <-done)
	})
}

func increment(n int) (int, error) { return n + 1, nil }

// trace records the order of events.
type trace []string

func (tr *trace) add(values ...any) { *tr = append(*tr, strings.TrimSpace(fmt.Sprintln(values...))) }

func (tr *trace) note(event string) func() { return func() { tr.add(event) } }

func (tr *trace) expect(t testing.TB, want string) {
	t.Helper()
	testenv.Equal(t, "events", strings.Join(*tr, ", "), want)
}
