package static

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func newSite(t *testing.T) Site {
	top := t.TempDir()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	for name, text := range map[string]string{
		"outside": "private", "site/.env": "private", "site/.git/config": "private", "site/files/.hidden": "private",
		"site/index.html": "home", "site/404.html": "sorry", "site/app.js": "0123456789",
		"site/docs/index.html": "docs", "site/files/<b>a#b.txt": "odd", "site/été 1.txt": "summer",
	} {
		check(os.MkdirAll(filepath.Dir(filepath.Join(top, name)), 0o755))
		check(os.WriteFile(filepath.Join(top, name), []byte(text), 0o644))
	}
	site := Site{Dir: filepath.Join(top, "site")}
	for name, target := range map[string]string{"up": "..", "leak": "../outside", "absolute": filepath.Join(top, "outside"), "alias.js": "app.js"} {
		check(os.Symlink(target, filepath.Join(site.Dir, name)))
	}
	check(syscall.Mkfifo(filepath.Join(site.Dir, "fifo"), 0o644))
	check(site.Complete(func(string) string { return "" }))
	return site
}

func get(site Site, target string, header ...string) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(http.MethodGet, target, nil), httptest.NewRecorder()
	if header != nil {
		request.Header.Set(header[0], header[1])
	}
	site.ServeHTTP(response, request)
	return response
}

func TestAnswers(t *testing.T) {
	plain := newSite(t)
	spa, listing, guarded := plain, plain, plain
	spa.SPA, listing.Listing, guarded.Username, guarded.Password = true, true, "user", "pass"
	for i, c := range []struct {
		response *httptest.ResponseRecorder
		status   int
		body     string
	}{
		{get(plain, "/"), 200, "home"},
		{get(plain, "/index.html?v=1"), 200, "home"},
		{get(plain, "/docs/"), 200, "docs"},
		{get(plain, "//docs?a=1"), 302, `"/docs/?a=1"`},
		{get(plain, "/%C3%A9t%C3%A9%201.txt"), 200, "summer"},
		{get(plain, "/alias.js", "Range", "bytes=2-4"), 206, "234"},
		{get(plain, "/app.js", "If-None-Match", get(plain, "/app.js").Header().Get("ETag")), 304, ""},
		{get(plain, "/files/"), 404, "sorry"},
		{get(plain, "/users/7"), 404, "sorry"},
		{get(plain, "/fifo"), 404, "sorry"},
		{get(spa, "/users/7"), 200, "home"},
		{get(spa, "/users/a.b", "Accept", "text/html,*/*"), 200, "home"},
		{get(spa, "/gone.js"), 404, "sorry"},
		{get(listing, "/files/"), 200, "<ul>\n" + `<li><a href="./%3Cb%3Ea%23b.txt">&lt;b&gt;a#b.txt</a>` + "\n</ul>"},
		{get(guarded, "/"), 401, ""},
		{get(guarded, "/", "Authorization", "Basic dXNlcjpwYXM="), 401, ""},
		{get(guarded, "/", "Authorization", "Basic dXNlcjpwYXNz"), 200, "home"},
	} {
		if c.response.Code != c.status || !strings.Contains(c.response.Body.String(), c.body) {
			t.Errorf("case %d: got %d %q, want %d %q", i, c.response.Code, c.response.Body, c.status, c.body)
		}
	}
	if kind := get(plain, "/app.js").Header().Get("Content-Type"); !strings.Contains(kind, "javascript") {
		t.Errorf("app.js is %q", kind)
	}
}

func TestServesNothingPrivate(t *testing.T) {
	site := newSite(t)
	site.Listing = true
	for _, target := range []string{
		"/.env", "/%2eenv", "/.git/config", "/.git/", "/files/.hidden", "/../outside", "/%2e%2e/outside", "/files/..%2f..%2foutside",
		"/leak", "/absolute", "/up/outside", "/up/", "/" + site.Dir + "/../outside", "/app.js%00",
	} {
		if response := get(site, target); response.Code != http.StatusNotFound {
			t.Errorf("%s: got %d %q", target, response.Code, response.Body)
		}
	}
}

func TestComplete(t *testing.T) {
	want := Site{Dir: t.TempDir(), Host: "::1", Port: "81", Homepage: "app.html", SPA: true, Username: "u", Password: "p"}
	var got Site
	if err := got.Complete(func(name string) string { return want.Env()[name] }); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
	for variable, cause := range map[string]string{
		"PORT=http": "not a port", "PORT=70000": "not a port", "PATH=/no/where": "no such file", "PATH=/dev/null": "not a directory",
		"BASIC_AUTH=true": "both", "BASIC_AUTH_PASSWORD=p": "both",
	} {
		name, value, _ := strings.Cut(variable, "=")
		err := new(Site).Complete(func(asked string) string { return map[string]string{prefix + name: value}[asked] })
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %s", variable, err, cause)
		}
	}
}
