package static

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"html"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"syscall"
)

// ServeHTTP serves nothing outside the folder, whatever the path or a symlink
// says, and no dot file.
func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if !s.admits(r) {
		w.Header().Set("WWW-Authenticate", `Basic realm="Authentication required", charset="UTF-8"`)
		http.Error(w, "401 Unauthorized", http.StatusUnauthorized)
		return
	}
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "405 Method Not Allowed", http.StatusMethodNotAllowed)
		return
	}
	// It is opened for each request, since a build or a deploy replaces it.
	root, err := os.OpenRoot(s.Dir)
	if err != nil {
		http.Error(w, "503 Service Unavailable", http.StatusServiceUnavailable)
		return
	}
	defer root.Close()
	if strings.Contains("/"+r.URL.Path, "/.") || !s.serve(w, r, root) {
		notFound(w, root)
	}
}

func (s *Site) admits(r *http.Request) bool {
	if s.Username == "" {
		return true
	}
	username, password, _ := r.BasicAuth()
	got, want := sha256.Sum256([]byte(username+":"+password)), sha256.Sum256([]byte(s.Username+":"+s.Password))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

func (s *Site) serve(w http.ResponseWriter, r *http.Request, root *os.Root) bool {
	name := path.Join(".", r.URL.Path)
	info, err := root.Stat(name)
	switch {
	case err != nil || !info.IsDir():
		if sendFile(w, r, root, name) {
			return true
		}
	case name != "." && !strings.HasSuffix(r.URL.Path, "/"):
		// Relative links in the folder's page need the slash.
		to := url.URL{Path: "/" + name + "/", RawQuery: r.URL.RawQuery}
		http.Redirect(w, r, to.String(), http.StatusFound)
		return true
	case name == "." && sendFile(w, r, root, s.Homepage),
		sendFile(w, r, root, path.Join(name, "index.html")),
		s.Listing && sendListing(w, root, name):
		return true
	}
	// A missing script or image must fail as one, not arrive as a web page.
	isPage := path.Ext(name) == "" || strings.Contains(r.Header.Get("Accept"), "text/html")
	return s.SPA && isPage && sendFile(w, r, root, s.Homepage)
}

// openFile refuses all but regular files, and does not wait for a FIFO.
func openFile(root *os.Root, name string) (*os.File, fs.FileInfo) {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, nil
	}
	return file, info
}

func sendFile(w http.ResponseWriter, r *http.Request, root *os.Root, name string) bool {
	file, info := openFile(root, name)
	if file == nil {
		return false
	}
	defer file.Close()
	// Browsers then ask again, and see a new release or a rollback at once.
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%x-%x"`, info.ModTime().UnixNano(), info.Size()))
	http.ServeContent(w, r, name, info.ModTime(), file)
	return true
}

func sendListing(w http.ResponseWriter, root *os.Root, name string) bool {
	entries, err := fs.ReadDir(root.FS(), name)
	if err != nil {
		return false
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	fmt.Fprintf(w, "<!doctype html>\n<title>%s</title>\n<ul>\n", html.EscapeString(path.Join("/", name)))
	for _, entry := range entries {
		label := entry.Name()
		if entry.IsDir() {
			label += "/"
		}
		if label[0] != '.' {
			link := url.URL{Path: "./" + label}
			fmt.Fprintf(w, "<li><a href=\"%s\">%s</a>\n", html.EscapeString(link.String()), html.EscapeString(label))
		}
	}
	fmt.Fprintln(w, "</ul>")
	return true
}

func notFound(w http.ResponseWriter, root *os.Root) {
	page, _ := openFile(root, "404.html")
	if page == nil {
		http.Error(w, "404 Not Found", http.StatusNotFound)
		return
	}
	defer page.Close()
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(http.StatusNotFound)
	_, _ = io.Copy(w, page) // the client has gone
}
