package child

import (
	"encoding/json"
	"net"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/pmgo/pmgo/internal/wire"
)

// longestHold ends a hold if the daemon hangs. One that dies ends it at once.
const longestHold = time.Minute

// A hold leaves clients to the old workers while a reload tries this one out.
type hold struct {
	addresses []string
	over      chan struct{}
	end       func()
}

func newHold() hold {
	over := make(chan struct{})
	h := hold{over: over, end: sync.OnceFunc(func() { close(over) })}
	_ = json.Unmarshal([]byte(os.Getenv(wire.HoldVar)), &h.addresses) // mostly there is none
	return h
}

// wait returns when connections to the address may be accepted.
func (h hold) wait(at net.Addr) {
	address := at.String()
	if tcp, ok := at.(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
		address = ":" + strconv.Itoa(tcp.Port)
	}
	if slices.Contains(h.addresses, address) {
		select {
		case <-h.over:
		case <-time.After(longestHold):
		}
	}
}
