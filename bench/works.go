package main

import (
	"cmp"
	"fmt"
	"slices"
	"syscall"
	"time"
)

// work is one thing to measure. It runs in rounds, and in each the peers take
// turns, so that a slow spell of the machine meets them all.
type work struct {
	name, group, about string
	// only is empty if every peer can do the work.
	only   []*peer
	needs  []string
	rounds int
	round  func(*bench, []*peer)
}

// The groups of works.
const (
	mainTable = "main"
	moreTable = "more"
	wideTable = "wide"
)

var (
	pmgoAndPM2 = []*peer{pmgo, pm2}
	nodeAndWrk = []string{"node", "wrk"}
)

var works = []work{
	{"first", mainTable, "no daemon to one app", nil, nil, 7, each(firstApp)},
	{"many", mainTable, "no daemon to 100 apps", nil, nil, 5, each(manyApps)},
	{"list", mainTable, "list 100 apps", nil, nil, 2, each(listApps)},
	{"respawn", mainTable, "SIGKILL to replacement", nil, nil, 2, each(respawn)},
	{"idle", mainTable, "memory and idle CPU", nil, nil, 3, idle},
	{"logs", mainTable, "timestamped log lines", []*peer{pmgo, pm2, runit}, nil, 3, each(flood)},
	{"connections", mainTable, "new connections", pmgoAndPM2, nodeAndWrk, 7, each(newConnections)},
	{"reloads", mainTable, "requests lost in reloads", pmgoAndPM2, []string{"node"}, 1, each(reloads)},

	{"keepalive", moreTable, "keep-alive throughput", pmgoAndPM2, nodeAndWrk, 7, each(keepAlive)},
	{"blocked", moreTable, "waits beside a blocked worker", pmgoAndPM2, []string{"node"}, 3, each(blockedWorker)},
	{"agent", moreTable, "the Node agent's cost", []*peer{pmgo}, nodeAndWrk, 25, each(agentCost)},
	{"monit", moreTable, "the CPU of an open dashboard", pmgoAndPM2, nil, 1, each(openDashboard)},

	{"verbs", wideTable, "each verb as a whole command", pmgoAndPM2, nil, 1, atEachSize(timeVerbs)},
	{"fleet", wideTable, "verbs on all apps, update, boot, memory", pmgoAndPM2, nil, 1, atEachSize(timeFleet)},
	{"jsconfig", wideTable, "starting from a JavaScript config", pmgoAndPM2, []string{"node"}, 1, atEachSize(timeScriptConfig)},
	{"grpc", wideTable, "the main gRPC calls", []*peer{pmgo}, nil, 1, atEachSize(timeCalls)},
	{"tail", wideTable, "logs --lines on a 1 GB file", pmgoAndPM2, nil, 1, each(tail)},
}

func workHelp() (text string) {
	for _, w := range works {
		text += fmt.Sprintf("\n  %-5s %-12s %s", w.group, w.name, w.about)
	}
	return text + "\n"
}

func each(job func(*site)) func(*bench, []*peer) {
	return func(b *bench, peers []*peer) { b.inTurn(peers, job) }
}

func (w work) suits(p *peer) bool { return w.only == nil || slices.Contains(w.only, p) }

func (b *bench) perform(w work) {
	peers := slices.DeleteFunc(slices.Clone(b.peers), func(p *peer) bool { return !w.suits(p) })
	for range cmp.Or(b.rounds, w.rounds) {
		w.round(b, peers)
		slices.Reverse(peers)
	}
}

func firstApp(s *site) {
	_, took := s.launch(s.probes(1)...)
	s.record(row{table: headline, title: "No daemon to first app running", unit: millis, target: overPM2(15)}, ms(took))
}

func manyApps(s *site) {
	_, took := s.launch(s.probes(s.apps)...)
	title := fmt.Sprintf("No daemon to %d apps running", s.apps)
	s.record(row{table: headline, title: title, unit: millis, target: overPM2(5).andRunit()}, ms(took))
}

func listApps(s *site) {
	apps := s.probes(s.apps)
	s.launch(apps...)
	time.Sleep(stableRun)
	r := row{table: headline, title: fmt.Sprintf("`list`, %d apps", s.apps), unit: millis, target: overPM2(15)}
	s.again(func() { s.record(r, ms(s.timeRun(apps[len(apps)-1].Name, s.peer.list(s, apps)...))) })
}

// stableRun outlasts the second within which each supervisor takes an exit for
// a crash loop, and holds the next start back.
const stableRun = 1300 * time.Millisecond

func respawn(s *site) {
	pids, _ := s.launch(s.probes(min(s.apps, 7))...)
	time.Sleep(stableRun)
	for _, pid := range pids {
		began := time.Now()
		s.check(syscall.Kill(pid, syscall.SIGKILL))
		_, at := s.awaitStarts(1, nil)
		s.record(row{table: headline, title: "SIGKILL to replacement running", unit: millis, target: overPM2(3).andRunit()}, ms(at.Sub(began)))
		// Let the supervisor finish its bookkeeping.
		time.Sleep(100 * time.Millisecond)
	}
}

// idle watches all peers at once. They do not disturb each other, and that
// affords a window long enough for their slowest timers.
func idle(b *bench, peers []*peer) {
	var sites []*site
	for _, p := range peers {
		s := &site{bench: b, peer: p}
		defer s.close()
		if s.try(func() { s.open(); s.launch(s.probes(b.apps)...) }) {
			sites = append(sites, s)
		}
	}
	time.Sleep(b.settle)
	var readings []func()
	for _, s := range sites {
		s.try(func() {
			pids := s.supervisorPids()
			share := cpuMeter(pids...)
			readings = append(readings, func() {
				rate := 1000 * share()
				s.record(row{table: headline, title: fmt.Sprintf("Memory, %d apps", b.apps), unit: megabytes, target: overPM2(3).andRunit()}, pss(pids...))
				s.record(row{table: headline, title: fmt.Sprintf("Idle CPU, %d apps", b.apps), unit: cpuRate, target: overPM2(4)}, rate)
			})
		})
	}
	time.Sleep(b.window)
	for _, read := range readings {
		read()
	}
}
