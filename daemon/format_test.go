package daemon

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/pmgo/pmgo/internal/store"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// holds reports whether now has all of then, and perhaps more keys.
func holds(now, then any) bool {
	switch then := then.(type) {
	case map[string]any:
		now, _ := now.(map[string]any)
		for key, value := range then {
			if !holds(now[key], value) {
				return false
			}
		}
		return true
	case []any:
		now, _ := now.([]any)
		return slices.EqualFunc(now, then, holds)
	}
	return reflect.DeepEqual(now, then)
}

// The file has a value in every field that the format began with. It is never
// made again: each later format adds a file beside it.
func TestFormat1OpensWhole(t *testing.T) {
	packed, path := must(os.Open("testdata/format1.db.gz")), filepath.Join(t.TempDir(), "pmgo.db")
	defer packed.Close()
	must(0, os.WriteFile(path, must(io.ReadAll(must(gzip.NewReader(packed)))), 0o600))
	s, apps, err := store.Open(path, false)
	defer must(s, err).Close()

	all := slices.Concat(apps, must(s.List(store.Saved)).Apps, must(s.List(store.Aside)).Apps)
	for i, record := range must(parseRecords(all)) {
		var then, now any
		must(0, json.Unmarshal(all[i], &then))
		must(0, json.Unmarshal(must(json.Marshal(record)), &now))
		if !holds(now, then) {
			t.Errorf("%v\nwas read as\n%v", then, now)
		}
	}
	if events, _ := s.Events(0, 9, nil); len(all) != 3 || len(events) != 1 || events[0].Exit.Signal != "SIGKILL" {
		t.Errorf("it has %d records, and the events %v", len(all), events)
	}
}
