package ecosystem

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pmgo/pmgo/app"
)

func anyText() *rapid.Generator[string] {
	return rapid.OneOf(
		rapid.String().Filter(func(s string) bool { return !strings.Contains(s, "\x00") }),
		rapid.SampledFrom([]string{"", "null", "true", "no", "~", "1.10", "007", "<<", "a: b", "- x", "#", " a ", "a\n", "*x", "2020-01-01", "[", "\ufeff"}),
	)
}

func TestWrittenYAMLLoadsAsTheSameApps(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	rapid.Check(t, func(t *rapid.T) {
		spec := app.New()
		spec.Name, spec.Script, spec.Cwd = "a", "a.js", "/"
		spec.Args = rapid.SliceOf(anyText()).Draw(t, "args")
		spec.Env = rapid.MapOf(anyText().Filter(func(s string) bool { return s != "" && !strings.Contains(s, "=") }), anyText()).Draw(t, "env")
		spec.LogDateFormat = anyText().Draw(t, "log_date_format")
		spec.Instances = rapid.SampledFrom([]app.Instances{"", "max", "-1", "4"}).Draw(t, "instances")
		spec.KillTimeout = app.Duration(rapid.Int64Range(1, 1e6).Draw(t, "kill_timeout") * 1e6)
		spec.LogMaxSize = app.Bytes(rapid.Int64Range(0, 1e7).Draw(t, "log_max_size") << 10)
		spec.KillSignal = app.Signal(rapid.IntRange(0, 64).Draw(t, "kill_signal"))
		spec.MaxRestarts = rapid.Ptr(rapid.IntRange(0, 9), true).Draw(t, "max_restarts")
		spec.MergeLogs = rapid.Ptr(rapid.Bool(), true).Draw(t, "merge_logs")
		spec.Autorestart = rapid.Bool().Draw(t, "autorestart")
		spec.StopExitCodes = rapid.SliceOf(rapid.IntRange(0, 255)).Draw(t, "stop_exit_codes")
		spec.Watch = rapid.SampledFrom([][]string{nil, {"."}, {"true"}, {"a b", "*.js"}}).Draw(t, "watch")
		spec.FilterEnv = rapid.SampledFrom([]app.EnvFilter{nil, {app.FilterAll}, {"=A"}, {"A"}}).Draw(t, "filter_env")
		if rapid.Bool().Draw(t, "health_check") {
			spec.HealthCheck = app.NewHealthCheck()
			spec.HealthCheck.TCP, spec.HealthCheck.Retries = "80", 1
		}
		var text strings.Builder
		if err := WriteYAML(&text, []*app.Spec{spec}); err != nil {
			t.Fatal(err)
		}
		root, err := parseYAML(text.String())
		if err != nil {
			t.Fatal(err, text.String())
		}
		specs, err := r.specs(&source{root: root})
		if err != nil {
			t.Fatal(err, text.String())
		}
		if changes := app.Diff(spec, specs[0]); changes != nil {
			t.Fatal(changes, text.String())
		}
	})
}

func anyJSON(depth int) *rapid.Generator[any] {
	scalar := rapid.OneOf(rapid.Just[any](nil), rapid.Bool().AsAny(), rapid.String().AsAny(), rapid.Float64Range(-1e30, 1e30).AsAny())
	if depth == 0 {
		return scalar
	}
	inner := anyJSON(depth - 1)
	return rapid.OneOf(scalar, rapid.SliceOfN(inner, 0, 4).AsAny(), rapid.MapOfN(rapid.String(), inner, 0, 4).AsAny())
}

func TestLiteralParserReadsAllJSON(t *testing.T) {
	t.Parallel()
	values := anyJSON(3)
	rapid.Check(t, func(t *rapid.T) {
		want := values.Draw(t, "value")
		text, _ := json.MarshalIndent(want, "", "\t")
		n, err := parseLiteral(string(text))
		if err != nil {
			t.Fatal(err)
		}
		var again strings.Builder
		n.writeJSON(&again)
		var got any
		if err := json.Unmarshal([]byte(again.String()), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s became %s (%v)", text, &again, err)
		}
	})
}

// FuzzRead checks that any text gives an error, or apps that the daemon takes.
func FuzzRead(f *testing.F) {
	for _, pattern := range []string{"*.config.*js", "pro*.*", "ecosystem.json"} {
		files, _ := filepath.Glob(filepath.Join("testdata/cases/*", pattern))
		for _, file := range files {
			text, _ := os.ReadFile(file)
			f.Add(string(text))
		}
	}
	f.Add("x: &x {script: a, health_check: {tcp: 1}, listen: [80], cron: TZ=UTC 0 0 L * *}\napps: [{<<: *x, args: \"'a b' c\"}]\nstatic: {port: 1}")
	r := newRig(f)
	r.Warn = func(string, ...any) {}
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(string) (*node, error){parseYAML, parseLiteral} {
			root, err := parse(text)
			if err != nil {
				continue
			}
			specs, _ := r.specs(&source{root: root, dir: r.Dir})
			for _, spec := range specs {
				if _, err := app.Parse(spec.JSON()); err != nil {
					t.Fatalf("the daemon would refuse %s: %v", spec.JSON(), err)
				}
			}
		}
	})
}
