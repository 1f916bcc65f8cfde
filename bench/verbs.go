package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
)

// fleet is a site with a given number of apps.
type fleet struct {
	*site
	size int
}

func atEachSize(job func(fleet)) func(*bench, []*peer) {
	return func(b *bench, peers []*peer) {
		for _, size := range b.sizes {
			b.inTurn(peers, func(s *site) { job(fleet{s, size}) })
		}
	}
}

// verb is a command line of both pmgo and PM2, and what shows that it worked.
type verb struct {
	line   string
	prints string
	// starts is how many apps it starts, and adds how many more then run.
	starts, adds int
	// PM2 lacks an own verb.
	own bool
}

func (f fleet) row(t *table, title string) row {
	return row{table: t, title: title, size: f.size, unit: millis, target: overPM2(2)}
}

// do times a whole command, or until its last app runs if that is later.
func (f fleet) do(v verb) time.Duration {
	before := f.running()
	c := f.spawn(f.verb(strings.Fields(v.line)...)...)
	_, last := f.awaitStarts(v.starts, c)
	took := max(c.wait(), last.Sub(c.began))
	if text := c.output(); !strings.Contains(text, v.prints) {
		f.Fatalf("%s did not print %q:\n%.1000s", c.cmd, v.prints, text)
	}
	// Nothing else is timed while a replaced app is still on its way out.
	if err := attempt(func() { f.await("", func() bool { return f.running() == before+v.adds }) }); err != nil {
		f.Fatalf("%d apps run after %s, and %d should", f.running(), c.cmd, before+v.adds)
	}
	return took
}

// cycle times verbs that together leave the apps as they were, over and over.
// A verb that outlasts the patience is shown as such, and ends the cycle with
// the apps in an unknown state.
func (f fleet) cycle(t *table, verbs ...verb) error {
	defer func(limit time.Duration) { f.limit = limit }(f.limit)
	f.limit = f.patience
	var under row
	err := attempt(func() {
		f.again(func() {
			for _, v := range verbs {
				under = f.row(t, "`"+v.line+"`")
				f.record(under, ms(f.do(v)))
			}
		})
	})
	if errors.Is(err, errTooSlow) {
		f.results.add(under, f.peer.name, sample{value: ms(f.patience), cutShort: true})
	}
	return err
}

// timeVerbs times the verbs that read, or that change one app among many.
func timeVerbs(f fleet) {
	f.launch(f.probes(f.size)...)
	f.check(os.Symlink(f.probe(), f.path("extra")))
	last := fmt.Sprint("app", f.size-1)
	for _, verbs := range [][]verb{
		{{line: "ping", prints: "pong"}},
		{{line: "list", prints: last}},
		{{line: "jlist", prints: last}},
		// PM2 prints only the first hundred.
		{{line: "prettylist", prints: "app0"}},
		{{line: "describe app0", prints: "online"}},
		{{line: "pid app0"}},
		{{line: "id app0", prints: "0"}},
		{{line: "env 0", prints: "PATH"}},
		{{line: "logs app0 --nostream"}},
		{{line: "flush app0"}},
		{{line: "reloadLogs"}},
		{{line: "reset app0"}},
		{{line: "sendSignal SIGUSR1 app0"}},
		{{line: "send 0 hello"}},
		{{line: "save"}},
		{{line: "events", prints: "app", own: true}},
		{{line: "metrics", prints: last, own: true}},
		{{line: "validate " + ecosystemFile, own: true}},
		{{line: "apply " + ecosystemFile, own: true}},
		{{line: "restart app0", starts: 1}},
		{{line: "reload app0", starts: 1}},
		{{line: "stop app0", adds: -1}, {line: "start app0", starts: 1, adds: 1}},
		{{line: "scale app0 2", starts: 1, adds: 1}, {line: "scale app0 1", adds: -1}},
		{{line: "start ./extra -- fifo", starts: 1, adds: 1}, {line: "delete extra", adds: -1}},
	} {
		if !verbs[0].own || f.peer == pmgo {
			f.check(f.cycle(oneApp, verbs...))
		}
	}
}

// computedConfig cannot be read without running it.
const computedConfig = `module.exports = {
  apps: Array.from({ length: %d }, (_, i) => ({ name: 'app' + i, script: %q, args: [%q] })),
};
`

func timeScriptConfig(f fleet) {
	f.write("ecosystem.config.js", fmt.Sprintf(computedConfig, f.size, f.probe(), f.fifo()))
	f.sync()
	start := verb{line: "start ecosystem.config.js", starts: f.size, adds: f.size}
	f.record(f.row(allApps, "`"+start.line+"`, no daemon"), ms(f.do(start)))
}

// timeFleet times what touches every app. Each step begins where the last ended.
func timeFleet(f fleet) {
	all := f.size
	f.peer.configure(f.site, f.probes(all))
	f.sync()
	startJSON := verb{line: "start " + ecosystemFile, starts: all, adds: all}
	// pmgo's update restarts no app.
	update := verb{line: "update"}
	if f.peer == pm2 {
		update.starts = all
	}

	f.record(f.row(allApps, "`"+startJSON.line+"`, no daemon"), ms(f.do(startJSON)))
	f.record(row{table: allApps, title: "Apps running, under a soft limit of 1,024 descriptors", size: all, unit: count}, float64(f.running()))
	time.Sleep(f.settle / 5)
	f.record(row{table: allApps, title: "Memory", size: all, unit: megabytes}, pss(f.supervisorPids()...))
	f.run(f.verb("save")...)
	f.record(f.row(allApps, "Restoring at boot"), ms(f.boot()))

	var err error
	for _, verbs := range [][]verb{
		{{line: "restart all", starts: all}},
		{update},
		{{line: "stop all", adds: -all}, {line: "start all", starts: all, adds: all}},
		{{line: "delete all", adds: -all}, startJSON},
		{{line: "kill", adds: -all}, {line: "resurrect", starts: all, adds: all}},
	} {
		if err != nil {
			f.boot()
		}
		if err = f.cycle(allApps, verbs...); !errors.Is(err, errTooSlow) {
			f.check(err)
		}
	}
}

// boot cuts the power, and times what the supervisor's systemd unit would run.
func (f fleet) boot() time.Duration {
	killBelow(os.Getppid())
	f.sync()
	for len(f.starts) > 0 {
		<-f.starts
	}
	clear(f.appPids)
	command := "daemon"
	if f.peer == pm2 {
		command = "resurrect"
	}
	c := f.spawn(f.verb(command)...)
	_, last := f.awaitStarts(f.size, c)
	// The next verb must not pay for the rest of the boot.
	if f.peer == pm2 {
		c.wait()
	}
	f.await("every app is online", func() bool { return strings.Count(f.run(f.verb("jlist")...), `"online"`) >= f.size })
	return last.Sub(c.began)
}
