package e2e

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pmgo/pmgo/internal/testenv"
)

// installBinary replaces the host's pmgo as a package manager would.
func installBinary(h *Host, content []byte) {
	h.T.Helper()
	draft := h.Write("bin/draft", string(content))
	h.Check(os.Chmod(draft, 0o755))
	h.Binary = h.Path("bin/pmgo")
	h.Check(os.Rename(draft, h.Binary))
}

func TestUpdateUnderLoad(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	h := NewHost(t)
	port := h.UsePort()
	// A second build, for less than a second link would cost.
	first, err := os.ReadFile(h.Binary)
	h.Check(err)
	versions := []string{strings.TrimSpace(h.MustRun("--version").Stdout), ""}
	versions[1] = "9" + versions[0][1:]
	builds := [][]byte{first, bytes.ReplaceAll(first, []byte(versions[0]), []byte(versions[1]))}

	installBinary(h, builds[0])
	h.Write("app.js", countingServer("one"))
	h.MustRun("start", "app.js", "-i", "2", "--output", "out.log", "--merge-logs")
	workers := h.Pids()
	loads := []*Traffic{StartLoad(t, Load{Port: port, KeepAlive: true}), StartLoad(t, Load{Port: port})}

	for round := 1; round <= testenv.Size(1, 21); round++ {
		installBinary(h, builds[round%2])
		if result := h.MustRun("list"); !strings.Contains(result.Stderr, "the daemon is "+versions[1-round%2]) {
			t.Fatal(result)
		}
		h.MustRun("update")
		if result := h.MustRun("list"); result.Stderr != "" || h.Info().Version != versions[round%2] {
			t.Fatal(result)
		}
	}

	// The binary in charge is no longer on disk when its successor fails.
	installBinary(h, []byte("#!/bin/sh\necho this build is broken >&2\nexit 3\n"))
	broken := h.Binary
	h.Binary = Binary(t)
	h.MustFail("this build is broken", "update", broken)
	h.MustFail("no such file", "update", "missing")
	if got := h.Info().Version; got != versions[1] {
		t.Errorf("%s is in charge, not %s", got, versions[1])
	}

	if now := h.Pids(); !slices.Equal(now, workers) {
		t.Errorf("the workers were %v and are %v", workers, now)
	}
	h.Write("app.js", countingServer("two"))
	h.MustRun("reload", "app")
	requests := 0
	for _, load := range loads {
		load.AwaitBody("two")
		requests += load.MustLoseNothing().OK
	}
	workers = append(workers, h.Pids()...)
	h.MustRun("update")
	workers = append(workers, crashInherited(h))
	h.MustRun("stop", "app")
	t.Logf("%d requests, %d lines", requests, mustHaveEveryLine(h, "out.log", workers))
}
