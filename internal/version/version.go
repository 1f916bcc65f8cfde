// Package version identifies the build.
package version

import (
	"runtime/debug"
	"strings"
)

// release is set by the linker:
// -ldflags "-X github.com/pmgo/pmgo/internal/version.release=1.2.3".
var release string

// String returns the release's number, or else the one Go derives from the commit.
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version[1:]
	}
	return "0.0.0-devel"
}
