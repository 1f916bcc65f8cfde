package jlist

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/testenv"
	"github.com/pmgo/pmgo/internal/ui"
	pb "github.com/pmgo/pmgo/proto"
)

func snapshot(apps int, shell ...string) *pb.Snapshot {
	s := &pb.Snapshot{}
	for id := range uint32(apps) {
		spec := app.New()
		spec.Name, spec.Script, spec.Cwd, spec.Instances = "api", "app.js", "/srv", "max"
		spec.ShellEnv, spec.Env, spec.Watch = shell, map[string]string{"OWN_TOKEN": "declared"}, []string{"."}
		s.Apps = append(s.Apps, &pb.App{Id: id, Spec: string(spec.JSON()), Script: "/srv/app.js", Instances: 2})
		s.Instances = append(s.Instances, &pb.Instance{
			Id: id, AppId: id, Name: "api", Status: "online", Pid: 7, Cluster: true, Actions: []string{"flush"},
			Metrics: []*pb.Metric{{Name: "queue size", Value: "3", Unit: "jobs"}},
			Env:     append([]string{"OWN_TOKEN=declared", fmt.Sprint("pm_id=", id)}, shell...),
		})
	}
	return s
}

func TestShape(t *testing.T) {
	var out bytes.Buffer
	if err := Write(&out, snapshot(2, "PORT=80", "status=mine", "kill_timeout=5", "API_TOKEN=inherited")); err != nil {
		t.Fatal(err)
	}
	if text := out.String(); strings.Contains(text, "inherited") || strings.Contains(text, "\n") {
		t.Errorf("a secret or a newline in %s", text)
	}
	var list any
	if err := json.Unmarshal(out.Bytes(), &list); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]any{
		"pid": 7.0, "pm_id": 1.0, "loop": nil, "monit.memory": 0.0,
		"pm2_env.pm_id": 1.0, "pm2_env.status": "online", "pm2_env.env.status": "mine", "pm2_env.kill_timeout": 10000.0,
		"pm2_env.exec_mode": "cluster_mode", "pm2_env.instances": 2.0, "pm2_env.watch": true, "pm2_env.version": "N/A",
		"pm2_env.pm_cwd": "/srv", "pm2_env.node_args": []any{}, "pm2_env.shell_env": nil,
		"pm2_env.PORT": "80", "pm2_env.env.PORT": "80", "pm2_env.API_TOKEN": ui.Mask, "pm2_env.env.OWN_TOKEN": "declared",
		"pm2_env.axm_monitor.queue size.value": 3.0,
	} {
		got := list.([]any)[1]
		for key := range strings.SplitSeq(path, ".") {
			got = got.(map[string]any)[key]
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s is %#v, want %#v", path, got, want)
		}
	}
}

func TestInstancesShareNoVariables(t *testing.T) {
	s := snapshot(3)
	s.Instances[0].Env = []string{"A=1", "OWN_TOKEN=declared", "Z=1"}
	s.Instances[1].Env = []string{"A=2"}
	s.Instances[2].Env = []string{"A=2", "OWN_TOKEN=declared"}
	s.Apps[2].Spec = `{"args":["}\"",","],"name":"api"}`
	var out bytes.Buffer
	var list []struct {
		Env struct{ Env map[string]string } `json:"pm2_env"`
	}
	if err := cmp.Or(Write(&out, s), json.Unmarshal(out.Bytes(), &list)); err != nil {
		t.Fatal(err)
	}
	want := "[{{map[A:1 OWN_TOKEN:declared Z:1]}} {{map[A:2]}} {{map[A:2 OWN_TOKEN:" + ui.Mask + "]}}]"
	if got := fmt.Sprint(list); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEmpty(t *testing.T) {
	var compact, pretty strings.Builder
	_, _ = Write(&compact, &pb.Snapshot{}), Inspect(&pretty, &pb.Snapshot{})
	if compact.String() != "[]" || pretty.String() != "[]\n" {
		t.Errorf("got %q and %q", &compact, &pretty)
	}
}

func TestNodeReadsInspectAsTheSameData(t *testing.T) {
	s := snapshot(2, `A=it's`, `B="x" \`, `C=\"`, "a-b=\x1b[2J\n{[,:", "1=é\u2028", "EMPTY=")
	var compact, pretty strings.Builder
	_, _ = Write(&compact, s), Inspect(&pretty, s)
	if want := "[\n  {\n    pid: 7,\n    name: 'api',\n    pm_id: 0,\n    monit: { memory: 0, cpu: 0 },\n"; !strings.HasPrefix(pretty.String(), want) {
		t.Errorf("got\n%s", &pretty)
	}
	node := exec.Command(testenv.Need(t, "node"))
	node.Stdin = strings.NewReader("require('assert').deepStrictEqual(" + pretty.String() + "," + compact.String() + ")")
	if output, err := node.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func BenchmarkWrite1000(b *testing.B) {
	var shell []string
	for i := range 50 {
		shell = append(shell, fmt.Sprintf("VARIABLE_%d=/some/value/of/a/usual/length", i))
	}
	s := snapshot(1000, shell...)
	for b.Loop() {
		_ = Write(io.Discard, s)
	}
}
