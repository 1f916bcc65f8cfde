package ecosystem

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the schema and the key tables in docs/")

func TestReferenceIsCurrent(t *testing.T) {
	t.Parallel()
	const page = "../docs/configuration.md"
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	want := replaceBlock(t, string(text), "keys", keyTable(appKeys(), true)+
		"\nThese keys of PM2's are accepted and ignored: "+codes(ignoredKeys())+".\n")
	want = replaceBlock(t, want, "health keys", keyTable(healthKeys(), false))
	for path, want := range map[string]string{page: want, "../docs/ecosystem.schema.json": string(Schema())} {
		if got, _ := os.ReadFile(path); string(got) == want {
			continue
		}
		if !*update {
			t.Errorf("%s is out of date; run go test ./ecosystem -run Reference -update", path)
		} else if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func replaceBlock(t *testing.T, page, name, block string) string {
	start, end := "<!-- generated: "+name+" -->\n", "<!-- end -->"
	before, rest, _ := strings.Cut(page, start)
	_, after, found := strings.Cut(rest, end)
	if !found {
		t.Fatalf("the page has no %q block", name)
	}
	return before + start + block + end + after
}

func keyTable(keys []*key, withFlags bool) string {
	table := "| Key and aliases | Default | Meaning |\n|---|---|---|\n"
	if withFlags {
		table = "| Key and aliases | Flags | Default | Meaning |\n|---|---|---|---|\n"
	}
	for _, k := range keys {
		var flags []string
		for _, name := range k.flags {
			flags = append(flags, "--"[:min(len(name), 2)]+name)
		}
		table += "| " + codes(append([]string{k.name}, k.aliases...)) + " | "
		if withFlags {
			table += codes(flags) + " | "
		}
		if !k.initial.IsZero() {
			table += fmt.Sprintf("`%v`", k.initial.Interface())
		}
		table += " | " + k.doc + " |\n"
	}
	return table
}

func codes(words []string) string {
	if len(words) == 0 {
		return ""
	}
	return "`" + strings.Join(words, "`, `") + "`"
}

// A new key needs a reader for its type, and spellings of its own.
func TestEveryKeyCanBeSet(t *testing.T) {
	t.Parallel()
	keys := appKeys()
	index := newKeyIndex(keys, ignoredKeys()...)
	for _, k := range keys {
		for _, name := range append([]string{k.name}, k.aliases...) {
			if found, _ := index.find(camelCase(name)); found != k {
				t.Errorf("%s does not lead to %s", name, k.name)
			}
		}
		e := &entry{}
		if err := k.set(e, textNode("1")); err != nil && k.name != "env" {
			t.Errorf("%s: %v", k.name, err)
		}
	}
}
