package main

import (
	"strings"
	"testing"
)

func TestDamagedLines(t *testing.T) {
	const stamp = "2027-01-02T03:04:05: "
	one, two, three := stamp+logLine(1)+"\n", stamp+logLine(2)+"\n", stamp+logLine(3)+"\n"
	for name, c := range map[string]struct {
		log  string
		want int
	}{
		"whole":     {one + two + three, 0},
		"lost":      {one + three, 1},
		"repeated":  {one + two + two + three, 1},
		"unstamped": {one + logLine(2) + "\n" + three, 1},
		"torn":      {one + two[:40] + "\n" + stamp + two[40:] + three, 1},
		"empty":     {"", 3},
	} {
		if got := damaged(strings.NewReader(c.log), 3); got != c.want {
			t.Errorf("%s: %d damaged, want %d", name, got, c.want)
		}
	}
}

func TestTables(t *testing.T) {
	var r results
	add := func(to row, p *peer, values ...float64) {
		for _, value := range values {
			r.add(to, p.name, sample{value: value})
		}
	}
	start := row{table: headline, title: "Start", unit: millis, target: overPM2(5).andRunit()}
	add(start, pmgo, 900, 10, 20)
	add(start, pm2, 1200)
	add(start, runit, 19.5)
	lost := row{table: headline, title: "Lost", unit: losses, target: atMost(0)}
	add(lost, pmgo, 0, 0, 1)
	rate := row{table: headline, title: "Rate", unit: thousands, target: overPM2(2)}
	add(rate, pmgo, 20)
	add(rate, pm2, 8)
	stop := row{table: allApps, title: "Stop", size: 10, unit: millis, target: overPM2(2)}
	add(stop, pmgo, 10)
	add(stop, pm2, 100)
	stop.size = 100
	add(stop, pmgo, 200)
	r.add(stop, pm2.name, sample{value: 20000, cutShort: true})

	var out strings.Builder
	r.print(&out)
	const want = `
### Side by side

| Work | pmgo | PM2 | runit | Against PM2 | Target | Met |
|---|---|---|---|---|---|---|
| Start | 20 ms | 1,200 ms | 19.5 ms | 60x | 5x PM2, and ahead of runit | **no** |
| Lost | 1 |  |  |  | 0 | **no** |
| Rate | 20 k | 8 k |  | 2.5x | 2x PM2 | yes |

### Verbs on every app

| Work | pmgo, 10 apps | PM2, 10 apps | pmgo, 100 apps | PM2, 100 apps | Growth | Met |
|---|---|---|---|---|---|---|
| Stop | 10 ms | 100 ms (10x) | 200 ms | over 20,000 ms (over 100x) | 20x | **no** |
`
	if out.String() != want {
		t.Errorf("got:\n%s\nwant:\n%s", &out, want)
	}
}
