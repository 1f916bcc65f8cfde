// Package doctor looks for what would harm the apps, now or at the next
// restart or boot. It changes nothing.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc/status"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/client"
	"github.com/pmgo/pmgo/internal/home"
	"github.com/pmgo/pmgo/internal/launch"
	"github.com/pmgo/pmgo/internal/ui"
	"github.com/pmgo/pmgo/internal/version"
	pb "github.com/pmgo/pmgo/proto"
	"github.com/pmgo/pmgo/systemd"
)

// Verdict grades a finding.
type Verdict int

// The verdicts, from best to worst.
const (
	Fine Verdict = iota
	Warning
	Broken
)

// Finding is the outcome of one check. All but a fine one have a remedy.
type Finding struct {
	Verdict             Verdict
	Topic, Text, Remedy string
}

type exam struct {
	home     home.Dir
	daemon   *pb.Info // nil unless one answers
	absent   bool     // there is no daemon, not even a hung one
	snapshot *pb.Snapshot
	findings []Finding
}

// Examine checks the home, its daemon and the host.
func Examine(ctx context.Context, dir home.Dir) []Finding {
	e := &exam{home: dir}
	e.checkDaemon(ctx)
	e.checkStore()
	e.checkApps()
	e.checkDisks()
	e.checkDescriptors()
	e.checkInotify()
	e.checkBind()
	e.checkBoot()
	return e.findings
}

func (e *exam) fine(topic, format string, args ...any) {
	e.add(Fine, topic, fmt.Sprintf(format, args...), "")
}

func (e *exam) add(verdict Verdict, topic, text, remedy string) {
	e.findings = append(e.findings, Finding{verdict, topic, text, remedy})
}

// fail records one of pmgo's errors, which end in "; next step".
func (e *exam) fail(verdict Verdict, topic string, err error, otherwise string) {
	text, remedy, ok := strings.Cut(status.Convert(err).Message(), "; ")
	if !ok {
		remedy = otherwise
	}
	e.add(verdict, topic, text, remedy)
}

func (e *exam) checkDaemon(ctx context.Context) {
	info, err := client.Probe(ctx, e.home)
	if err == nil {
		e.snapshot, err = e.list(ctx)
	}
	if e.absent = errors.Is(err, client.ErrNoDaemon); e.absent {
		e.add(Warning, "daemon", fmt.Sprintf("none runs in %s", e.home), "`pmgo resurrect` starts one with the last apps, `pmgo start SCRIPT` with a new one")
		return
	}
	if err != nil {
		e.fail(Broken, "daemon", err, "see "+e.home.Log())
		return
	}
	e.daemon = info
	e.fine("daemon", "pid %d, up %s, in %s", info.Pid, ui.Span(time.Since(time.UnixMilli(info.StartedAt))), e.home)

	if info.KeeperPid == 0 {
		e.add(Broken, "keeper", "it has died, so a crash of the daemon would now stop the apps", "`pmgo kill && pmgo resurrect --last` starts afresh, and restarts the apps")
	} else {
		e.fine("keeper", "pid %d", info.KeeperPid)
	}

	const update = "`pmgo update` moves the daemon to this binary, with no app restarted"
	switch {
	case info.Version != version.String():
		e.add(Warning, "version", fmt.Sprintf("the daemon is %s, this pmgo is %s", info.Version, version.String()), update)
	case !client.Runs(info, info.Executable):
		e.add(Warning, "version", fmt.Sprintf("%s has changed since the daemon started", info.Executable), update)
	default:
		e.fine("version", "%s", info.Version)
	}
}

func (e *exam) list(ctx context.Context) (*pb.Snapshot, error) {
	daemon, err := client.Dial(ctx, e.home)
	if err != nil {
		return nil, err
	}
	defer daemon.Close()
	daemon.Warnings = io.Discard
	return daemon.List(ctx, &pb.ListRequest{Details: true})
}

func (e *exam) checkStore() {
	info, err := os.Stat(e.home.Store())
	_, notRuntime := os.Stat(e.home.RuntimeStore())
	switch {
	case e.daemon.GetStoreError() != "":
		e.add(Broken, "store", "the last write failed: "+e.daemon.StoreError, "make room on its disk; changes are refused until then")
	case errors.Is(err, os.ErrNotExist) && e.daemon == nil:
		e.fine("store", "none yet")
	case errors.Is(err, os.ErrNotExist) && notRuntime == nil:
		e.fine("store", "`pmgo runtime` keeps nothing for a later run")
	case errors.Is(err, os.ErrNotExist):
		e.add(Warning, "store", e.home.Store()+" is not there", "run `pmgo save` to see whether the list can be stored")
	case err != nil:
		e.add(Broken, "store", err.Error(), "run pmgo as the user who owns "+string(e.home))
	default:
		e.fine("store", "%s, %s", e.home.Store(), ui.Bytes(uint64(info.Size())))
	}
}

// checkApps resolves each app as its next restart would.
func (e *exam) checkApps() {
	if e.daemon == nil {
		return
	}
	before := len(e.findings)
	for _, a := range e.snapshot.Apps {
		spec, err := app.Parse([]byte(a.Spec))
		if err != nil {
			e.fail(Warning, "apps", err, "run `pmgo update`")
		} else if _, err := launch.Resolve(spec); err != nil {
			e.fail(Broken, "apps", fmt.Errorf("%q could not restart: %w", spec.Name, err), "put the file back, or delete the app")
		}
	}
	named := map[uint32]bool{}
	for _, in := range e.snapshot.Instances {
		state := in.Status
		if in.Health == "failing" {
			state = "failing its health check"
		} else if state != "errored" && state != "waiting restart" {
			continue
		}
		if !named[in.AppId] {
			named[in.AppId] = true
			e.add(Warning, "apps", fmt.Sprintf("%q is %s", in.Name, state), fmt.Sprintf("`pmgo describe %d` says why", in.Id))
		}
	}
	if len(e.findings) == before {
		e.fine("apps", "%s, with no script or interpreter missing", ui.Count(len(e.snapshot.Apps), "app"))
	}
}

func (e *exam) checkBoot() {
	service, installed := systemd.Serving(e.home)
	switch {
	case e.daemon.GetKeeperPid() == 1:
		e.fine("boot", "pmgo is this container's init")
	case !systemd.Booted():
		e.add(Warning, "boot", "systemd does not run this machine, so pmgo cannot tell whether the apps start at boot", "have the init system run `pmgo daemon`; in a container, use `pmgo runtime`")
	case !installed:
		e.add(Warning, "boot", "the apps do not start at boot", "run `pmgo startup`")
	case service.User && !systemd.Lingers():
		e.add(Warning, "boot", service.File()+" runs only while you are logged in", "run `loginctl enable-linger`")
	case e.daemon != nil && !e.daemon.UnderSystemd:
		e.add(Warning, "boot", service.File()+" is enabled, but this daemon runs outside it", "`"+service.Command("start")+"` moves it there, and restarts the apps once")
	default:
		e.fine("boot", "%s starts the apps", service.File())
	}
}
