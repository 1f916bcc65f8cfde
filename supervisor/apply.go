package supervisor

import (
	"slices"
	"strings"

	"github.com/pmgo/pmgo/app"
	"github.com/pmgo/pmgo/logs"
)

// apply does the least that gives the app its new settings.
func (c *change) apply() error {
	a, old := c.app, c.app.release
	if c.spec == nil {
		c.spec = old.Spec
	}
	differences := app.Diff(old.Spec, c.spec)
	// A reload that failed half way has left some instances behind.
	behind := slices.IndexFunc(a.slots, func(sl *slot) bool {
		return a.live[sl.instance] && len(app.Diff(sl.instance.release.Spec, old.Spec)) > 0
	})
	if len(differences) == 0 && behind >= 0 {
		differences = app.Diff(a.slots[behind].instance.release.Spec, c.spec)
	}
	switch {
	case len(differences) == 0:
		c.tell(Done, "unchanged")
		return nil
	case c.options().DryRun:
		c.tell(Done, "would change\n  %s", strings.Join(differences, "\n  "))
		return nil
	}
	for _, difference := range differences {
		c.tell(Underway, "%s", difference)
	}
	next, err := c.next()
	if err != nil {
		return err
	}
	if behind < 0 && onlyCountDiffers(old, next) {
		program := *old.Program
		program.Instances = next.Program.Instances
		return c.scaleTo(&Release{old.Revision, next.Spec, &program})
	}
	c.keeps = append(c.keeps, Stopped)
	return c.reloadAs(next)
}

func onlyCountDiffers(old, next *Release) bool {
	recounted := *next.Spec
	recounted.Instances = old.Spec.Instances
	return len(app.Diff(old.Spec, &recounted)) == 0 &&
		old.Program.Cluster == next.Program.Cluster && logs.Merged(old.Spec) == logs.Merged(next.Spec)
}
