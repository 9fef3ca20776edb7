package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gqtui/internal/cli"
)

// manual returns the text of each page by its path.
func manual(t *testing.T) map[string]string {
	t.Helper()
	paths, _ := filepath.Glob("docs/*.md")
	pages := map[string]string{}
	for _, path := range append(paths, "README.md", "CHANGELOG.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = string(text)
	}
	return pages
}

var (
	link       = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.+)`)
	notInSlugs = regexp.MustCompile(`[^\w -]`)
	example    = regexp.MustCompile(`(?m)^gqtui ([^#|>\n]+)`)
)

func TestLinksLeadSomewhere(t *testing.T) {
	pages := manual(t)
	for path, text := range pages {
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			target, anchor := path, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			named := func(title []string) bool {
				return strings.ReplaceAll(notInSlugs.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == anchor
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(pages[target], -1), named) {
				t.Errorf("%s has a dead link: %s", path, match[0])
			}
		}
		if strings.HasPrefix(path, "docs/") && !strings.Contains(pages["README.md"], "("+path) {
			t.Errorf("the README does not lead to %s", path)
		}
	}
}

func TestExamplesUseFlagsThatExist(t *testing.T) {
	for path, text := range manual(t) {
		blocks := strings.Split(text, "```")
		for i := 1; i < len(blocks); i += 2 {
			for _, match := range example.FindAllStringSubmatch(blocks[i], -1) {
				root := cli.Commands()
				root.InitDefaultVersionFlag()
				command, args, err := root.Find(strings.Fields(match[1]))
				if err == nil {
					err = command.ParseFlags(args)
				}
				if err != nil {
					t.Errorf("%s: %s: %v", path, match[0], err)
				}
			}
		}
	}
}
