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
	check(t, runErr(loop))
}

// background runs a loop until the test ends.
func background(t testing.TB, loop *eventloop.Loop) {
	loop.Hold()
	done := make(chan error)
	go func() { done <- runErr(loop) }()
	t.Cleanup(func() {
		loop.Stop(nil)
		check(t, <-done)
	})
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func increment(n int) (int, error) { return n + 1, nil }

// trace records the order of events.
type trace []string

func (tr *trace) add(values ...any) { *tr = append(*tr, strings.TrimSpace(fmt.Sprintln(values...))) }

func (tr *trace) note(event string) func() { return func() { tr.add(event) } }

func (tr *trace) expect(t testing.TB, want string) {
	t.Helper()
	equal(t, "events", strings.Join(*tr, ", "), want)
}
