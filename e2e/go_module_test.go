package e2e

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/pmgo/pmgo/internal/testenv"
)

const outsideProgram = `package main

import (
	"context"
	"fmt"

	"github.com/pmgo/pmgo/child"
	"github.com/pmgo/pmgo/eventloop"
)

func main() {
	loop := eventloop.New()
	app := child.New(child.WithLoop(loop))
	loop.SetTimeout(0, func() { fmt.Print("timer ") })
	loop.NextTick(func() { fmt.Print("tick ") })
	fmt.Println(app.Run(context.Background()), app.Supervised())
}
`

// The module has no go.sum, no module cache and no proxy, so it builds only if
// the packages need nothing beyond the standard library.
func TestGoModuleOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	touchSources()
	h := &Host{T: t, Dir: t.TempDir()}
	h.Write("main.go", outsideProgram)
	goTool := func(env []string, args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir = h.Dir
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=", "GOWORK=off", "GOPROXY=off", "GOMODCACHE="+h.Path(".modules"), "PMGO_AGENT_SOCKET=")
		cmd.Env = append(cmd.Env, env...)
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, output)
		}
		return string(output)
	}
	goTool(nil, "mod", "init", "example.com/outside")
	goTool(nil, "mod", "edit", "-require=github.com/pmgo/pmgo@v0.0.0", "-replace=github.com/pmgo/pmgo="+Repo())
	if got := goTool(nil, "run", "."); got != "tick timer <nil> false\n" {
		t.Errorf("the program printed %s", strconv.Quote(got))
	}

	got := strings.Fields(goTool(nil, "list", "-deps", "-f={{if not .Standard}}{{.ImportPath}}{{end}}", "github.com/pmgo/pmgo/child"))
	if want := "github.com/pmgo/pmgo/eventloop github.com/pmgo/pmgo/internal/wire github.com/pmgo/pmgo/child"; strings.Join(got, " ") != want {
		t.Errorf("child pulls in %q, want only %s", got, want)
	}

	if testenv.Full() { // each system compiles the standard library anew
		for _, system := range []string{"darwin", "windows"} {
			goTool([]string{"GOOS=" + system}, "build", "-o", os.DevNull)
		}
	}
}
