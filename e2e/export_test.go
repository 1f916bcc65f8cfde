package e2e

import (
	"strings"
	"testing"

	"github.com/pmgo/pmgo/internal/testenv"
)

// A Kubernetes 1.34 API server accepted manifests.yaml under strict validation;
// docs/development.md says how to ask one again.
func TestExportKubernetes(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "node")
	h := NewHost(t).In(Repo("e2e", "testdata", "export")).With("API_TOKEN=from-the-shell", "SHELL_ONLY=1")
	result := h.MustRun("export", "kubernetes", "ecosystem.config.js", "--image", "shop:1", "--workdir", "/app")
	if result.Stdout != h.Read("manifests.yaml") {
		t.Errorf("want manifests.yaml from %s", result)
	}
	for _, warning := range []string{"API_TOKEN, DATABASE_URL", "max becomes 2", "no Service"} {
		if !strings.Contains(result.Stderr, warning) {
			t.Errorf("no warning of %q in:\n%s", warning, result.Stderr)
		}
	}
}

func TestExportRefusals(t *testing.T) {
	t.Parallel()
	h := NewHost(t)
	for apps, cause := range map[string]string{
		"{name: a_b, script: a.js}, {name: A-B, script: a.js}": `would call both "a-b"`,
		"{script: a.js, health_check: /up}":                    "names no port",
		"{script: a.js, cwd: sub}":                             "--workdir",
		"{script: a.js, env: {'a b': 1}}":                      `"a b"`,
	} {
		h.Write("apps.yaml", "apps: ["+apps+"]")
		if result := h.MustFail(cause, "export", "kubernetes", "apps.yaml", "--image", "a"); result.Stdout != "" {
			t.Errorf("half of the manifests from %s", result)
		}
	}
	h.MustFail("--image", "export", "kubernetes", "apps.yaml")
	h.MustFail("the one target is kubernetes", "export", "nomad", "--image", "a")
}
