// Command go-server is an HTTP server on an event loop. It listens on $PORT,
// or 3000, and shows what does and does not hold a loop up:
//
//	/                   answers with its pid
//	/io-bound?ms=500    waits on a timer, and the loop goes on
//	/cpu-bound?ms=500   computes on the loop, and every other request waits
//	/offloaded?ms=500   does the same work on the pool, and the loop goes on
package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"log"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/pmgo/pmgo/child"
	"github.com/pmgo/pmgo/eventloop"
)

const longestMS = 60_000

func main() {
	loop := eventloop.New()
	app := child.New(child.WithLoop(loop))
	pid := os.Getpid()

	// Only the loop touches this, so it needs no lock.
	served := 0
	app.Metric("requests", "", func() any { return served })
	app.Action("reset", func(ctx context.Context, _ string) (any, error) {
		return loop.Call(ctx, func() (was int, err error) {
			was, served = served, 0
			return was, nil
		})
	})

	mux := http.NewServeMux()
	route := func(pattern string, work func(d time.Duration, done func())) {
		mux.Handle(pattern, loop.Handler(func(w *eventloop.Response, r *eventloop.Request) {
			ms, err := strconv.Atoi(cmp.Or(r.URL.Query().Get("ms"), "100"))
			if err != nil || ms < 0 || ms > longestMS {
				http.Error(w, fmt.Sprintf("ms must be a whole number from 0 to %d", longestMS), http.StatusBadRequest)
				w.End()
				return
			}
			work(time.Duration(ms)*time.Millisecond, func() {
				served++
				fmt.Fprintln(w, pid)
				w.End()
			})
		}))
	}
	route("/{$}", func(_ time.Duration, done func()) { done() })
	route("/io-bound", func(d time.Duration, done func()) { loop.SetTimeout(d, done) })
	route("/cpu-bound", func(d time.Duration, done func()) {
		compute(d)
		done()
	})
	route("/offloaded", func(d time.Duration, done func()) {
		loop.Offload(func(context.Context) (int, error) { return compute(d), nil }).Finally(done)
	})

	address := ":" + cmp.Or(os.Getenv("PORT"), "3000")
	log.Printf("pid %d starting on %s", pid, address)
	if err := app.ListenAndServe(address, mux); err != nil {
		log.Fatal(err)
	}
}

// compute keeps a processor busy for d, and returns how many hashes that took.
func compute(d time.Duration) (hashes int) {
	var sum [sha256.Size]byte
	for start := time.Now(); time.Since(start) < d; hashes++ {
		sum = sha256.Sum256(sum[:])
	}
	return hashes
}
