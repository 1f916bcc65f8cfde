// Command warmserver listens at once, and is ready when it is first asked for a page.
package main

import (
	"log"
	"net/http"
	"os"

	"github.com/pmgo/pmgo/child"
)

func main() {
	app := child.New()
	ready := app.DelayReady()
	log.Fatal(app.ListenAndServe(":"+os.Getenv("PORT"), http.HandlerFunc(func(http.ResponseWriter, *http.Request) { ready() })))
}
