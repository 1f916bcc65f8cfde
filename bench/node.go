package main

import (
	"fmt"
	"regexp"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pmgo/pmgo/e2e"
)

const (
	workers = 2
	clients = 32
	// warmUp lets V8 compile the hot path before the timed run.
	warmUp = time.Second
)

// nodeServer returns apps/server.js in cluster mode, on a free port.
func (s *site) nodeServer(name string, instances int) (a app, port int) {
	port = e2e.FreePort(s)
	return app{Name: name, Script: s.server(), Args: []string{s.fifo(), strconv.Itoa(port)}, Instances: instances}, port
}

func (s *site) launchWorkers() (port int) {
	a, port := s.nodeServer("web", workers)
	s.launch(a)
	return port
}

func (s *site) startWrk(port int, length time.Duration, connection string) *command {
	return s.spawn("wrk", "-t1", fmt.Sprint("-c", clients), fmt.Sprintf("-d%.0fs", length.Seconds()),
		"-H", "Connection: "+connection, "http://"+e2e.Address(port))
}

var wrkReport = regexp.MustCompile(`(?s)(\d+) requests in .*Requests/sec: +([\d.]+)`)

// finishWrk returns the number of answered requests, and their rate a second.
func (s *site) finishWrk(wrk *command) (requests, rate float64) {
	wrk.wait()
	text := wrk.output()
	found := wrkReport.FindStringSubmatch(text)
	if found == nil || found[1] == "0" {
		s.Fatalf("wrk got no answer:\n%s", text)
	}
	_, err := fmt.Sscan(found[1]+" "+found[2], &requests, &rate)
	s.check(err)
	return requests, rate
}

func (s *site) throughput(r row, connection string) {
	port := s.launchWorkers()
	s.finishWrk(s.startWrk(port, warmUp, connection))
	_, rate := s.finishWrk(s.startWrk(port, s.load, connection))
	s.record(r, rate/1000)
}

func newConnections(s *site) {
	s.throughput(row{table: headline, title: "New connections a second, 2 Node workers", unit: thousands, target: overPM2(2)}, "close")
}

func keepAlive(s *site) {
	s.throughput(row{table: further, title: "Keep-alive requests a second, 2 workers", unit: thousands, target: overPM2(1)}, "keep-alive")
}

func reloads(s *site) {
	load := e2e.Load{Port: s.launchWorkers(), Clients: clients / 2, Pause: time.Millisecond, Timeout: 5 * time.Second}
	fresh := e2e.StartLoad(s, load)
	load.KeepAlive = true
	kept := e2e.StartLoad(s, load)
	for range s.reloads {
		c := s.spawn(s.verb("reload", "web")...)
		s.awaitStarts(workers, c)
		c.wait()
	}
	// Old workers may still be draining.
	s.await("the old workers are gone", func() bool { return s.running() == workers })
	title := fmt.Sprintf("Requests lost in %d reloads", s.reloads)
	s.record(row{table: headline, title: title, unit: losses, target: atMost(0)}, float64(fresh.Stop().Failed+kept.Stop().Failed))
}

func blockedWorker(s *site) {
	port := s.launchWorkers()
	unblocked := make(chan error, 1)
	go func() { _, err := e2e.Get(port, "/block"); unblocked <- err }()
	s.awaitStarts(1, nil)
	load := e2e.StartLoad(s, e2e.Load{Port: port, Clients: 8, Pause: 5 * time.Millisecond})
	s.check(<-unblocked)
	tally := load.Stop()
	if tally.Failed > 0 {
		s.Fatalf("requests failed beside the blocked worker: %v", tally.Causes)
	}
	s.record(row{table: further, title: "Longest wait of a new connection, 1 worker of 2 blocked for 2 s", unit: worstMillis, target: atMost(150)}, ms(tally.Slowest))
}

// agentCost looks for a difference smaller than the machine's own drift. So a
// server with the agent and one without share one core at the same time, and
// each is judged by the processor time that it takes for a request.
func agentCost(s *site) {
	var apps [2]app
	var ports, pids [2]int
	var memory, cost [2]float64
	for i, agent := range []bool{false, true} {
		apps[i], ports[i] = s.nodeServer(fmt.Sprint("agent-", agent), 1)
		apps[i].Agent = &agent
		started, _ := s.launch(apps[i])
		pids[i] = started[0]
	}
	// The agent has then sent its first reports.
	time.Sleep(stableRun)
	for i, pid := range pids {
		memory[i] = pss(pid)
		s.pinToOneCore(pid)
	}
	for _, length := range []time.Duration{warmUp, s.load} {
		before := [2]time.Duration{cpuTime(pids[0]), cpuTime(pids[1])}
		runs := [2]*command{s.startWrk(ports[0], length, "keep-alive"), s.startWrk(ports[1], length, "keep-alive")}
		for i, wrk := range runs {
			requests, _ := s.finishWrk(wrk)
			cost[i] = (cpuTime(pids[i]) - before[i]).Seconds() / requests
		}
	}
	s.record(row{table: further, title: "Throughput that the agent costs", unit: percent, target: atMost(1)}, 100*(1-cost[0]/cost[1]))
	s.record(row{table: further, title: "Memory that the agent costs", unit: megabytes, target: atMost(3)}, memory[1]-memory[0])
}

// pinToOneCore moves a main thread to the first core that the benchmark may use.
func (s *site) pinToOneCore(pid int) {
	var allowed, one unix.CPUSet
	s.check(unix.SchedGetaffinity(0, &allowed))
	for core := 0; one.Count() == 0; core++ {
		if allowed.IsSet(core) {
			one.Set(core)
		}
	}
	s.check(unix.SchedSetaffinity(pid, &one))
}
