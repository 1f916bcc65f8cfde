package app

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func parse(t testing.TB, keys string) *Spec {
	t.Helper()
	s, err := Parse([]byte(`{"script":"a.js","cwd":"/srv",` + keys + `}`))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// stored sets every field. Stores hold this text, so it must read the same for good.
const stored = `{"name":"api","namespace":"web","script":"a.js","cwd":"/srv","args":["<a>"],"exec_interpreter":"node",` +
	`"node_args":["-x"],"user":"u","gid":"g","instances":"max","exec_mode":"cluster","listen":[":80"],"share":"bind",` +
	`"balance":"source-ip","shell_env":["A=1"],"filter_env":["B"],"env_file":["/e"],"env_file_sum":"00","env":{"C":"2"},` +
	`"instance_var":"I","increment_var":"C","pmx":true,"source_map_support":true,"trace_blocked":true,"autostart":true,` +
	`"depends_on":["db"],"wait_ready":true,"listen_timeout":1,"health_check":{"http":"/","interval":2,"timeout":3,"retries":4},` +
	`"kill_timeout":5,"kill_signal":"SIGHUP","shutdown_with_message":true,"treekill":true,"autorestart":true,` +
	`"stop_exit_codes":[0],"min_uptime":0.5,"max_restarts":0,"restart_delay":6,"exp_backoff_restart_delay":7,` +
	`"max_memory_restart":1048576,"max_loop_block":8,"cron_restart":"* * * * *","on_crash":"x","watch":["."],` +
	`"ignore_watch":["y"],"watch_delay":9,"out_file":"/o","error_file":"/e","log_file":"true","pid_file":"/p",` +
	`"merge_logs":false,"disable_logs":true,"time":true,"log_date_format":"HH","log_type":"json","log_max_size":1024,"log_max_files":1}`

func TestStoredFormatAndClone(t *testing.T) {
	s, err := Parse([]byte(stored))
	if err != nil {
		t.Fatal(err)
	}
	clone := s.Clone()
	if got := string(clone.JSON()); got != stored {
		t.Errorf("got  %s\nwant %s", got, stored)
	}
	for info, field := range reflect.ValueOf(s).Elem().Fields() {
		copied := reflect.ValueOf(clone).Elem().FieldByIndex(info.Index)
		if field.IsZero() {
			t.Errorf("add %s to stored", info.Name)
		} else if slices.Contains([]reflect.Kind{reflect.Slice, reflect.Map, reflect.Pointer}, field.Kind()) && field.Pointer() == copied.Pointer() {
			t.Errorf("a clone shares %s", info.Name)
		}
	}
}

func TestParseGivesDefaults(t *testing.T) {
	s := parse(t, `"health_check":{"tcp":"80"},"instances":2,"kill_timeout":"2s","from_a_newer_version":1`)
	if got := fmt.Sprintln(s.Name, s.Autorestart, s.HealthCheck.Retries, s.Instances, s.KillTimeout); got != "a true 3 2 2s\n" {
		t.Error(got)
	}
}

func TestValidate(t *testing.T) {
	for _, keys := range []string{
		`"name":"../x"`, `"name":"/x/"`, `"name":"all"`, `"name":"a\nb"`, `"name":" "`, `"name":"` + strings.Repeat("n", 201) + `"`,
		`"script":" "`, `"cwd":"srv"`, `"cwd":""`, `"args":["a\u0000"]`, `"args":["` + strings.Repeat("a", 1<<17) + `"]`,
		`"env":{"A=B":"c"}`, `"env":{"":"c"}`, `"shell_env":["A=\u0000"]`, `"env_file":[".env"]`, `"instance_var":""`,
		`"increment_var":"P","env":{"P":"x"}`, `"exec_mode":"both"`, `"share":"x"`, `"balance":"x"`, `"log_type":"xml"`,
		`"listen":[":99999"]`, `"listen":[":80",":80"]`, `"listen":["a/b.sock"]`, `"listen":["http://:80"]`,
		`"depends_on":["a"]`, `"listen_timeout":0`, `"max_restarts":-1`, `"stop_exit_codes":[-1]`, `"log_max_size":5`,
		`"health_check":{}`, `"health_check":{"http":"up"}`, `"health_check":{"tcp":"host"}`, `"health_check":{"tcp":"1","retries":0}`,
		`"cron_restart":"* * *"`, `"cron_restart":"0 0 31 2 *"`, `"cron_restart":"TZ=Nowhere/Town * * * * *"`, `"cron_restart":"TZ=UTC"`,
		`"out_file":"o.log"`, `"log_file":"true/x.log"`,
	} {
		_, err := Parse([]byte(`{"script":"a.js","cwd":"/srv",` + keys + `}`))
		if bad, ok := errors.AsType[*KeyError](err); !ok || !strings.HasPrefix(keys, `"`+bad.Key+`"`) {
			t.Errorf("%.80s: got %v", keys, err)
		}
	}
}

func TestDiffHidesSecrets(t *testing.T) {
	old := parse(t, `"args":[],"shell_env":["A=1"],"env":{"PORT":"1","DB_PASSWORD":"hunter1","GONE":"x"}`)
	next := parse(t, `"args":["--token","hunter2"],"kill_timeout":500,"treekill":false,`+
		`"env":{"PORT":"2","DB_PASSWORD":"hunter2","DB":"postgres://me:hunter2@db"}`)
	want := []string{
		"args: (none) → (hidden)",
		"env.DB: (none) → (hidden)",
		"env.DB_PASSWORD: (hidden) → (hidden)",
		`env.GONE: "x" → (none)`,
		`env.PORT: "1" → "2"`,
		"kill_timeout: 10s → 500ms",
		"treekill: true → false",
	}
	if got := Diff(old, next); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if got := Diff(old, parse(t, `"env":{"PORT":"1","DB_PASSWORD":"hunter1","GONE":"x"}`)); got != nil {
		t.Errorf("got %q for the same settings", got)
	}
}

func TestSecret(t *testing.T) {
	for pair, want := range map[string]bool{
		"apiKey=x": true, "DB_PW=x": true, "X=ghp_0123456789abcdefghijklmn": true, "URL=https://h/?token=x": true,
		"PATH=/nix/store/0123456789abcdefghijklmn/bin": false, "PWD=/srv": false, "URL=https://example.com/a": false, "NODE_ENV=": false,
	} {
		if name, value, _ := strings.Cut(pair, "="); Secret(name, value) != want {
			t.Errorf("%s: want %t", pair, want)
		}
	}
}

func TestOrderPutsDependenciesFirst(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		specs := make([]*Spec, rapid.IntRange(0, 12).Draw(t, "apps"))
		for i := range specs {
			specs[i] = &Spec{Name: fmt.Sprint(i)}
			// Only lower numbers, so there is no cycle; -1 is not among the apps.
			for _, n := range rapid.SliceOfN(rapid.IntRange(-1, i-1), 0, 3).Draw(t, "dependencies") {
				specs[i].DependsOn = append(specs[i].DependsOn, fmt.Sprint(n))
			}
		}
		if same, _ := Order(specs); !slices.Equal(same, specs) {
			t.Fatal("a good order was changed")
		}
		ordered, err := Order(rapid.Permutation(specs).Draw(t, "order"))
		if err != nil || len(ordered) != len(specs) {
			t.Fatal(ordered, err)
		}
		for i, s := range ordered {
			if slices.ContainsFunc(ordered[i:], func(later *Spec) bool { return slices.Contains(s.DependsOn, later.Name) }) {
				t.Fatalf("%s comes before a dependency", s.Name)
			}
		}
	})
}

func TestOrderNamesACycle(t *testing.T) {
	_, err := Order([]*Spec{{Name: "a", DependsOn: []string{"b"}}, {Name: "b", DependsOn: []string{"c"}}, {Name: "c", DependsOn: []string{"b"}}})
	if !strings.Contains(fmt.Sprint(err), ": b → c → b is a cycle") {
		t.Error(err)
	}
}

func BenchmarkParse(b *testing.B) {
	s := parse(b, `"name":"a"`)
	for i := range 40 {
		s.ShellEnv = append(s.ShellEnv, fmt.Sprint("VARIABLE_", i, "=/some/value/of/a/usual/length"))
	}
	data := s.JSON()
	for b.Loop() {
		if _, err := Parse(data); err != nil {
			b.Fatal(err)
		}
	}
}
