package e2e

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func startIdle(h *Host, names ...string) {
	h.T.Helper()
	for _, name := range names {
		h.MustRun("start", "sleep 600", "--name", name)
	}
}

// wantListed compares the list with "name:status name:status".
func wantListed(h *Host, want string) {
	h.T.Helper()
	var apps []string
	for _, in := range h.List() {
		apps = append(apps, in.Name+":"+in.Status())
	}
	slices.Sort(apps)
	if got := strings.Join(apps, " "); got != want {
		h.T.Fatalf("the list is %q, want %q", got, want)
	}
}

// terminate ends the daemon as a shutdown of the host does.
func terminate(h *Host) {
	h.T.Helper()
	info := h.Info()
	h.Kill(int(info.Pid), syscall.SIGTERM)
	h.AwaitGone(int(info.Pid), int(info.KeeperPid))
}

func TestKillLeavesNothingAndSetsTheListAside(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	startIdle(h, "a", "b")
	h.MustRun("stop", "b")
	pids := []int{h.DaemonPid(), h.KeeperPid(), h.App("a").Pid}
	h.MustRun("kill")
	if slices.ContainsFunc(pids, Alive) {
		t.Errorf("kill returned while one of %v ran", pids)
	}
	h.MustRun("ping")
	wantListed(h, "")
	// An empty daemon has nothing to put in the place of the list.
	h.MustRun("kill")
	h.MustRun("resurrect")
	wantListed(h, "a:online b:stopped")
	before := h.Pids()
	h.MustRun("resurrect")
	if after := h.Pids(); !slices.Equal(after, before) {
		t.Errorf("a second resurrect changed %v to %v", before, after)
	}
}

func TestResurrectPrefersTheSavedList(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	startIdle(h, "saved")
	wantText(t, h.MustRun("save").Stderr, "saved 1 app")
	startIdle(h, "later")
	h.MustRun("kill")
	wantText(t, h.MustRun("resurrect").Stderr, "--last")
	wantListed(h, "saved:online")
	h.MustRun("resurrect", "--last")
	wantListed(h, "later:online saved:online")

	h.MustRun("delete", "all")
	wantText(t, h.MustRun("dump").Stderr, "--force")
	h.MustRun("resurrect")
	wantListed(h, "saved:online")

	h.MustRun("delete", "all")
	h.MustRun("save", "--force")
	h.MustRun("resurrect")
	wantListed(h, "")

	startIdle(h, "other")
	h.MustRun("save")
	h.MustRun("delete", "all")
	startIdle(h, "last")
	h.MustRun("cleardump")
	h.MustRun("kill")
	h.MustRun("resurrect")
	wantListed(h, "last:online")
}

func TestShutdownKeepsTheSavedList(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	startIdle(h, "saved")
	h.MustRun("save")
	h.MustRun("delete", "saved")
	startIdle(h, "running")
	terminate(h)
	h.MustRun("resurrect")
	h.AwaitStatus("running", 1, "online")
	wantListed(h, "running:online saved:online")
}

func TestDamagedStoreIsKept(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	startIdle(h, "saved")
	h.MustRun("save")
	h.MustRun("kill")
	damaged, err := os.ReadFile(h.Home.Store())
	h.Check(err)
	copy(damaged, bytes.Repeat([]byte("damage"), 3000))
	h.Check(os.WriteFile(h.Home.Store(), damaged, 0o600))

	h.MustFail("pmgo.db", "resurrect")
	files, _ := filepath.Glob(h.Home.Store() + "*")
	if !slices.ContainsFunc(files, func(name string) bool { return h.Read(name) == string(damaged) }) {
		t.Errorf("none of %v is the damaged store", files)
	}
}

func TestSecretsStayPrivate(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	h.Write("app.yml", `{name: app, script: sleep 600, env: {OWN_TOKEN: declared-secret, COLOUR: blue}}`)
	h.With("API_TOKEN=shell-secret", "DATABASE=postgres://me:url-secret@db/x", "EDITOR=vi").MustRun("start", "app.yml")
	h.MustRun("save")

	for _, verb := range []string{"jlist", "prettylist"} {
		wantText(t, h.MustRun(verb).Stdout, "API_TOKEN", "!shell-secret", "!url-secret", "declared-secret")
	}
	wantText(t, h.MustRun("describe", "app").Stdout, "OWN_TOKEN=*", "COLOUR=blue", "!-secret")
	wantText(t, h.MustRun("env", "app").Stdout, "API_TOKEN: shell-secret")
	app := h.App("app")
	wantText(t, Proc(app.Pid, "environ"), "API_TOKEN=shell-secret")
	wantText(t, app.Field("EDITOR"), "vi")

	h.Check(filepath.WalkDir(string(h.Home), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || !strings.Contains(h.Read(path), "shell-secret") {
			return err
		}
		info, err := entry.Info()
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s holds a secret, with mode %s", path, info.Mode())
		}
		return err
	}))
}
