// Package child is what a Go program imports to live under pmgo. One line,
//
//	err := child.ListenAndServe(":8080", handler)
//
// shares the port with the other instances, says when the program is ready,
// reports its delay, and on a reload or SIGTERM finishes every request before
// it returns nil. Outside pmgo the same program is an ordinary server with a
// graceful shutdown.
//
// A program built on [eventloop] passes [WithLoop], and reports that loop's
// delay. Any other reports how long goroutines wait for Go's scheduler.
//
// An [App] adds several servers, other protocols, metrics and actions.
package child
