package eventloop_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/pmgo/pmgo/eventloop"
)

func Example() {
	loop := eventloop.New()
	loop.SetTimeout(0, func() { fmt.Println("timer") })
	eventloop.Resolved(loop, "promise").Done(func(text string, _ error) { fmt.Println(text) })
	loop.NextTick(func() { fmt.Println("next tick") })
	fmt.Println("sync")
	if err := loop.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// sync
	// next tick
	// promise
	// timer
}

func ExampleLoop_SetInterval() {
	loop, left := eventloop.New(), 3
	var countdown *eventloop.Timer
	countdown = loop.SetInterval(time.Millisecond, func() {
		fmt.Println(left)
		if left--; left == 0 {
			countdown.Clear()
		}
	})
	fmt.Println(loop.Run(context.Background()))
	// Output:
	// 3
	// 2
	// 1
	// <nil>
}

// Many goroutines update one map, with no lock.
func ExampleLoop_Post() {
	loop, counts := eventloop.New(), map[string]int{}
	for word := range strings.FieldsSeq("to be or not to be") {
		release := loop.Hold()
		go func() {
			defer release()
			loop.Post(func() { counts[word]++ })
		}()
	}
	err := loop.Run(context.Background())
	fmt.Println(counts, err)
	// Output: map[be:2 not:1 or:1 to:2] <nil>
}

func ExamplePromise_Then() {
	loop := eventloop.New()
	port := eventloop.Resolved(loop, "eighty").Then(strconv.Atoi)
	port.Catch(func(err error) (int, error) {
		fmt.Println(err)
		return 80, nil
	}).Done(func(port int, _ error) { fmt.Println("using", port) })
	fmt.Println(loop.Run(context.Background()))
	// Output:
	// strconv.Atoi: parsing "eighty": invalid syntax
	// using 80
	// <nil>
}

// A race against a timer puts a deadline on any promise.
func ExampleRace() {
	loop := eventloop.New()
	answer, _ := eventloop.NewPromise[string](loop) // never settled
	deadline := loop.Sleep(time.Millisecond).Then(func(struct{}) (string, error) {
		return "", errors.New("too slow")
	})
	eventloop.Race(loop, answer, deadline).Done(func(_ string, err error) { fmt.Println(err) })
	fmt.Println(loop.Run(context.Background()))
	// Output:
	// too slow
	// <nil>
}

func ExampleNewWorker() {
	loop := eventloop.New()
	worker := eventloop.NewWorker(loop, "Hello, ",
		func(_ *eventloop.Loop, parent *eventloop.Port[string, string], prefix string) {
			parent.OnMessage(func(name string) {
				parent.Send(prefix + name)
				parent.Close()
			})
		})
	worker.OnOnline(func() { worker.Send("world") })
	worker.OnMessage(func(text string) { fmt.Println(text) })
	worker.OnExit(func(code int) { fmt.Println("exit", code) })
	fmt.Println(loop.Run(context.Background()))
	// Output:
	// Hello, world
	// exit 0
	// <nil>
}

func ExampleWorkerPool() {
	loop := eventloop.New()
	squares := eventloop.NewWorkerPool(loop, eventloop.PoolLimits{Workers: 2, Queue: 10},
		func(_ context.Context, n int) (int, error) { return n * n, nil })
	all := eventloop.All(loop, squares.Submit(2), squares.Submit(3), squares.Submit(4))
	all.Done(func(results []int, err error) { fmt.Println(results, err) })
	fmt.Println(loop.Run(context.Background()))
	// Output:
	// [4 9 16] <nil>
	// <nil>
}

func ExampleLoop_InChunks() {
	loop := eventloop.New()
	loop.InChunks([]int{1, 2, 3, 4, 5}, 2, func(chunk []int) error {
		fmt.Println(chunk)
		return nil
	})
	loop.SetImmediate(func() { fmt.Println("other work") })
	fmt.Println(loop.Run(context.Background()))
	// Output:
	// [1 2]
	// other work
	// [3 4]
	// [5]
	// <nil>
}

func ExampleLoop_Exec() {
	loop := eventloop.New()
	loop.Exec(exec.Command("echo", "no $SHELL here")).Done(func(output eventloop.Output, _ error) {
		fmt.Print(string(output.Stdout))
	})
	fmt.Println(loop.Run(context.Background()))
	// Output:
	// no $SHELL here
	// <nil>
}

func ExampleLoop_Handler() {
	loop, visits := eventloop.New(), 0
	server := httptest.NewServer(loop.Handler(func(w *eventloop.Response, r *eventloop.Request) {
		visits++
		fmt.Fprintf(w, "visit %d to %s", visits, r.URL.Path)
		w.End()
	}))
	defer server.Close()

	request, _ := http.NewRequest(http.MethodGet, server.URL+"/home", nil)
	loop.Fetch(server.Client(), request).Chain(func(response *eventloop.Fetched) eventloop.Promise[[]byte] {
		return response.Body.ReadAll(1 << 20)
	}).Done(func(body []byte, _ error) { fmt.Println(string(body)) })
	fmt.Println(loop.Run(context.Background()))
	// Output:
	// visit 1 to /home
	// <nil>
}

func ExampleLoop_MonitorDelay() {
	loop := eventloop.New()
	delay := loop.MonitorDelay()
	loop.SetImmediate(func() { time.Sleep(20 * time.Millisecond) }) // blocks the loop
	err := loop.Run(context.Background())
	fmt.Println(delay.Max() >= 19*time.Millisecond, loop.Usage().Utilization(), err)
	// Output: true 1 <nil>
}
