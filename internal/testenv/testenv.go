// Package testenv tells tests what this machine offers, and has the checks that
// they share.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"
)

// Missing skips the test for the given reason. CI has everything, so there it
// fails instead.
func Missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// Need returns the path of a program that the test cannot do without.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		Missing(t, "needs "+program+" on PATH")
	}
	if (program == "node" || program == "npm") && nodeIsTooOld() {
		Missing(t, "needs Node 26.4 or later")
	}
	return path
}

var nodeIsTooOld = sync.OnceValue(func() bool {
	version, _ := exec.Command("node", "--version").Output()
	var major, minor int
	_, _ = fmt.Sscanf(string(version), "v%d.%d", &major, &minor)
	return major < 26 || major == 26 && minor < 4
})

// NeedRoot lets only root go on.
func NeedRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Missing(t, "needs root")
	}
}

// Full reports whether PMGO_TEST_FULL=1 asks for the long form of each test.
func Full() bool { return os.Getenv("PMGO_TEST_FULL") == "1" }

// Size picks a test's quick or full size.
func Size(quick, full int) int {
	if Full() {
		return full
	}
	return quick
}

// Bulk is n, or a tenth of it under -short, which the race detector runs with.
func Bulk(n int) int {
	if testing.Short() {
		return n / 10
	}
	return n
}

// Eventually waits until the condition holds, and fails the test if it never does.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(30 * time.Second)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		began := time.Now()
		if holds() {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
		// A costly check must not take the cores from what it waits for.
		time.Sleep(max(pause, min(2*time.Since(began), 200*time.Millisecond)))
	}
}
