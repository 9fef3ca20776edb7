package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/term"

	"gqtui/views"
)

// print writes a command's result: the value as JSON, or else the page that text fills.
func (a *app) print(value any, text func(*page)) error {
	a.log.clear()
	if a.json {
		encoder := json.NewEncoder(a.stdout)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	}
	p := page{styled: terminalWidth(a.stdout) > 0 && os.Getenv("NO_COLOR") == ""}
	text(&p)
	_, err := io.WriteString(a.stdout, p.text.String())
	return err
}

// terminalWidth returns 0 unless the stream is a terminal that takes escape sequences.
func terminalWidth(stream io.Writer) int {
	file, ok := stream.(*os.File)
	if !ok || !term.IsTerminal(file.Fd()) || os.Getenv("TERM") == "dumb" {
		return 0
	}
	width, _, _ := term.GetSize(file.Fd())
	return cmp.Or(width, 80)
}

// A page is a text report. Whatever is added to it is made harmless.
type page struct {
	text   strings.Builder
	styled bool
}

func (p *page) line(format string, args ...any) { p.add(fmt.Sprintf(format, args...), false) }

func (p *page) lines(text string) {
	for line := range strings.Lines(text) {
		p.line("%s", strings.TrimRight(line, "\n"))
	}
}

// heading starts a section.
func (p *page) heading(format string, args ...any) {
	p.gap()
	p.add(fmt.Sprintf(format, args...), true)
}

func (p *page) gap() {
	if p.text.Len() > 0 {
		p.text.WriteByte('\n')
	}
}

func (p *page) add(line string, bold bool) {
	line = views.Safe(strings.TrimRight(line, " "))
	if bold && p.styled {
		line = ansi.Style{}.Bold().Styled(line)
	}
	p.text.WriteString(line + "\n")
}

// table adds a section of rows under a header. A title that starts with ">"
// aligns its column to the right. A column with no cell filled is dropped.
func (p *page) table(header []string, rows [][]string) {
	titles, widths := make([]string, len(header)), make([]int, len(header))
	for column := range header {
		titles[column] = strings.TrimPrefix(header[column], ">")
		for _, row := range rows {
			widths[column] = max(widths[column], cells(row[column]))
		}
		if widths[column] > 0 {
			widths[column] = max(widths[column], cells(titles[column]))
		}
	}
	align := func(row []string) string {
		var line strings.Builder
		for column, cell := range row {
			if widths[column] == 0 {
				continue
			}
			if padding := strings.Repeat(" ", widths[column]-cells(cell)); strings.HasPrefix(header[column], ">") {
				line.WriteString(padding + cell + "  ")
			} else {
				line.WriteString(cell + padding + "  ")
			}
		}
		return line.String()
	}
	if len(rows) > 0 {
		p.heading("%s", align(titles))
	}
	for _, row := range rows {
		p.add(align(row), false)
	}
}

func cells(text string) int { return ansi.StringWidth(views.Safe(text)) }

// counted puts a number before a noun: "1 tensor", "1,024 tensors".
func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return views.Integer(int64(n)) + " " + noun
}
