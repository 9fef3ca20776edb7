// Docgen rewrites the tables of the manual that come from the code. Each stands
// in its page between <!-- generated: NAME --> and <!-- end -->.
package main

import (
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var marked = regexp.MustCompile(`(?s)<!-- generated: (.+?) -->\n.*?<!-- end -->`)

func main() {
	presets, err := presetTable()
	if err != nil {
		log.Fatal(err)
	}
	tables := commandTables()
	tables["schemes"], tables["presets"], tables["families"] = schemeTable(), presets, familyTable()

	pages, _ := filepath.Glob("docs/*.md") // the pattern is well formed
	for _, page := range pages {
		if err := fill(page, tables); err != nil {
			log.Fatal(err)
		}
	}
	if len(tables) > 0 {
		log.Fatalf("no page of docs has a place for %q", slices.Sorted(maps.Keys(tables)))
	}
}

// fill moves tables into the places that a page has for them.
func fill(page string, tables map[string]string) error {
	data, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	text := string(data)
	for _, place := range marked.FindAllStringSubmatch(text, -1) {
		name := place[1]
		if tables[name] == "" {
			return fmt.Errorf("%s: there is no table %q, or another page has it", page, name)
		}
		text = strings.Replace(text, place[0], fmt.Sprintf("<!-- generated: %s -->\n%s\n<!-- end -->", name, tables[name]), 1)
		delete(tables, name)
	}
	return os.WriteFile(page, []byte(text), 0o666)
}

func table(header []string, rows [][]string) string {
	var text strings.Builder
	line := func(cells []string) {
		for _, cell := range cells {
			text.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
		}
		text.WriteString("|\n")
	}
	line(header)
	text.WriteString(strings.Repeat("|---", len(header)) + "|\n")
	for _, row := range rows {
		line(row)
	}
	return text.String()
}

func code(text string) string { return "`" + text + "`" }
