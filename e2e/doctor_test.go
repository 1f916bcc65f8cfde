package e2e

import (
	"os"
	"strings"
	"testing"
)

func TestDoctor(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	expect := func(code int, texts ...string) {
		t.Helper()
		result := h.Run("doctor")
		for _, text := range texts {
			if result.Code != code || !strings.Contains(result.Stdout, text) {
				t.Fatalf("want exit %d and %q: %s", code, text, result)
			}
		}
	}
	expect(0, "! daemon", "✓ port sharing", "! boot")
	if _, err := os.Stat(string(h.Home)); err == nil {
		t.Error("doctor made a home")
	}

	h.Symlink("/bin/sh", "shell")
	h.Write("first.sh", "sleep 600\n")
	h.Write("second.sh", "#!/bin/sh\nsleep 600\n")
	h.MustRun("start", "first.sh", "--interpreter", h.Path("shell"))
	h.MustRun("start", "second.sh")
	expect(0, "✓ daemon", "✓ keeper", "✓ version", "✓ store", "✓ apps", "descriptors", "inotify", "disk")

	h.Check(os.Remove(h.Path("shell")))
	h.Check(os.Remove(h.Path("second.sh")))
	expect(1, `"first" could not restart`, h.Path("shell"), `"second" could not restart`, "second.sh", "→")
}
