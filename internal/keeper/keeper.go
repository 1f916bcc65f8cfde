// Package keeper lets the daemon die, or be upgraded, without harm to its apps.
//
// The keeper is the daemon's parent. It holds the home's lock, the control
// socket and a copy of whatever the daemon puts in its Vault, and it inherits
// the daemon's children. When the daemon ends, it starts another and hands all
// of that back. It knows nothing about apps. Link is the daemon's side.
package keeper

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/internal/descriptor"
	"github.com/pmgo/pmgo/internal/footprint"
	"github.com/pmgo/pmgo/internal/home"
)

// Options says how to run daemons.
type Options struct {
	Home home.Dir
	// Args is the daemon's whole argv. That process must call Attach.
	Args []string
	// Detached is set in a keeper that Detach started.
	Detached bool
	// Watchdog, if set, is how long the service manager waits for a sign of
	// life. The keeper replaces a silent daemon well before that, since the
	// manager would end the apps too.
	Watchdog time.Duration
	// Notify, if set, is given each change of state in sd_notify's words.
	Notify func(state string)
	// Ready, if set, is called when the first daemon is, and Stopping when the
	// keeper is asked to stop. They must not block.
	Ready, Stopping func()
	// Relay, if set, gets SIGHUP, SIGUSR1 and SIGUSR2 while it has room.
	// Otherwise they make the daemon reopen its logs.
	Relay chan<- os.Signal
}

type keeper struct {
	Options
	claim   *claim
	items   map[string]Item
	exits   []Exit // not yet acknowledged
	offered int    // how many of them the present daemon has been sent

	children, signals chan os.Signal
	cancelled         <-chan struct{}
	// alarm is the present daemon's deadline, or the end of the pause before the next.
	alarm *time.Timer

	daemon   *daemon // nil during a pause
	binary   int
	fallback int // the binary before an upgrade that has yet to prove itself, or zero
	deaths   int // in a row, each soon after the start
	served   bool
	stopping bool
	reported bool
}

// Run keeps a daemon running until one quits, and returns the exit code it
// gave. SIGTERM, SIGINT and the end of ctx ask it to. Run takes over the
// process's signals and reaps all of its children.
func Run(ctx context.Context, o Options) (code int, err error) {
	// The keeper does little and lives long: trade speed for memory.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(25)
	defer time.AfterFunc(3*time.Second, footprint.Shed).Stop()
	sealInherited()

	k := &keeper{Options: o, items: map[string]Item{}, cancelled: ctx.Done(), alarm: time.NewTimer(time.Hour)}
	defer func() { k.report(err) }()
	if k.binary, err = openBinary("/proc/self/exe"); err != nil {
		return 1, fmt.Errorf("cannot open pmgo's own binary: %w; is /proc mounted?", err)
	}
	defer func() { _ = syscall.Close(k.binary) }()
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return 1, fmt.Errorf("cannot become a subreaper: %w", err)
	}
	if k.claim, err = claimHome(ctx, o.Home); err != nil {
		return 1, err
	}
	defer k.release()
	k.catchSignals()
	if err := k.start(); err != nil {
		return 1, fmt.Errorf("cannot start the daemon: %w", err)
	}
	go growDescriptorTable()
	for {
		k.step()
		if k.daemon != nil && k.daemon.over() {
			if done, code, err := k.succeed(); done {
				return code, err
			}
		}
	}
}

func (k *keeper) catchSignals() {
	k.children, k.signals = make(chan os.Signal, 1), make(chan os.Signal, 8)
	signal.Notify(k.children, syscall.SIGCHLD)
	signal.Notify(k.signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGPIPE)
	if k.Detached {
		// A signal that the shell ignores stays ignored in every descendant,
		// unless one of them catches it.
		signal.Notify(k.signals, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU, syscall.SIGCONT)
	}
}

// step waits for one event and handles it.
func (k *keeper) step() {
	var inbox <-chan message
	var offers chan<- Exit
	var offer Exit
	if d := k.daemon; d != nil {
		inbox = d.inbox
		if k.offered < len(k.exits) {
			offers, offer = d.offers, k.exits[k.offered]
		}
	}
	select {
	case m, open := <-inbox:
		if open {
			k.hear(m)
		} else {
			k.daemon.inbox = nil
		}
	case offers <- offer:
		k.offered++
	case <-k.children:
		k.reap()
	case sig := <-k.signals:
		k.forward(sig)
	case <-k.cancelled:
		k.cancelled = nil
		k.stop()
	case <-k.alarm.C:
		k.ring()
	}
}

