package cli

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"

	"gqtui/views"
)

// How often progress is shown: redrawn on a terminal, and a new line elsewhere.
const (
	redrawEvery  = 100 * time.Millisecond
	newLineEvery = 5 * time.Second
)

// A log writes notes and progress to standard error.
type log struct {
	out            io.Writer
	quiet, verbose bool

	mu        sync.Mutex
	task      string
	shown     time.Time
	countdown views.Countdown
	drawn     bool // a progress line is on the terminal
}

// note tells the user something that is not part of the result.
func (l *log) note(format string, args ...any) {
	if l.quiet {
		return
	}
	l.clear()
	fmt.Fprintln(l.out, views.SafeText(fmt.Sprintf(format, args...)))
}

// detail is a note for --verbose.
func (l *log) detail(format string, args ...any) {
	if l.verbose {
		l.note(format, args...)
	}
}

// progress shows how far a task has come. One that ends quickly shows nothing.
func (l *log) progress(task string, done, total int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, width := time.Now(), terminalWidth(l.out)
	if task != l.task {
		l.task, l.shown = task, now
	}
	fraction := min(float64(done)/float64(max(total, 1)), 1)
	left := l.countdown.Left(task, fraction, now)
	every := newLineEvery
	if width > 0 {
		every = redrawEvery
	}
	if l.quiet || total <= 0 || now.Sub(l.shown) < every {
		return
	}
	l.shown = now
	figures := fmt.Sprintf("%3.0f%%", 100*fraction)
	if left > 0 {
		figures += fmt.Sprintf("  %s left", left.Round(time.Second))
	}
	if width == 0 {
		fmt.Fprintln(l.out, views.Safe(task), figures)
		return
	}
	const cells = 24
	filled := int(fraction * cells)
	line := views.Safe(task) + "  " + strings.Repeat("━", filled) + strings.Repeat("─", cells-filled) + " " + figures
	fmt.Fprint(l.out, "\r", ansi.Truncate(line, width-1, "…"), ansi.EraseLineRight)
	l.drawn = true
}

// clear takes the progress line off the terminal.
func (l *log) clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.drawn {
		fmt.Fprint(l.out, "\r", ansi.EraseLineRight)
		l.drawn = false
	}
}
