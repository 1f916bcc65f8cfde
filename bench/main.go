// Command bench runs the same work on pmgo, PM2, supervisord, Pebble and runit,
// and prints medians and ratios as Markdown. docs/performance.md gives the method.
//
//	go run ./bench -help
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

type options struct {
	works  []work
	peers  []*peer
	rounds int
	// These are the programs that are not on PATH.
	pmgo, pm2, pebble string
	scale
}

// scale is how much work is done.
type scale struct {
	apps, logLines, logBytes int
	sizes                    []int
	// An idle supervisor gets settle to finish starting, and is watched for window.
	settle, window time.Duration
	// load is one run of wrk, which takes whole seconds.
	load    time.Duration
	reloads int
	// repeatFor is how long one command is timed over and over.
	repeatFor time.Duration
	// patience is how long a timed verb may take.
	patience time.Duration
}

var (
	fullScale = scale{
		apps: 100, logLines: 1e6, logBytes: 1e9, sizes: []int{1, 100, 1000},
		settle: 10 * time.Second, window: 30 * time.Second, load: 2 * time.Second,
		reloads: 5, repeatFor: 400 * time.Millisecond,
	}
	quickScale = scale{
		apps: 3, logLines: 1e4, logBytes: 1e6, sizes: []int{1, 3},
		window: 200 * time.Millisecond, load: time.Second, reloads: 1,
	}
)

func main() {
	log.SetFlags(0)
	o, err := parse(os.Args[1:])
	switch dir := os.Getenv(scratchVar); {
	case err != nil:
	case dir == "":
		var code int
		if code, err = guard(o); err == nil {
			os.Exit(code)
		}
	default:
		err = run(o, dir, os.Stdout)
	}
	if err != nil {
		log.Fatal("error: ", err)
	}
}

func parse(args []string) (o options, err error) {
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	workNames := flags.String("work", mainTable, "`names` of works or groups, with commas between, or all:"+workHelp())
	peerNames := flags.String("peers", "pmgo,pm2,supervisord,pebble,runit", "`names` of the supervisors to run")
	sizes := flags.String("sizes", "", "`counts` of apps for the wide tables (default 1,100,1000)")
	patience := flags.Duration("patience", 20*time.Second, "how long a timed verb may take")
	quick := flags.Bool("quick", false, "use tiny sizes and one round, to see that the benchmark works")
	flags.IntVar(&o.rounds, "rounds", 0, "how often to run each work (default: each has its own count)")
	flags.StringVar(&o.pm2, "pm2", "", "`path` of an installed pm2 (default: install "+pm2Package+" from npm)")
	flags.StringVar(&o.pebble, "pebble", "", "`path` of an installed pebble (default: go install "+pebblePackage+")")
	flags.StringVar(&o.pmgo, "pmgo", "", "`path` of a built pmgo (default: build the checkout)")
	_ = flags.Parse(args)
	if flags.NArg() > 0 {
		return o, fmt.Errorf("unexpected argument %q; name works with -work", flags.Arg(0))
	}
	if o.rounds < 0 || *patience <= 0 {
		return o, errors.New("-rounds and -patience must be above zero")
	}
	if o.scale = fullScale; *quick {
		o.scale, o.rounds = quickScale, cmp.Or(o.rounds, 1)
	}
	o.patience = *patience
	if *sizes != "" {
		if o.sizes, err = parseSizes(*sizes); err != nil {
			return o, err
		}
	}
	o.works, err = choose("work", *workNames, works, func(w work) []string { return []string{w.name, w.group, "all"} })
	if err != nil {
		return o, err
	}
	o.peers, err = choose("peer", *peerNames, peers, func(p *peer) []string { return []string{strings.ToLower(p.name)} })
	if err != nil {
		return o, err
	}
	o.peers = slices.DeleteFunc(o.peers, func(p *peer) bool {
		return !slices.ContainsFunc(o.works, func(w work) bool { return w.suits(p) })
	})
	if len(o.peers) == 0 {
		return o, errors.New("none of these peers can do that work; see -help")
	}
	return o, nil
}

func parseSizes(list string) (sizes []int, err error) {
	for word := range strings.SplitSeq(list, ",") {
		size, err := strconv.Atoi(word)
		if err != nil || size < 1 {
			return nil, fmt.Errorf("cannot use size %q; give counts such as 1,100", word)
		}
		sizes = append(sizes, size)
	}
	slices.Sort(sizes)
	return slices.Compact(sizes), nil
}

// choose keeps the items that a list with commas names, in their own order.
func choose[T any](kind, list string, items []T, namesOf func(T) []string) ([]T, error) {
	wanted := strings.Split(strings.ToLower(list), ",")
	for _, name := range wanted {
		if !slices.ContainsFunc(items, func(item T) bool { return slices.Contains(namesOf(item), name) }) {
			return nil, fmt.Errorf("unknown %s %q; see -help", kind, name)
		}
	}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool {
		return !slices.ContainsFunc(namesOf(item), func(name string) bool { return slices.Contains(wanted, name) })
	}), nil
}

func run(o options, dir string, out io.Writer) error {
	if err := confine(); err != nil {
		return err
	}
	b := &bench{options: o, dir: dir}
	for _, w := range o.works {
		began := time.Now()
		b.perform(w)
		log.Printf("%s took %.0f s", w.name, time.Since(began).Seconds())
	}
	fmt.Fprintln(out, b.conditions())
	b.results.print(out)
	if b.failures > 0 {
		return fmt.Errorf("%d runs failed, and are left out of the tables; the causes are above", b.failures)
	}
	return nil
}
