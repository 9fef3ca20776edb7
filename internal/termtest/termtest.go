// Package termtest runs a program in a pseudo-terminal and reads its screen,
// for tests and benchmarks.
package termtest

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/charmbracelet/x/termios"
	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// patience bounds every wait, so that a fault shows the screen instead of hanging.
const patience = time.Minute

// Options describe the terminal.
type Options struct {
	Width, Height int
	Mute          bool // it answers no query
}

// A Terminal shows a running program.
type Terminal struct {
	tb      testing.TB
	command *exec.Cmd
	pty     *os.File
	changed chan struct{}
	closed  chan struct{}

	mutex    sync.Mutex
	screen   *vt.Emulator
	received []byte
	arrived  time.Time
}

// Start runs the command until it ends or the test does. Unless it says otherwise, it
// has TERM set, and empty folders for saved work, settings and its cache.
func Start(tb testing.TB, command *exec.Cmd, o Options) *Terminal {
	tb.Helper()
	own := []string{
		"TERM=xterm-256color", "NO_COLOR=", "TMUX=", "LC_ALL=C.UTF-8",
		"XDG_STATE_HOME=" + tb.TempDir(), "XDG_CONFIG_HOME=" + tb.TempDir(), "GQTUI_CACHE_HOME=" + tb.TempDir(),
	}
	command.Env = slices.Concat(os.Environ(), own, command.Env)
	t := &Terminal{
		tb: tb, command: command, screen: vt.NewEmulator(max(o.Width, 80), max(o.Height, 24)),
		changed: make(chan struct{}, 1), closed: make(chan struct{}),
	}
	var err error
	if t.pty, err = pty.StartWithSize(command, &pty.Winsize{Cols: uint16(o.Width), Rows: uint16(o.Height)}); err != nil {
		tb.Fatal(err)
	}
	replies := io.Writer(t.pty)
	if o.Mute {
		replies = io.Discard
	}
	go func() { _, _ = io.Copy(replies, t.screen) }() // it ends when either side closes
	go t.read()
	tb.Cleanup(func() { t.Stop() })
	return t
}

func (t *Terminal) read() {
	defer close(t.closed)
	buffer := make([]byte, 1<<16)
	for {
		n, err := t.pty.Read(buffer)
		if err != nil {
			return
		}
		arrived := time.Now()
		t.mutex.Lock()
		t.arrived, t.received = arrived, append(t.received, buffer[:n]...)
		_, _ = t.screen.Write(buffer[:n])
		t.mutex.Unlock()
		select {
		case t.changed <- struct{}{}:
		default:
		}
	}
}

// Stop kills the program if it is still running, and returns the processor time that it used.
func (t *Terminal) Stop() time.Duration {
	_ = t.command.Process.Kill()
	_ = t.command.Wait()
	t.pty.Close()
	return t.command.ProcessState.UserTime() + t.command.ProcessState.SystemTime()
}

// Ticks returns the hundredths of a second of processor time that the program has used. Only Linux tells.
func (t *Terminal) Ticks() (ticks int) {
	t.tb.Helper()
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", t.command.Process.Pid))
	if err != nil {
		t.tb.Skip(err)
	}
	const userTime = 11 // among the fields after the program's name; the system's follows
	for _, field := range strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))[userTime : userTime+2] {
		n, _ := strconv.Atoi(field)
		ticks += n
	}
	return ticks
}

// HangUp takes the terminal away from the program, as a dropped connection does.
func (t *Terminal) HangUp() {
	t.pty.Close()
	// Closing waits for the read that is under way, so the signal would otherwise come late.
	_ = t.command.Process.Signal(unix.SIGHUP)
}

// Type sends keys as a terminal encodes them.
func (t *Terminal) Type(keys string) {
	t.tb.Helper()
	if _, err := t.pty.WriteString(keys); err != nil {
		t.tb.Fatal(err)
	}
}

// Resize changes the window.
func (t *Terminal) Resize(width, height int) {
	t.tb.Helper()
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.screen.Resize(width, height)
	if err := pty.Setsize(t.pty, &pty.Winsize{Cols: uint16(width), Rows: uint16(height)}); err != nil {
		t.tb.Fatal(err)
	}
}

// Screen returns the text that is shown.
func (t *Terminal) Screen() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.screen.String()
}

// Received returns all that the program has sent.
func (t *Terminal) Received() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return string(t.received)
}

// Until waits for a screen, and returns when its last bytes arrived.
func (t *Terminal) Until(what string, shows func(screen string) bool) time.Time {
	t.tb.Helper()
	timeout := time.After(patience)
	for over := false; ; {
		t.mutex.Lock()
		screen, arrived := t.screen.String(), t.arrived
		t.mutex.Unlock()
		if shows(screen) {
			return arrived
		}
		if over {
			t.tb.Fatalf("the screen never showed %s:\n%s", what, screen)
		}
		select {
		case <-t.changed:
		case <-t.closed:
			over = true
		case <-timeout:
			over = true
		}
	}
}

// See waits for a text to be shown.
func (t *Terminal) See(text string) time.Time {
	t.tb.Helper()
	return t.Until(text, func(screen string) bool { return strings.Contains(screen, text) })
}

// Find waits for a regular expression to match the screen, and returns its first group.
func (t *Terminal) Find(expression string) string {
	t.tb.Helper()
	var groups []string
	pattern := regexp.MustCompile(expression)
	t.Until(expression, func(screen string) bool {
		groups = pattern.FindStringSubmatch(screen)
		return groups != nil
	})
	return groups[1]
}

// Exit waits for the program to end, checks that it left the terminal as it
// found it, and returns its exit status.
func (t *Terminal) Exit() int {
	t.tb.Helper()
	select {
	case <-t.closed:
	case <-time.After(patience):
		t.tb.Fatalf("the program did not end:\n%s", t.Screen())
	}
	_ = t.command.Wait()
	modes, err := termios.GetTermios(int(t.pty.Fd()))
	if err != nil || modes.Lflag&unix.ECHO == 0 || t.screen.IsAltScreen() || t.screen.CursorHidden() {
		t.tb.Errorf("the terminal was not restored (%v):\n%s", err, t.Screen())
	}
	return t.command.ProcessState.ExitCode()
}
