package ecosystem

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/internal/files"
	"github.com/pmgo/pmgo/internal/launch"
	"github.com/pmgo/pmgo/internal/testenv"
)

func TestCases(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	files, _ := filepath.Glob("testdata/cases/*/expected.json")
	if len(files) == 0 {
		t.Fatal("no cases")
	}
	for _, file := range files {
		t.Run(filepath.Base(filepath.Dir(file)), func(t *testing.T) {
			t.Parallel()
			checkCase(t, file)
		})
	}
}

func checkCase(t *testing.T, file string) {
	var expected struct {
		Config string
		Args   []string
		Apps   []map[string]any
	}
	data, _ := os.ReadFile(file)
	if err := json.Unmarshal(data, &expected); err != nil {
		t.Fatal(err)
	}
	dir, _ := filepath.Abs(filepath.Dir(file))
	r := rigIn(t, dir, expected.Args...)
	if filepath.Base(dir) == "dotenv" {
		modules, _ := filepath.Abs("../e2e/node_modules")
		if !files.Exists(filepath.Join(modules, "dotenv")) {
			testenv.Missing(t, "needs the npm package dotenv; run npm ci in e2e")
		}
		r.Environ = append(r.Environ, "NODE_PATH="+modules)
	}
	specs, err := r.Load(t.Context(), expected.Config)
	r.check(err)
	if len(specs) != len(expected.Apps) {
		t.Fatalf("got the apps %s, want %d", names(specs), len(expected.Apps))
	}
	for i, spec := range specs {
		got := asExpected(spec, dir, expected.Apps[i]["instances"])
		for key, want := range expected.Apps[i] {
			if gotJSON, wantJSON := toJSON(got[key]), toJSON(want); gotJSON != wantJSON {
				t.Errorf("%s of %s is %s, want %s", key, spec.Name, gotJSON, wantJSON)
			}
		}
		_, err := launch.Resolve(spec)
		r.check(err)
	}
}

// asExpected spells a Spec as expected.json does.
func asExpected(spec *app.Spec, dir string, instances any) map[string]any {
	got := map[string]any{"args": []string{}, "env": map[string]string{}}
	_ = json.Unmarshal(spec.JSON(), &got)
	got["cwd"], _ = filepath.Rel(dir, spec.Cwd)
	if strings.Contains(spec.Script, " ") {
		got["args"] = []string{"-c", spec.Script}
	}
	const cores = 100
	got["instances"] = spec.Instances.Resolve(cores)
	switch count := spec.Instances.Resolve(cores); {
	case count == cores, instances == "cpus" && count >= runtime.NumCPU(): // os.cpus() knows no affinity.
		got["instances"] = "cpus"
	case count == cores-1:
		got["instances"] = "cpus-1"
	}
	return got
}

func toJSON(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		return fmt.Sprint(err)
	}
	return string(data)
}
