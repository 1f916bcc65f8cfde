package e2e

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pmgo/pmgo/internal/testenv"
)

// Load describes HTTP clients that never retry. net/http's own client would
// repeat a request that met a closed connection, and so hide the loss.
type Load struct {
	Port int
	// Path defaults to "/".
	Path string
	// Clients defaults to 4.
	Clients   int
	KeepAlive bool
	TLS       *tls.Config
	// Pause separates one client's requests. It defaults to 10 ms, which leaves
	// the cores to other tests, and to none at full size.
	Pause time.Duration
	// Timeout defaults to 30 s.
	Timeout time.Duration
}

// Tally counts requests. A failure is anything but a whole 200.
type Tally struct {
	OK, Failed int
	// Bodies and Causes break down OK and Failed.
	Bodies, Causes map[string]int
	Slowest        time.Duration
}

// Traffic is a Load under way.
type Traffic struct {
	t       testing.TB
	quit    func()
	clients sync.WaitGroup

	mu    sync.Mutex
	tally Tally
}

// StartLoad returns once each client has had a request answered or refused.
func StartLoad(t testing.TB, load Load) *Traffic {
	load.Timeout = cmp.Or(load.Timeout, 30*time.Second)
	load.Pause = cmp.Or(load.Pause, time.Duration(testenv.Size(10, 0))*time.Millisecond)
	ctx, quit := context.WithCancel(t.Context())
	traffic := &Traffic{t: t, quit: quit, tally: Tally{Bodies: map[string]int{}, Causes: map[string]int{}}}
	t.Cleanup(func() { traffic.Stop() })
	var started sync.WaitGroup
	for range cmp.Or(load.Clients, 4) {
		started.Add(1)
		traffic.clients.Go(func() {
			client := &loadClient{Load: load}
			defer client.hangUp()
			traffic.send(client)
			started.Done()
			for time.Sleep(load.Pause); ctx.Err() == nil; time.Sleep(load.Pause) {
				traffic.send(client)
			}
		})
	}
	started.Wait()
	return traffic
}

func (tr *Traffic) send(client *loadClient) {
	began := time.Now()
	body, err := client.request()
	took := time.Since(began)
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.tally.Slowest = max(tr.tally.Slowest, took)
	if err != nil {
		tr.tally.Failed++
		tr.tally.Causes[err.Error()]++
		return
	}
	tr.tally.OK++
	tr.tally.Bodies[body[:min(len(body), 200)]]++
}

// Tally is the count so far.
func (tr *Traffic) Tally() Tally {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tally := tr.tally
	tally.Bodies, tally.Causes = maps.Clone(tally.Bodies), maps.Clone(tally.Causes)
	return tally
}

// Await waits until n more requests have ended.
func (tr *Traffic) Await(n int) {
	tr.t.Helper()
	ended := func() int { tally := tr.Tally(); return tally.OK + tally.Failed }
	goal := ended() + n
	testenv.Eventually(tr.t, fmt.Sprint(n, " more requests end"), func() bool { return ended() >= goal })
}

// AwaitBody waits until some answer has contained text.
func (tr *Traffic) AwaitBody(text string) {
	tr.t.Helper()
	testenv.Eventually(tr.t, fmt.Sprintf("an answer contains %q", text), func() bool {
		for body := range tr.Tally().Bodies {
			if strings.Contains(body, text) {
				return true
			}
		}
		return false
	})
}

// Stop waits for the requests in flight.
func (tr *Traffic) Stop() Tally {
	tr.quit()
	tr.clients.Wait()
	return tr.Tally()
}

// MustLoseNothing stops, and fails the test if any request failed.
func (tr *Traffic) MustLoseNothing() Tally {
	tr.t.Helper()
	tally := tr.Stop()
	if tally.Failed > 0 {
		tr.t.Errorf("%d of %d requests failed: %v", tally.Failed, tally.OK+tally.Failed, tally.Causes)
	}
	return tally
}

type loadClient struct {
	Load
	conn   net.Conn
	reader *bufio.Reader
}

func (c *loadClient) request() (body string, err error) {
	step := "reused connection"
	if c.conn == nil {
		if err := c.connect(); err != nil {
			return "", cause("connect", err)
		}
		step = "new connection"
	}
	response, body, err := c.exchange()
	if err != nil || response.Close || !c.KeepAlive {
		c.hangUp()
	}
	if err != nil {
		return "", cause(step, err)
	}
	if response.StatusCode != http.StatusOK {
		return body, errors.New(response.Status)
	}
	return body, nil
}

func (c *loadClient) connect() error {
	conn, err := net.DialTimeout("tcp", Address(c.Port), c.Timeout)
	if err != nil {
		return err
	}
	if c.TLS != nil {
		conn = tls.Client(conn, c.TLS)
	}
	c.conn, c.reader = conn, bufio.NewReader(conn)
	return nil
}

func (c *loadClient) exchange() (*http.Response, string, error) {
	connection := "close"
	if c.KeepAlive {
		connection = "keep-alive"
	}
	_ = c.conn.SetDeadline(time.Now().Add(c.Timeout))
	if _, err := fmt.Fprintf(c.conn, "GET %s HTTP/1.1\r\nHost: localhost\r\nConnection: %s\r\n\r\n", cmp.Or(c.Path, "/"), connection); err != nil {
		return nil, "", err
	}
	response, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		return nil, "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return response, string(body), err
}

func (c *loadClient) hangUp() {
	if c.conn != nil {
		c.conn.Close()
		c.conn = nil
	}
}

// cause leaves out the addresses, so that like failures count together.
func cause(step string, err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	return fmt.Errorf("%s: %w", step, err)
}