func (k *keeper) hear(m message) {
	d := k.daemon
	switch m.kind {
	case kindPut:
		// A disk that was full when the daemon started may have room by now.
		_ = k.announce()
		if len(m.FDs) == 0 {
			m.FDs = k.items[m.name].FDs
		} else {
			descriptor.CloseAll(k.items[m.name].FDs)
		}
		k.items[m.name] = m.Item
	case kindDelete:
		descriptor.CloseAll(k.items[m.name].FDs)
		delete(k.items, m.name)
	case kindAck:
		pid := m.number()
		if i := slices.IndexFunc(k.exits[:k.offered], func(e Exit) bool { return e.Pid == pid }); i >= 0 {
			k.exits = slices.Delete(k.exits, i, i+1)
			k.offered--
		}
	case kindReady:
		k.welcome()
	case kindAlive:
		if d.ready && d.failure == "" {
			k.watch()
			k.notify("WATCHDOG=1\nSTATUS=" + string(m.Data))
		}
	case kindFail:
		d.failure = string(m.Data)
	case kindQuit:
		d.quit = new(m.number())
	case kindUpgrade:
		if len(m.FDs) == 1 && d.upgrade == 0 {
			d.upgrade = m.FDs[0]
			k.logf("updating to %s", m.name)
			k.alarm.Reset(upgradePatience)
			return
		}
		fallthrough
	default:
		descriptor.CloseAll(m.FDs)
	}
}

func (k *keeper) welcome() {
	k.daemon.ready = true
	k.watch()
	if !k.served {
		k.served = true
		k.report(nil)
		k.notify("READY=1")
		if k.Ready != nil {
			k.Ready()
		}
	}
	if k.stopping {
		k.daemon.signal(syscall.SIGTERM)
	}
}

func (k *keeper) reap() {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		switch d := k.daemon; {
		case errors.Is(err, syscall.EINTR):
		case pid <= 0:
			return
		case d != nil && !d.reaped && pid == d.pid:
			d.reaped, d.status = true, status
			// What it sent can still be read, but a child that inherited the
			// link must not put off the end of it.
			_ = d.conn.CloseRead()
		default:
			k.exits = append(k.exits, Exit{pid, status})
		}
	}
}

func (k *keeper) forward(sig os.Signal) {
	switch sig {
	case syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT:
		k.stop()
	case syscall.SIGHUP:
		// A terminal that has hung up answers EIO; anything else, ENOTTY.
		if _, err := unix.IoctlGetTermios(2, unix.TCGETS); err == nil || errors.Is(err, syscall.EIO) {
			k.stop()
			return
		}
		fallthrough
	case syscall.SIGUSR1, syscall.SIGUSR2:
		select {
		case k.Relay <- sig:
		default:
		}
		if k.Relay == nil && k.daemon != nil && k.daemon.ready {
			k.daemon.signal(syscall.SIGUSR2)
		}
	}
}

// stop leaves the work to a daemon, as only that knows how to stop the apps.
// One that is still starting is told when it is ready.
func (k *keeper) stop() {
	if k.stopping {
		return
	}
	k.stopping = true
	k.notify("STOPPING=1\nSTATUS=Stopping the apps")
	if k.Stopping != nil {
		k.Stopping()
	}
	switch d := k.daemon; {
	case d == nil:
		k.alarm.Reset(0)
	case d.ready:
		d.signal(syscall.SIGTERM)
	}
}

// release frees the apps' ports before the home, for the next keeper's sake.
func (k *keeper) release() {
	for _, item := range k.items {
		descriptor.CloseAll(item.FDs)
	}
	k.claim.release()
}

func (k *keeper) notify(state string) {
	if k.Notify != nil {
		k.Notify(state)
	}
}

// logf opens the log each time, since the daemon rotates it.
func (k *keeper) logf(format string, args ...any) {
	line := time.Now().Format(time.RFC3339) + " keeper: " + fmt.Sprintf(format, args...) + "\n"
	if log, err := openLog(k.Home); err == nil {
		_, _ = log.WriteString(line)
		log.Close()
	}
	if !k.Detached {
		_, _ = os.Stderr.WriteString(line)
	}
}
