// Package eventloop is Node's execution model in Go: one goroutine runs every
// callback, so the state that callbacks share needs no locks.
//
//	loop := eventloop.New()
//	loop.SetTimeout(time.Second, func() { fmt.Println("a second later") })
//	err := loop.Run(ctx) // returns when nothing is left to wait for
//
// # Order
//
// Each turn of the loop goes through Node's phases:
//
//	timers         Loop.SetTimeout, Loop.SetInterval
//	pending        Loop.QueuePending, input held back by Reader.Pause
//	idle, prepare  Loop.OnIdle, Loop.OnPrepare
//	poll           Loop.Post, I/O, finished work, messages; the loop sleeps here
//	check          Loop.SetImmediate
//	close          Loop.QueueClose, Conn.OnClose
//
// After every callback the loop empties the next-tick queue ([Loop.NextTick])
// and then the microtask queue ([Loop.QueueMicrotask] and every [Promise]).
//
// # Goroutines
//
// Everything in this package belongs to its loop. Use it from the loop's
// callbacks, or before [Loop.Run] from the goroutine that sets the loop up.
// The exceptions say "Any goroutine may call it"; the main ones are
// [Loop.Post], [Loop.Call], [Promise.Wait] and [Loop.Stop].
//
// A callback that blocks holds up all the others. Move blocking calls to the
// pool with [Loop.Offload], waits on the network to a goroutine with [Loop.Go],
// and computation to a [Worker] or a [WorkerPool], or cut it up with
// [Loop.InChunks]. [Loop.MonitorDelay] shows whether anything was missed.
package eventloop
