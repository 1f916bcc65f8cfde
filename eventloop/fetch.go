package eventloop

import (
	"context"
	"net/http"
)

// A Fetched is an HTTP response whose body arrives on the loop.
type Fetched struct {
	*http.Response
	// Body takes the place of the embedded response's. It keeps the loop
	// running until it is read to its end, or Close is called.
	Body *Reader
}

// Fetch sends a request with client, or with [http.DefaultClient] if that is
// nil. The promise settles when the headers have arrived.
func (l *Loop) Fetch(client *http.Client, request *http.Request) Promise[*Fetched] {
	if client == nil {
		client = http.DefaultClient
	}
	ctx, cancel := context.WithCancel(request.Context())
	detach := context.AfterFunc(l.ctx, cancel)
	release := func() {
		detach()
		cancel()
	}
	sent := l.Go(func(context.Context) (*http.Response, error) {
		response, err := client.Do(request.WithContext(ctx))
		if err != nil {
			release()
		}
		return response, err
	})
	return sent.Then(func(response *http.Response) (*Fetched, error) {
		l.refs++
		body := &Reader{loop: l, source: response.Body, onEnded: func(error) {
			l.refs--
			release()
			go response.Body.Close()
		}}
		body.watch()
		return &Fetched{Response: response, Body: body}, nil
	})
}

// Close gives up the rest of the body.
func (f *Fetched) Close() { f.Body.finish(orClosed(nil)) }
