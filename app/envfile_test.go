package app

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"
)

func readEnv(t *testing.T, text string) (map[string]string, error) {
	path := filepath.Join(t.TempDir(), ".env")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return ReadEnvFile(path)
}

func TestEnvFile(t *testing.T) {
	for text, want := range map[string]string{
		"A=1":                        "1",
		"\ufeff# c\r\n\r\nA=1\r\n":   "1",
		"\xff\xfeA\x00=\x001\x00":    "1",
		"  export A = b c  # note":   "b c",
		"A: b":                       "b",
		"A=":                         "",
		"A= # note":                  "",
		"A=p#ss=$HOME":               "p#ss=$HOME",
		`A="a # b\n\"c\"" # note`:    "a # b\n\"c\"",
		`A='a\n'`:                    `a\n`,
		`A="{"b":"#fff"}"`:           `{"b":"#fff"}`,
		"A=\"one\r\ntwo==\"\r\n":     "one\ntwo==",
		"A=first\nA=`it's \"last\"`": `it's "last"`,
	} {
		if env, err := readEnv(t, text); err != nil || !maps.Equal(env, map[string]string{"A": want}) {
			t.Errorf("%q: got %q, %v; want %q", text, env, err, want)
		}
	}
}

func TestBadEnvFileNamesTheLineButNoValue(t *testing.T) {
	for _, text := range []string{"\nA=1\nhunter2\n\n", "\nA=1\nB=\"hunter2\nC=\"x\"", "\n\nmy hunter2=1"} {
		if _, err := readEnv(t, text); !strings.Contains(fmt.Sprint(err), "line 3") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestEnvFileThatIsAPipeIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadEnvFile(path); !strings.Contains(fmt.Sprint(err), "not a regular file") {
		t.Error(err)
	}
}

func TestAnyEnvTextGivesVariablesOrAnError(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"A", "=", ":", " ", "\n", "\r", `"`, "'", `\`, "#", "export", "\u00a0"})
	rapid.Check(t, func(t *rapid.T) {
		env, err := parseEnv(strings.Join(rapid.SliceOf(pieces).Draw(t, "text"), ""))
		for name := range env {
			if err == nil && (name == "" || strings.ContainsAny(name, "= \n")) {
				t.Fatalf("got the name %q", name)
			}
		}
	})
}
