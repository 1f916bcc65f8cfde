package monitor

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	maxAnswer = 256 << 10 // bytes read from a probed server
	maxQuote  = 200       // bytes of its body that an error shows
)

// refusal is an HTTP answer that means "not healthy".
type refusal struct {
	status int
	body   []byte
}

func (r refusal) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("status %d %s", r.status, http.StatusText(r.status)))
	if len(r.body) > 0 {
		text += fmt.Sprintf(": %q", r.body)
	}
	return text
}

func (p *Probe) probeTCP(ctx context.Context) (own bool, err error) {
	address := p.check.TCP
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	conn, own, err := p.connect(ctx, address, false)
	if err == nil {
		conn.Close()
	}
	return own, err
}

func (p *Probe) probeHTTP(ctx context.Context) (own bool, err error) {
	u, err := url.Parse(p.check.HTTP)
	if err != nil {
		return false, err
	}
	if u.Scheme != "" {
		port := map[string]string{"http": "80", "https": "443"}[u.Scheme]
		return p.fetch(ctx, u, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port)), false)
	}
	// Of several ports, the first that knows the path decides.
	var failure error
	for _, address := range p.target.Addresses() {
		if strings.HasSuffix(address, "/udp") && !isPath(address) {
			continue
		}
		u.Host = "localhost"
		if _, port, err := net.SplitHostPort(address); err == nil && !isPath(address) {
			u.Host += ":" + port
		}
		own, err = p.fetch(ctx, u, address, true)
		if answer, answered := errors.AsType[refusal](err); err == nil || answered && answer.status != http.StatusNotFound {
			return own, err
		}
		if failure == nil {
			failure = err
		}
	}
	if failure == nil {
		return true, errors.New("the instance does not listen")
	}
	return own, failure
}

// fetch makes one request on a connection of its own, so with no proxy, no
// redirect and no retry. A status below 400 passes.
func (p *Probe) fetch(ctx context.Context, u *url.URL, address string, local bool) (own bool, err error) {
	raw, own, err := p.connect(ctx, address, local)
	if err != nil {
		return own, err
	}
	defer raw.Close()
	defer context.AfterFunc(ctx, func() { _ = raw.SetDeadline(time.Now()) })()
	conn := raw
	if u.Scheme == "https" {
		// No certificate names loopback, and nobody can get in between there.
		conn = tls.Client(raw, &tls.Config{ServerName: u.Hostname(), InsecureSkipVerify: isLoopback(u.Hostname())})
	}
	request := &http.Request{Method: http.MethodGet, URL: u, Close: true, Header: http.Header{"User-Agent": {"pmgo-health"}, "Accept": {"*/*"}}}
	if password, _ := u.User.Password(); u.User != nil {
		request.SetBasicAuth(u.User.Username(), password)
	}
	if err := request.Write(conn); err != nil {
		return own, err
	}
	reader := bufio.NewReader(io.LimitReader(conn, maxAnswer))
	response, err := http.ReadResponse(reader, request)
	for err == nil && response.StatusCode < http.StatusOK { // early hints
		response, err = http.ReadResponse(reader, request)
	}
	if err != nil {
		return own, err
	}
	if response.StatusCode < http.StatusBadRequest {
		_, _ = io.Copy(io.Discard, response.Body) // hanging up early would fill the server's log with resets
		return own, nil
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxQuote)) // the status says enough
	return own, refusal{response.StatusCode, bytes.TrimSpace(body)}
}

// connect reaches the very worker where the target knows how.
func (p *Probe) connect(ctx context.Context, address string, local bool) (conn net.Conn, own bool, err error) {
	network := "unix"
	if !isPath(address) {
		host, port, _ := net.SplitHostPort(address) // the dialer reports a bad address
		if p.target.Dial != nil && (local || isLoopback(host)) {
			number, _ := strconv.Atoi(port)
			if conn, own, err = p.target.Dial(ctx, number); conn != nil || err != nil {
				return conn, own, err
			}
		}
		network = "tcp"
		if host == "::" {
			address = net.JoinHostPort("::1", port)
		}
	}
	conn, err = new(net.Dialer).DialContext(ctx, network, address)
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		err = failed.Err // the caller names the address
	}
	return conn, false, err
}

func isPath(address string) bool {
	return strings.HasPrefix(address, "/") || strings.HasPrefix(address, "@")
}

func isLoopback(host string) bool {
	ip := net.ParseIP(host)
	return host == "" || host == "localhost" || ip.IsLoopback() || ip.IsUnspecified()
}

func redacted(address string) string {
	if u, err := url.Parse(address); err == nil {
		return u.Redacted()
	}
	return address
}
