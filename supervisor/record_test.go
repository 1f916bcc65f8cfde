package supervisor

import (
	"testing"

	"github.com/pmgo/pmgo/app"
)

func TestEveryStoredReleaseGetsDefaults(t *testing.T) {
	record, err := ParseRecord([]byte(`{"revision": 2, "spec": {"name": "a"}, "earlier": [{"revision": 1, "spec": {"name": "a"}}]}`))
	if err != nil {
		t.Fatal(err)
	}
	want := app.New()
	want.Name = "a"
	for _, release := range []*Release{&record.Release, record.Earlier[0]} {
		if differences := app.Diff(want, release.Spec); len(differences) > 0 {
			t.Errorf("revision %d has %v", release.Revision, differences)
		}
	}
}
