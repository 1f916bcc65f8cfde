package keeper

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

const (
	// A daemon that lasts this long has a clean record.
	stableAfter = 10 * time.Second
	// So many deaths in a row are met with no pause, and tolerated in a new binary.
	freeDeaths = 3
	// An old daemon has this long to leave, and a new binary to get ready.
	upgradePatience = 15 * time.Second
	// A hung daemon has this long to write its stack traces.
	dumpPatience = time.Second

	firstPause = 20 * time.Millisecond
	lastPause  = 5 * time.Second
)

// start runs a daemon, and hands it all that the keeper holds.
func (k *keeper) start() (err error) {
	k.reap()
	handover := make([]message, 0, len(k.items)+len(k.exits)+1)
	for name, item := range k.items {
		handover = append(handover, message{kindPut, name, item})
	}
	for _, exit := range k.exits {
		handover = append(handover, exit.message())
	}
	k.offered = len(k.exits)
	hello := fmt.Appendf(nil, helloFormat, os.Getpid(), k.served, k.Watchdog/6)
	handover = append(handover, message{kind: kindHello, Item: Item{hello, []int{k.claim.lock, k.claim.control}}})

	if k.daemon, err = spawn(k.Options, k.binary, handover); err != nil {
		return err
	}
	if err := k.announce(); err != nil {
		k.logf("cannot write the pid file: %v", err)
	}
	k.watch()
	if k.fallback != 0 {
		k.alarm.Reset(upgradePatience)
	}
	return nil
}

// announce writes the pid file, unless it names the present daemon already.
func (k *keeper) announce() (err error) {
	if d := k.daemon; !d.announced && d.quit == nil {
		err = k.claim.writePid(d.pid)
		d.announced = err == nil
	}
	return err
}

// watch sets the time by which the daemon must next be heard from.
func (k *keeper) watch() {
	if k.Watchdog > 0 && k.served {
		k.alarm.Reset(k.Watchdog / 2)
	} else {
		k.alarm.Stop()
	}
}

// ring ends a pause, or a daemon that has missed its deadline.
func (k *keeper) ring() {
	switch d := k.daemon; {
	case d == nil:
		k.restart()
	case k.stopping && d.ready:
		// Stopping the apps takes as long as their kill_timeout allows.
	case d.failure == "":
		d.failure = "it stopped responding"
		d.signal(syscall.SIGABRT)
		k.alarm.Reset(min(dumpPatience, max(k.Watchdog/10, firstPause)))
	default:
		d.signal(syscall.SIGKILL)
	}
}

// succeed decides what follows a daemon that is over: another, or the keeper's end.
func (k *keeper) succeed() (done bool, code int, err error) {
	d := k.daemon
	d.close()
	k.daemon = nil
	if d.ready && time.Since(d.started) >= stableAfter {
		k.deaths = 0
		k.dropFallback()
	}
	if d.status.Signal() == syscall.SIGTERM {
		// It was asked to stop before it could handle that.
		k.stop()
	}
	switch {
	case d.quit != nil:
		return true, *d.quit, nil
	case d.upgrade != 0:
		k.dropFallback()
		k.binary, k.fallback, k.deaths = d.upgrade, k.binary, 0
		k.restart()
		return false, 0, nil
	case !k.served && d.failure != "":
		return true, 1, errors.New(d.failure)
	case !k.served && !d.killed(), k.stopping && k.deaths >= freeDeaths:
		return true, 1, fmt.Errorf("cannot run the daemon: %s; see %s", d.cause(), k.Home.Log())
	}

	if d.killed() {
		// No fault of its own, so no growing pause; but never spin.
		k.logf("replacing daemon %d: %s", d.pid, d.cause())
		if time.Since(d.started) < firstPause {
			k.alarm.Reset(firstPause)
		} else {
			k.restart()
		}
		return false, 0, nil
	}
	k.deaths++
	if k.fallback != 0 && (!d.ready || k.deaths >= freeDeaths) {
		k.fallBack(d.cause())
	} else {
		k.logf("replacing daemon %d: %s", d.pid, d.cause())
	}
	k.alarm.Reset(pause(k.deaths))
	return false, 0, nil
}

func (k *keeper) restart() {
	err := k.start()
	if err == nil {
		return
	}
	k.deaths++
	if k.fallback != 0 {
		k.fallBack(err.Error())
	} else {
		k.logf("cannot start a daemon: %v", err)
	}
	k.alarm.Reset(pause(k.deaths))
}

func (k *keeper) fallBack(cause string) {
	k.logf("returning to the previous binary, as the new one failed: %s", cause)
	k.binary, k.fallback, k.deaths = k.fallback, k.binary, 0
	k.dropFallback()
}

func (k *keeper) dropFallback() {
	if k.fallback != 0 {
		_ = syscall.Close(k.fallback)
		k.fallback = 0
	}
}

// pause is the wait before the next daemon, after so many deaths in a row.
func pause(deaths int) time.Duration {
	if deaths <= freeDeaths {
		return 0
	}
	return min(firstPause<<min(deaths-freeDeaths-1, 16), lastPause)
}
