package e2e

import (
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
)

// Every "no request was lost" rests on the load client noticing when one is.
func TestLoadCountsEachLostRequest(t *testing.T) {
	t.Parallel()
	var seen, dropped atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		switch seen.Add(1) % 5 {
		case 2:
			w.Header().Set("Connection", "close")
		case 4:
			dropped.Add(1)
			panic(http.ErrAbortHandler)
		}
	}))
	defer server.Close()
	load := StartLoad(t, Load{Port: server.Listener.Addr().(*net.TCPAddr).Port, Clients: 1, KeepAlive: true})
	load.Await(10)
	tally := load.Stop()
	if lost := int(dropped.Load()); tally.Causes["reused connection: unexpected EOF"] != lost || tally.OK != int(seen.Load())-lost {
		t.Errorf("the server dropped %d of %d requests, and the client counted %+v", lost, seen.Load(), tally)
	}
}
