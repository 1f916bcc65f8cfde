package child

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/pmgo/pmgo/eventloop"
	"github.com/pmgo/pmgo/internal/wire"
)

// An App is a program's tie to pmgo. Make one with [New], give it listeners and
// servers, and call [App.Run]. Any goroutine may call its methods.
type App struct {
	loop         *eventloop.Loop
	drainTimeout time.Duration
	trace        bool
	link         *link // nil outside pmgo
	hold         hold
	connections  connections

	// ctx ends when the app should stop, or has.
	ctx  context.Context
	stop context.CancelCauseFunc

	mu        sync.Mutex
	declared  []int // descriptors that Listen has not handed out
	listeners []net.Listener
	servers   []server
	onDrain   []func(context.Context)
	metrics   map[string]metric
	actions   map[string]Action
	unready   int // Run, and each DelayReady
	running   bool
	drain     *drain
}

// An Option changes a setting of [New].
type Option func(*App)

// WithLoop has [App.Run] run the loop, and report its delay.
func WithLoop(loop *eventloop.Loop) Option { return func(a *App) { a.loop = loop } }

// WithDrainTimeout sets how long requests may take to finish after a signal:
// 5 s by default. Under pmgo the app's kill_timeout decides instead.
func WithDrainTimeout(timeout time.Duration) Option {
	return func(a *App) { a.drainTimeout = timeout }
}

// New returns the program's App; a program needs only one. Under pmgo it
// connects to the daemon, and does so again whenever the daemon restarts.
func New(options ...Option) *App {
	a := &App{
		drainTimeout: defaultDrainTimeout,
		trace:        os.Getenv(wire.TraceVar) == "1",
		hold:         newHold(),
		declared:     declaredSockets(),
		metrics:      map[string]metric{},
		actions:      map[string]Action{},
		unready:      1,
	}
	a.ctx, a.stop = context.WithCancelCause(context.Background())
	for _, option := range options {
		option(a)
	}
	if path := os.Getenv(wire.SocketVar); path != "" {
		a.link = newLink(path)
		go a.link.keepConnected(a.obey, a.hold.end)
	} else {
		a.hold.end()
	}
	return a
}

// Supervised reports whether the program was started by pmgo.
func (a *App) Supervised() bool { return a.link != nil }

// Context is cancelled when the app has been told to stop, and its requests
// have been drained. Background work can run until then.
func (a *App) Context() context.Context { return a.ctx }

// Run starts the servers, tells pmgo that the app is ready, and reports to it
// until SIGTERM, SIGINT or the end of ctx. It then drains (see [App.OnDrain])
// and returns nil; a second SIGINT cuts that short. If a server or the loop
// fails, it drains and returns the error. An app with a loop and no server
// also ends when its loop has nothing left to do. A loop that stays blocked
// beyond the drain's time is left behind, with an error.
func (a *App) Run(ctx context.Context) error {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGTERM, os.Interrupt)
	defer signal.Stop(signals)

	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	if err := a.begin(end); err != nil {
		return err
	}
	var background sync.WaitGroup
	if a.loop != nil {
		a.reportLoop(&background)
		background.Go(func() {
			// The loop outlasts ctx: the drain needs it.
			end(failure(a.loop.Run(context.WithoutCancel(ctx))))
		})
	} else {
		a.reportScheduler(&background)
	}
	a.becomeReady()

	select {
	case <-signals:
	case <-ctx.Done():
	}
	left := a.drainForExit(signals)
	a.close()
	if !endsWithin(&background, max(left, blockedAfter)) && a.loop != nil {
		return fmt.Errorf("cannot stop the event loop: it has been blocked for %v; trace_blocked shows where", a.loop.Stalled().Round(time.Second))
	}
	if failed, ok := errors.AsType[runFailure](context.Cause(ctx)); ok {
		return failed.error
	}
	return nil
}

func endsWithin(work *sync.WaitGroup, limit time.Duration) bool {
	done := make(chan struct{})
	go func() {
		work.Wait()
		close(done)
	}()
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}

// runFailure tells an error that ends Run from the end of the caller's context.
type runFailure struct{ error }

func failure(err error) error {
	if err == nil {
		return nil
	}
	return runFailure{err}
}

func (a *App) begin(end context.CancelCauseFunc) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.running {
		return errors.New("cannot run the app twice")
	}
	a.running = true
	for _, s := range a.servers {
		a.serve(s, end)
	}
	return nil
}

func (a *App) close() {
	a.stop(nil)
	a.mu.Lock()
	servers := a.servers
	a.mu.Unlock()
	for _, s := range servers {
		s.http.Close()
	}
	if a.loop != nil {
		a.loop.Stop(nil)
	}
	a.link.close()
}

// DelayReady, called before Run, keeps pmgo waiting until ready is called as
// well. It is for an app that warms up while it runs; any other just does its
// setting up before Run.
func (a *App) DelayReady() (ready func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.unready++
	return sync.OnceFunc(a.becomeReady)
}

// becomeReady holds Listening back too, since pmgo takes that for ready
// unless wait_ready is set.
func (a *App) becomeReady() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.unready--; a.unready > 0 {
		return
	}
	for _, listener := range a.listeners {
		a.announce(listener)
	}
	a.link.declare("", wire.Message{Type: wire.Ready})
}

func (a *App) announce(listener net.Listener) {
	at := listener.Addr()
	a.link.declare(at.String(), wire.Message{Type: wire.Listening, Network: at.Network(), Address: at.String(), Drains: true})
}

// obey must not block: the link reads nothing else meanwhile.
func (a *App) obey(m wire.Message) {
	switch m.Type {
	case wire.Drain:
		timeout := time.Duration(m.TimeoutMS) * time.Millisecond
		d := a.beginDrain(timeout, time.Duration(m.IdleMS)*time.Millisecond, true)
		go func() {
			select {
			case <-d.done:
			case <-time.After(timeout):
			case <-a.ctx.Done():
			}
			a.link.send(wire.Message{Type: wire.Drained})
		}()
	case wire.Trigger:
		go a.trigger(m)
	case wire.Admit:
		a.hold.end()
	}
}
