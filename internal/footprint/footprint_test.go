package footprint

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestOnlyCleanFileMappingsAreShed(t *testing.T) {
	var smaps string
	for i, m := range []struct{ mode, name, anonymous, swap string }{
		{"r-xp", "/usr/bin/pm go", "0", "0"},
		{"r--p", "/usr/bin/pmgo", "4", "0"},
		{"r--p", "/usr/bin/pmgo", "0", "4"},
		{"rw-p", "/usr/bin/pmgo", "0", "0"},
		{"r--s", "/pmgo.db", "0", "0"},
		{"r-xp", "[vdso]", "0", "0"},
		{"r--p", "", "0", "0"},
		{"r--p", "/usr/bin/pmgo (deleted)", "0", "0"},
	} {
		smaps += fmt.Sprintf("%x000-%x000 %s 0 fe:00 7 %s\nAnonymous: %s kB\nSwap: %s kB\nVmFlags: rd mr\n", i+1, i+2, m.mode, m.name, m.anonymous, m.swap)
	}
	if got, want := cleanSpans(smaps), []span{{0x1000, 0x2000}, {0x8000, 0x9000}}; !slices.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}

func TestShedUnmapsTheBinary(t *testing.T) {
	mapped := func() (kB int) {
		status, _ := os.ReadFile("/proc/self/status")
		_, rest, _ := strings.Cut(string(status), "RssFile:")
		_, _ = fmt.Sscan(rest, &kB)
		return kB
	}
	before := mapped()
	if Shed(); mapped() >= before {
		t.Errorf("%d kB of files were mapped, and now %d are", before, mapped())
	}
}
