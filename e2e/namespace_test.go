package e2e

import (
	"fmt"
	"syscall"

	"github.com/pmgo/pmgo/internal/home"
	"github.com/pmgo/pmgo/internal/testenv"
)

func needNamespaces(h *Host) {
	h.T.Helper()
	testenv.NeedRoot(h.T)
	testenv.Need(h.T, "nsenter")
	if result := h.Spawn(h.Command(testenv.Need(h.T, "unshare"), "-mpfC", "true")).Wait(); result.Code != 0 {
		testenv.Missing(h.T, "needs namespaces: "+result.Stderr)
	}
}

// inNamespace runs a shell script with mounts of its own, which must end by
// becoming a program that stays. Once it has printed "mounted", it returns the
// host as seen from in there, with the command "inside" to run anything else.
func inNamespace(h *Host, script string) *Host {
	h.T.Helper()
	needNamespaces(h)
	holder := h.Spawn(h.Command("unshare", "-m", "sh", "-ec", script))
	holder.Await("mounted")
	enter := fmt.Sprintf("#!/bin/sh\nexec nsenter -t %d -m --wd=\"$PWD\" ", holder.Pid())
	h.Write("inside", enter+`"$@"`)
	in := h.With()
	in.Binary = h.Write("inside-pmgo", enter+h.Binary+` "$@"`)
	in.Home = home.Dir(fmt.Sprintf("/proc/%d/root%s", holder.Pid(), h.Home))
	h.T.Cleanup(func() {
		in.Run("kill")
		if h.T.Failed() {
			in.showLogs()
			h.T.Log(holder.Stderr())
		}
		holder.Signal(syscall.SIGTERM)
		<-holder.Done()
	})
	return in
}

// inside runs a program in the host's namespace.
func inside(h *Host, args ...string) Result {
	h.T.Helper()
	return h.Spawn(h.Command(h.Path("inside"), args...)).Wait()
}
