package e2e

import (
	"os"
	"os/exec"
	"regexp"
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

// goModule makes the host's folder a module that uses the checkout, and returns
// the go command for it. The module has no go.sum, no module cache and no proxy,
// so it builds only if the packages need nothing beyond the standard library.
func goModule(h *Host) (goTool func(env []string, args ...string) string) {
	touchSources()
	goTool = func(env []string, args ...string) string {
		h.T.Helper()
		cmd := exec.CommandContext(h.T.Context(), "go", args...)
		cmd.Dir = h.Dir
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=", "GOWORK=off", "GOPROXY=off", "GOMODCACHE="+h.Path(".modules"), "PMGO_AGENT_SOCKET=")
		cmd.Env = append(cmd.Env, env...)
		output, err := cmd.CombinedOutput()
		if err != nil {
			h.T.Fatalf("%s: %v\n%s", cmd, err, output)
		}
		return string(output)
	}
	goTool(nil, "mod", "init", "example.com/outside")
	goTool(nil, "mod", "edit", "-require=github.com/pmgo/pmgo@v0.0.0", "-replace=github.com/pmgo/pmgo="+Repo())
	return goTool
}

func TestGoModuleOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	h := &Host{T: t, Dir: t.TempDir()}
	h.Write("main.go", outsideProgram)
	goTool := goModule(h)
	if got := goTool(nil, "run", "."); got != "tick timer <nil> false\n" {
		t.Errorf("the program printed %s", strconv.Quote(got))
	}

	got := strings.Fields(goTool(nil, "list", "-deps", "-f={{if not .Standard}}{{.ImportPath}}{{end}}", "github.com/pmgo/pmgo/child"))
	if want := "github.com/pmgo/pmgo/eventloop github.com/pmgo/pmgo/internal/descriptor github.com/pmgo/pmgo/internal/wire github.com/pmgo/pmgo/child"; strings.Join(got, " ") != want {
		t.Errorf("child pulls in %q, want only %s", got, want)
	}

	if testenv.Full() { // each system compiles the standard library anew
		for _, system := range []string{"darwin", "windows"} {
			goTool([]string{"GOOS=" + system}, "build", "-o", os.DevNull)
		}
	}
}

func TestGoProgramsInTheDocs(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(Repo("docs", "go.md"))
	programs := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	if len(programs) != 2 {
		t.Fatalf("found %d programs: %v", len(programs), err)
	}
	for i, name := range []string{"plain", "loop"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := NewHost(t)
			port := h.UsePort()
			h.Write("main.go", programs[i][1])
			goModule(h)(nil, "build", "-ldflags=-w", "-o", "web")
			h.MustRun("start", "./web", "-i", "2")
			h.Await("web", 2, "report their delay", reportsLoop)
			traffic, old := StartLoad(t, Load{Port: port, KeepAlive: true}), h.Pids()
			h.MustRun("reload", "web")
			h.AwaitGone(old...)
			traffic.MustLoseNothing()
		})
	}
}
