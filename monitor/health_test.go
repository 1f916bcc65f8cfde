package monitor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pmgo/pmgo/app"
)

func probeOf(check app.HealthCheck, target Target) *Probe {
	defaults := app.NewHealthCheck()
	check.Interval, check.Timeout, check.Retries = defaults.Interval, defaults.Timeout, defaults.Retries
	return NewProbe(&check, target, time.Now())
}

func healthServer(t *testing.T, start func(http.Handler) *httptest.Server) string {
	server := start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch user, password, _ := r.BasicAuth(); r.URL.Path {
		case "/ok":
			w.WriteHeader(http.StatusEarlyHints)
		case "/moved":
			http.Redirect(w, r, "/sick", http.StatusFound)
		case "/private":
			if user+password != "mesecret" {
				w.WriteHeader(http.StatusUnauthorized)
			}
		case "/hang":
			<-r.Context().Done()
		default:
			http.Error(w, "no database\x1b[2J"+strings.Repeat("!", 1<<20), http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestProbeKinds(t *testing.T) {
	t.Setenv("HTTP_PROXY", "http://127.0.0.1:1")
	plain, secure := healthServer(t, httptest.NewServer), healthServer(t, httptest.NewTLSServer)
	metrics := httptest.NewServer(http.NotFoundHandler())
	defer metrics.Close()
	gone := httptest.NewServer(nil)
	gone.Close()
	_, port, _ := net.SplitHostPort(plain)
	target := Target{
		Addresses: func() []string { return []string{":1/udp", metrics.Listener.Addr().String(), ":" + port} },
		Run:       func(context.Context, string) error { return errors.New("exit code 3") },
	}
	for _, c := range []struct {
		check app.HealthCheck
		want  string
	}{
		{app.HealthCheck{HTTP: "/ok"}, "<nil>"},
		{app.HealthCheck{HTTP: "/moved"}, "<nil>"},
		{app.HealthCheck{HTTP: "/sick"}, `GET /sick: status 503 Service Unavailable: "no database\x1b[2J!!`},
		{app.HealthCheck{HTTP: "https://" + secure + "/ok"}, "<nil>"},
		{app.HealthCheck{HTTP: "http://me:secret@" + plain + "/private"}, "<nil>"},
		{app.HealthCheck{HTTP: "http://you:secret@" + plain + "/private"}, "status 401"},
		{app.HealthCheck{TCP: port}, "<nil>"},
		{app.HealthCheck{TCP: gone.Listener.Addr().String()}, "connection refused"},
		{app.HealthCheck{Command: "test -f up"}, `"test -f up": exit code 3`},
	} {
		_, err := probeOf(c.check, target).once(t.Context())
		if got := fmt.Sprint(err); !strings.Contains(got, c.want) || len(got) > 400 || strings.Contains(got, "secret") {
			t.Errorf("%+v gave %q, want %q", c.check, got, c.want)
		}
	}
	slow := probeOf(app.HealthCheck{HTTP: "http://" + plain + "/hang"}, target)
	slow.check.Timeout = app.Duration(20 * time.Millisecond)
	if _, err := slow.once(t.Context()); !strings.HasSuffix(fmt.Sprint(err), "no answer in 20ms") {
		t.Errorf("a hung server gave %v", err)
	}
}

func TestProbeIsHandedToTheWorker(t *testing.T) {
	t.Parallel()
	worker, dials := healthServer(t, httptest.NewServer), 0
	probe := probeOf(app.HealthCheck{HTTP: "http://localhost:1/ok"}, Target{
		Shared: func() bool { return true },
		Dial: func(context.Context, int) (net.Conn, bool, error) {
			dials++
			conn, err := net.Dial("tcp", worker)
			return conn, true, err
		},
	})
	if err := probe.Await(t.Context()); err != nil || dials != 1 {
		t.Errorf("%d probes gave %v, want one that passes", dials, err)
	}
}

func TestOneSickWorkerOfManyNeverPasses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		probe := probeOf(app.HealthCheck{Command: "check"}, Target{
			Shared: func() bool { return true },
			Run: func(context.Context, string) error {
				if calls.Add(1)%9 == 0 {
					return errors.New("sick")
				}
				return nil
			},
		})
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		if err := probe.Await(ctx); fmt.Sprint(err) != `"check": sick` {
			t.Errorf("Await gave %v", err)
		}
	})
}

func TestOthersCannotAnswerForAStarvedWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		getsACore := time.Now().Add(10 * time.Second)
		starved := func() bool { return time.Now().Before(getsACore) }
		probe := probeOf(app.HealthCheck{Command: "check"}, Target{
			Shared:  func() bool { return true },
			Starved: starved,
			Run: func(context.Context, string) error {
				return map[bool]error{false: errors.New("sick")}[starved()]
			},
		})
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		if err := probe.Await(ctx); fmt.Sprint(err) != `"check": sick` {
			t.Errorf("Await gave %v", err)
		}
	})
}

func TestWatchCountsFailuresInARow(t *testing.T) {
	for _, shared := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			const script = "xxxxx.xx.xxx" // the first two fall in the start period
			var failing []int
			step := 0
			probe := probeOf(app.HealthCheck{Command: "check", StartPeriod: app.Duration(25 * time.Second)}, Target{
				Shared: func() bool { return shared },
				Run:    func(context.Context, string) error { return map[byte]error{'x': errors.New("sick")}[script[step]] },
			})
			ctx, cancel := context.WithCancel(t.Context())
			probe.Watch(ctx, func(h Health) {
				if h.Failing {
					failing = append(failing, step)
				}
				if h.Own == shared || (h.Err != nil) != (script[step] == 'x') {
					t.Errorf("step %d gave %+v", step, h)
				}
				if step++; step == len(script) {
					cancel()
				}
			})
			if !slices.Equal(failing, []int{4, 11}) {
				t.Errorf("failing at steps %v", failing)
			}
		})
	}
}
