package tui

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite docs/keys.md")

func keyReference() string {
	var page strings.Builder
	page.WriteString("# Keys\n\n`?` shows this list in the [explorer](explorer.md), and the [config file](config.md) changes an action's keys by its name. " +
		"The page is generated from its table of actions by `go generate .`.\n")
	for _, s := range actionTable() {
		fmt.Fprintf(&page, "\n## %s\n\n| Keys | Action | Name |\n|---|---|---|\n", s.title)
		for _, a := range s.actions {
			fmt.Fprintf(&page, "| `%s` | %s | `%s` |\n", strings.Join(a.keyNames(), "` `"), a.about, a.name)
		}
	}
	return page.String()
}

func TestKeyReferenceIsCurrent(t *testing.T) {
	const path = "../docs/keys.md"
	if *update {
		if err := os.WriteFile(path, []byte(keyReference()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if read(t, path) != keyReference() {
		t.Error("docs/keys.md is stale: run go generate .")
	}
}

func TestNoKeyHasTwoMeanings(t *testing.T) {
	for place := scope(1); place < everywhere; place <<= 1 {
		meanings := map[string]string{}
		for _, s := range actionTable() {
			for i := 0; s.scope&place != 0 && i < len(s.actions); i++ {
				for _, key := range s.actions[i].keys {
					if earlier, taken := meanings[key]; taken {
						t.Errorf("%s means both %q and %q", key, earlier, s.actions[i].about)
					}
					meanings[key] = s.actions[i].about
				}
			}
		}
	}
}
