package e2e

import (
	"fmt"
	"strconv"
	"testing"
)

func TestServeAFolder(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	port := FreePort(t)
	h.Write("1/index.html", "one")
	h.Write("2/index.html", "two")
	h.Write("serve", "a file that happens to have this name")
	h.Symlink("1", "dist")
	h.MustRun("serve", "dist", strconv.Itoa(port), "--host", "127.0.0.1", "--spa", "-i", "2")
	if body := MustGet(t, port, "/users/7"); body != "one" {
		t.Errorf("got %q", body)
	}
	load := StartLoad(t, Load{Port: port, KeepAlive: true})
	h.Symlink("2", "dist")
	load.AwaitBody("two")
	h.MustRun("reload", fmt.Sprint("static-page-server-", port))
	load.MustLoseNothing()

	h.MustFail("in use", "serve", "dist", strconv.Itoa(port), "--host", "127.0.0.1", "--name", "second")
	h.MustFail("name a folder", "serve", "absent")
	h.MustFail("not a port", "serve", "dist", "http")
	h.MustFail("both a username and a password", "serve", "--basic-auth-username", "me")
}

func TestServeFromAConfigFile(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	open, guarded := FreePort(t), FreePort(t)
	h.Write("site/home.html", "home")
	h.MustRun("start", h.Write("apps.yaml", fmt.Sprintf(`
apps:
  - script: serve
    env: {PM2_SERVE_PATH: site, PM2_SERVE_PORT: %d, PM2_SERVE_HOST: 127.0.0.1, PM2_SERVE_HOMEPAGE: /home.html}
static:
  - {path: site, port: %d, host: 127.0.0.1, basic_auth: {username: me, password: secret}}
`, open, guarded)))
	if body := MustGet(t, open, "/"); body != "home" {
		t.Errorf("got %q", body)
	}
	if _, err := Get(guarded, "/home.html"); err == nil || err.Error() != "401 Unauthorized" {
		t.Errorf("with no password: %v", err)
	}
}
