package child_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/pmgo/pmgo/child"
	"github.com/pmgo/pmgo/eventloop"
)

// A plain net/http program needs one line changed.
func ExampleListenAndServe() {
	http.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, os.Getpid()) })
	if err := child.ListenAndServe(":8080", nil); err != nil {
		log.Fatal(err)
	}
}

// The app is told to stop in the middle of a request, and still answers it.
func Example() {
	ctx, stop := context.WithCancel(context.Background()) // stands in for SIGTERM
	defer stop()
	app := child.New()
	listener, err := app.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	app.AddServer(&http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		stop()
		time.Sleep(10 * time.Millisecond)
		fmt.Fprint(w, "answered")
	})}, listener)

	answer := make(chan []byte)
	go func() {
		response, err := http.Get("http://" + listener.Addr().String())
		if err != nil {
			log.Fatal(err)
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		answer <- body
	}()
	err = app.Run(ctx)
	fmt.Println(string(<-answer), err)
	// Output: answered <nil>
}

// A job on a loop, with a metric and an action. It ends when the loop does.
func ExampleWithLoop() {
	loop := eventloop.New()
	app := child.New(child.WithLoop(loop))

	sum := 0
	app.Metric("sum", "", func() any { return sum }) // read on the loop
	app.Action("sum", func(ctx context.Context, _ string) (any, error) {
		return loop.Call(ctx, func() (int, error) { return sum, nil })
	})
	loop.InChunks([]int{1, 2, 3, 4}, 2, func(chunk []int) error {
		for _, n := range chunk {
			sum += n
		}
		return nil
	})
	err := app.Run(context.Background())
	fmt.Println(sum, err)
	// Output: 10 <nil>
}

// A queue consumer finishes the job that it has in hand.
func ExampleApp_OnDrain() {
	ctx, stop := context.WithCancel(context.Background()) // stands in for SIGTERM
	app := child.New()
	jobs, idle := make(chan string), make(chan struct{})
	go func() {
		defer close(idle)
		for job := range jobs {
			time.Sleep(10 * time.Millisecond)
			fmt.Println("finished", job)
		}
	}()
	app.OnDrain(func(context.Context) {
		close(jobs)
		<-idle
	})
	jobs <- "the invoice"
	stop()
	fmt.Println(app.Run(ctx))
	// Output:
	// finished the invoice
	// <nil>
}
