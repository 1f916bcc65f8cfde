// Package e2e tests the real pmgo binary from outside, as its users meet it.
//
// A test makes a [Host], writes an app into it, runs commands, and looks at
// what they print, at [Host.List], and at the app's port:
//
//	func TestReload(t *testing.T) {
//		t.Parallel()
//		testenv.Need(t, "node")
//		h := NewHost(t)
//		port := h.UsePort()
//		h.Write("app.js", NodeServer("one"))
//		h.MustRun("start", "app.js", "-i", "2")
//		load := StartLoad(t, Load{Port: port, KeepAlive: true})
//		h.MustRun("reload", "app")
//		load.MustLoseNothing()
//	}
//
// The host ends what the test started, and fails it on a leftover process, a
// panic or a data race. Tests that use npm packages need "npm ci" in this folder.
package e2e
