package eventloop_test

import "math/rand/v2"

// A program is a series of stages. The callback that ends one stage starts the
// next, and a stage mixes only sources that Node keeps in a defined order:
//
//   - immediates alone, nested to any depth;
//   - timers and intervals of one delay alone, nested to any depth;
//   - one file read;
//   - and, inside a read's callback, immediates beside either timers or a read.
//
// Ticks, microtasks and promises go anywhere, and promises cross stages.
type program []stage

type stage struct {
	Callbacks int `json:"callbacks"` // how many of its timers, immediates and reads will run
	Ops       ops `json:"ops"`
}

type ops []op

// op is one statement. Interpreters are in order_test.go and testdata/order.js.
type op struct {
	Kind  string `json:"kind"`
	ID    int    `json:"id"`
	A     int    `json:"a"` // picks a promise, or counts repeats
	B     int    `json:"b"`
	Fails bool   `json:"fails"`
	Body  ops    `json:"body,omitempty"`
}

type generator struct {
	*rand.Rand
	ids       int
	callbacks int
}

func generate(seed uint64) program {
	g := generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	var p program
	for inRead := false; len(p) < 2 || len(p) < 6 && g.IntN(4) > 0; {
		g.callbacks = 0
		var body ops
		switch source := g.pick("immediate", "timeout", "read"); source {
		case "read":
			body = append(g.block(2, ""), g.bury(g.callback("read", 2, "")))
		default:
			body = append(g.block(3, source), g.bury(g.callback(source, 2, source)))
			if source == "immediate" {
				inRead = false
			}
		}
		for i := 0; inRead && i < 1+g.IntN(3); i++ {
			body = append(body, g.bury(g.callback("immediate", 2, "")))
		}
		g.Shuffle(len(body), func(i, j int) { body[i], body[j] = body[j], body[i] })
		p = append(p, stage{Callbacks: g.callbacks, Ops: body})
		inRead = body.has("read")
	}
	return p
}

func (list ops) has(kind string) bool {
	for _, o := range list {
		if o.Kind == kind || o.Body.has(kind) {
			return true
		}
	}
	return false
}

func (g *generator) pick(kinds ...string) string { return kinds[g.IntN(len(kinds))] }

func (g *generator) op(kind string, body ops) op {
	g.ids++
	return op{Kind: kind, ID: g.ids, A: g.IntN(4), B: g.IntN(12), Fails: g.IntN(4) == 0, Body: body}
}

// bury nests o in callbacks that are certain to run.
func (g *generator) bury(o op) op {
	for g.IntN(2) == 0 {
		o = g.op(g.pick("tick", "microtask", "promise"), ops{o})
	}
	return o
}

// callback is an op that waits for a phase. With Fails, an immediate or a
// timeout also sets a second one behind itself, and clears that when it runs.
func (g *generator) callback(kind string, depth int, nested string) op {
	o := g.op(kind, g.block(depth, nested))
	g.callbacks++
	if kind == "timeout" && g.IntN(4) == 0 {
		o.Kind = "interval"
		g.callbacks += o.A
	}
	return o
}

// block may hold callbacks from the given source, if there is one.
func (g *generator) block(depth int, source string) (list ops) {
	if depth == 0 {
		return nil
	}
	for range g.IntN(5) {
		switch choice := g.IntN(10); {
		case choice < 2 && source != "":
			list = append(list, g.callback(source, depth-1, source))
		case choice < 5:
			list = append(list, g.op(g.pick("tick", "microtask", "promise"), g.block(depth-1, source)))
		case choice < 8: // these may never run, so they hold no callback that a stage counts
			list = append(list, g.op(g.pick("then", "then", "chain", "catch", "finally"), g.block(depth-1, "")))
		default:
			list = append(list, g.op(g.pick("deferred", "settle", "settle", "settled", "all", "race", "ladder"), nil))
		}
	}
	return list
}
