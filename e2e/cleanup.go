package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/pmgo/pmgo/internal/home"
)

// Processes lists all that runs on this host: commands, keeper, daemon, apps and
// their children. They are known by the host's own PMGO_HOME, which all inherit.
func (h *Host) Processes() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err == nil && strings.Contains(Proc(pid, "environ"), home.Var+"="+h.root+"/") {
			pids = append(pids, pid)
		}
	}
	return pids
}

// KillAll ends every process of the host at once, as a power cut would.
func (h *Host) KillAll() {
	for pids := h.Processes(); len(pids) > 0; pids = h.Processes() {
		for _, pid := range pids {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

func (h *Host) cleanUp() {
	if len(h.Processes()) > 0 {
		h.stopEverything()
	}
	if panicked(h.Read(h.Home.Log())) {
		h.T.Error("pmgo.log holds a panic")
	}
	reports, _ := filepath.Glob(filepath.Join(h.raceReports(), "*"))
	for _, report := range reports {
		h.T.Error(h.Read(report))
	}
	if h.T.Failed() {
		h.showLogs()
	}
	if err := os.RemoveAll(h.root); err != nil {
		h.T.Error(err)
	}
}

func (h *Host) stopEverything() {
	// The test may have left Binary or Env unusable on purpose.
	cmd := h.With(home.Var+"="+string(h.Home)).In(h.root).Command(Binary(h.T), "kill")
	result := h.Spawn(cmd).Wait()
	deadline := time.Now().Add(10 * time.Second)
	for len(h.Processes()) > 0 && time.Now().Before(deadline) {
		time.Sleep(10 * time.Millisecond)
	}
	for _, pid := range h.Processes() {
		h.T.Errorf("process %d (%s) outlived %s", pid, Proc(pid, "cmdline"), result)
	}
	h.KillAll()
}

func panicked(output string) bool {
	return strings.Contains(output, "github.com/pmgo/pmgo/") && strings.Contains(output, "\ngoroutine ") &&
		(strings.Contains(output, "panic: ") || strings.Contains(output, "fatal error: "))
}

func (h *Host) showLogs() {
	show := func(path string, limit int) {
		if text := h.Read(path); text != "" {
			h.T.Logf("the end of %s:\n%s", filepath.Base(path), text[max(0, len(text)-limit):])
		}
	}
	show(h.Home.Log(), 12000)
	logs, _ := filepath.Glob(filepath.Join(h.Home.Logs(), "*.log"))
	for _, path := range logs[:min(len(logs), 8)] {
		show(path, 1500)
	}
}
