package monit

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/pmgo/pmgo/internal/ui"
	pb "github.com/pmgo/pmgo/proto"
)

// row is an app, or one instance of an app that has several.
type row struct {
	// figures are the instance's own, or the app's totals.
	figures *pb.Instance
	members []*pb.Instance
	// branch is the tree drawing in front of an instance; an app has none.
	branch string
}

func (r row) isApp() bool { return r.branch == "" }

func (r row) label() string {
	if r.isApp() {
		return ui.Clean(r.figures.Name)
	}
	return ui.Clean(r.figures.Name) + ":" + strconv.Itoa(int(r.figures.Id))
}

// appList is the table of apps, with its filter, order and cursor.
type appList struct {
	instances []*pb.Instance
	filter    string
	order     int
	folded    map[string]bool

	rows   []row
	cursor int
	top    int // the first row on the screen
}

func (l *appList) sortField() string {
	fields := []string{"name", "cpu", "memory", "loop", "restarts"}
	return fields[l.order%len(fields)]
}

func (l *appList) selected() (row, bool) {
	if len(l.rows) == 0 {
		return row{}, false
	}
	return l.rows[l.cursor], true
}

// target names the selection to the daemon.
func (l *appList) target() string {
	r, ok := l.selected()
	if !ok {
		return ""
	}
	// The daemon would take an id for a name or namespace that is spelt the
	// same, so the instance's app is as near as one can get.
	id := strconv.Itoa(int(r.figures.Id))
	if r.isApp() || slices.ContainsFunc(l.instances, func(in *pb.Instance) bool { return in.Name == id || in.Namespace == id }) {
		return r.figures.Name
	}
	return id
}

// arrange rebuilds the rows, and keeps the cursor on what it had selected.
func (l *appList) arrange() {
	was, had := l.selected()
	byName := map[string][]*pb.Instance{}
	for _, in := range l.instances {
		if l.passes(in) {
			byName[in.Name] = append(byName[in.Name], in)
		}
	}
	by := ui.Order(l.sortField())
	if ascending := by; l.sortField() != "name" {
		by = func(a, b *pb.Instance) int { return ascending(b, a) }
	}
	apps := make([]row, 0, len(byName))
	for _, members := range byName {
		slices.SortStableFunc(members, by)
		apps = append(apps, row{figures: total(members), members: members})
	}
	slices.SortFunc(apps, func(a, b row) int {
		return cmp.Or(by(a.figures, b.figures), strings.Compare(a.figures.Name, b.figures.Name))
	})
	l.rows = l.rows[:0]
	for _, app := range apps {
		l.rows = append(l.rows, app)
		if len(app.members) == 1 || l.folded[app.figures.Name] {
			continue
		}
		for i, in := range app.members {
			l.rows = append(l.rows, row{in, app.members[i : i+1], "├"})
		}
		l.rows[len(l.rows)-1].branch = "└"
	}
	if had && !l.passes(was.members[0]) {
		l.cursor = 0
	}
	l.move(0)
	for i, r := range l.rows {
		// An instance that has gone leaves the cursor on its app.
		if had && r.figures.Name == was.figures.Name && (r.isApp() || !was.isApp() && r.figures.Id == was.figures.Id) {
			l.cursor = i
		}
	}
}

func (l *appList) passes(in *pb.Instance) bool {
	return contains(in.Name, l.filter) || in.Namespace != "default" && contains(in.Namespace, l.filter) || condition(in).Text == l.filter
}

func (l *appList) move(by int) { l.cursor = max(min(l.cursor+by, len(l.rows)-1), 0) }

// fold hides or shows the selected app's instances.
func (l *appList) fold() {
	if r, ok := l.selected(); ok {
		l.folded[r.figures.Name] = !l.folded[r.figures.Name]
		l.arrange()
	}
}

// nextSick moves to the next instance in trouble, or to the app that hides it.
func (l *appList) nextSick(now int64) bool {
	sick := func(in *pb.Instance) bool {
		return condition(in).Style == ui.Alarm || in.Status == "waiting restart" || failedLately(in.LastExit, now)
	}
	for step := 1; step <= len(l.rows); step++ {
		i := (l.cursor + step) % len(l.rows)
		r := l.rows[i]
		if (len(r.members) == 1 || l.folded[r.figures.Name]) && slices.ContainsFunc(r.members, sick) {
			l.cursor = i
			return true
		}
	}
	return false
}

// condition is the worst that can be said of an instance, in a word.
func condition(in *pb.Instance) ui.Cell {
	if in.Loop.GetBlockedMs() > 0 {
		return ui.Cell{Text: "blocked", Style: ui.Alarm}
	}
	status := ui.Status(in)
	if in.Status == "waiting restart" {
		status.Text = "waiting"
	}
	return status
}

// failedLately gives away an instance that is online again after each failure.
func failedLately(exit *pb.Exit, now int64) bool {
	return ui.Failure(exit) && now-exit.Time < longestWindow.Milliseconds()
}

// total adds instances up: amounts are summed, the loop is the worst one's,
// and the uptime the youngest one's.
func total(members []*pb.Instance) *pb.Instance {
	if len(members) == 1 {
		return members[0]
	}
	sum := &pb.Instance{Name: members[0].Name, Cluster: members[0].Cluster}
	for _, in := range members {
		sum.Pid = max(sum.Pid, in.Pid)
		sum.StartedAt = max(sum.StartedAt, in.StartedAt)
		sum.Restarts += in.Restarts
		sum.UnstableRestarts += in.UnstableRestarts
		sum.CpuPercent += in.CpuPercent
		sum.MemoryBytes += in.MemoryBytes
		sum.HeapBytes += in.HeapBytes
		sum.Connections += in.Connections
		if sum.Loop == nil || cmp.Or(cmp.Compare(in.Loop.GetBlockedMs(), sum.Loop.BlockedMs), cmp.Compare(ui.LoopMs(in), ui.LoopMs(sum))) > 0 {
			sum.Loop = in.Loop
		}
		if in.LastExit.GetTime() > sum.LastExit.GetTime() {
			sum.LastExit = in.LastExit
		}
		if len(sum.Addresses) == 0 {
			sum.Addresses = in.Addresses
		}
	}
	return sum
}

// status is the row's condition, or how many are online when they differ.
func (r row) status() ui.Cell {
	first, online, same := condition(r.members[0]), 0, true
	for _, in := range r.members {
		is := condition(in)
		same = same && is == first
		if is.Text == "online" {
			online++
		}
	}
	if same {
		return first
	}
	return ui.Cell{Text: strconv.Itoa(online) + "/" + strconv.Itoa(len(r.members)) + " up", Style: ui.Yellow}
}

func contains(text, part string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(part))
}

// count is an app's number of instances, whatever the filter hides.
func (l *appList) count(name string) (n int) {
	for _, in := range l.instances {
		if in.Name == name {
			n++
		}
	}
	return n
}
