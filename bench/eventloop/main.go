// Command eventloop compares package eventloop with Node and with goja_nodejs,
// and prints medians and ratios. From the root of the checkout:
//
//	go run -C bench/eventloop .
//
// It is a module of its own so that pmgo does not depend on goja.
package main

import (
	"bufio"
	_ "embed"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"
)

//go:embed node.js
var nodeScript string

// cost is that of one operation, in nanoseconds. Processor time counts every
// thread, so it includes the garbage collector's.
type cost struct{ wall, cpu, allocations float64 }

func main() {
	rounds := flag.Int("rounds", 9, "timed runs of each workload, after one to warm up")
	only := flag.String("run", "", "run only the workloads whose name contains this")
	program := flag.String("node", "node", "the Node to compare with")
	flag.Parse()
	if err := compare(*program, *only, max(*rounds, 1)); err != nil {
		log.Fatal(err)
	}
}

func compare(program, only string, rounds int) error {
	node, err := startNode(program)
	if err != nil {
		return fmt.Errorf("cannot start %q: %w; install Node or name it with -node", program, err)
	}
	defer node.stop()
	fmt.Printf("%s, Node %s, %d processors; medians of %d runs, in ns for each operation\n\n",
		runtime.Version(), node.version, runtime.GOMAXPROCS(0), rounds)

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "work\tpeer\tours\ttheirs\tratio\tour CPU\ttheir CPU\tratio\tour allocations")
	for _, w := range workloads() {
		if !strings.Contains(w.name, only) {
			continue
		}
		peer, runPeer := "Node", func() (cost, error) { return node.measure(w) }
		if w.goja != nil {
			peer, runPeer = "goja_nodejs", func() (cost, error) { return measure(w.operations, w.goja), nil }
		}
		var ours, theirs []cost
		// Turn about, so that a change in the machine's load hits both.
		for range rounds + 1 {
			their, err := runPeer()
			if err != nil {
				return err
			}
			ours, theirs = append(ours, measure(w.operations, w.ours)), append(theirs, their)
		}
		our, their := medians(ours[1:]), medians(theirs[1:])
		fmt.Fprintf(table, "%s\t%s\t%.1f\t%.1f\t%.1fx\t%.1f\t%.1f\t%.1fx\t%.2f\n", w.name, peer,
			our.wall, their.wall, their.wall/our.wall, our.cpu, their.cpu, their.cpu/our.cpu, our.allocations)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	if strings.Contains("delay monitoring", only) {
		compareMonitoring(40 * rounds)
	}
	return nil
}

// compareMonitoring uses turns that do nothing, where monitoring weighs most.
// The difference is far below the noise of one run, so it takes many pairs.
func compareMonitoring(pairs int) {
	const turns = 50_000
	var ratios []float64
	for pair := range pairs {
		var took [2]float64
		for _, monitored := range []int{pair % 2, 1 - pair%2} {
			took[monitored] = measure(turns, emptyTurns(monitored == 1)).wall
		}
		ratios = append(ratios, took[1]/took[0])
	}
	fmt.Printf("\ndelay monitoring adds %+.2f%% to an empty turn (median of %d pairs)\n", 100*(median(ratios)-1), pairs)
}

func measure(operations int, run workFunc) cost {
	runtime.GC()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start, used := time.Now(), processorTime()
	waited := run(operations)
	wall, cpu := time.Since(start)-waited, processorTime()-used
	runtime.ReadMemStats(&after)
	n := float64(operations)
	return cost{float64(wall) / n, float64(cpu) / n, float64(after.Mallocs-before.Mallocs) / n}
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // cannot fail for oneself
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func medians(costs []cost) cost {
	var wall, cpu, allocations []float64
	for _, c := range costs {
		wall, cpu, allocations = append(wall, c.wall), append(cpu, c.cpu), append(allocations, c.allocations)
	}
	return cost{median(wall), median(cpu), median(allocations)}
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

// node is one process for the whole run, so that its compiler is warm.
type node struct {
	cmd     *exec.Cmd
	orders  io.WriteCloser
	answers *bufio.Reader
	version string
}

func startNode(program string) (n *node, err error) {
	n = &node{cmd: exec.Command(program, "-e", nodeScript)}
	n.cmd.Stderr = os.Stderr
	if n.orders, err = n.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	answers, err := n.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	n.answers = bufio.NewReader(answers)
	if err := n.cmd.Start(); err != nil {
		return nil, err
	}
	_, err = fmt.Fscanln(n.answers, &n.version)
	return n, err
}

func (n *node) measure(w workload) (c cost, err error) {
	fmt.Fprintf(n.orders, "%s\t%d\n", w.name, w.operations)
	if _, err := fmt.Fscanln(n.answers, &c.wall, &c.cpu); err != nil {
		return c, fmt.Errorf("cannot run %q on Node: %w", w.name, err)
	}
	return c, nil
}

func (n *node) stop() {
	n.orders.Close()
	_ = n.cmd.Wait() // its errors went to stderr
}
