// Package crash restores the terminal when the process dies without doing so: by a
// panic in a goroutine that nothing guards, a fatal error of the runtime, or a kill.
// No code of ours runs then, so a second copy of the program stands by.
package crash

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/term"
)

const (
	watcherVariable = "GQTUI_CRASH_WATCHER"
	reportFile      = 3 // the watcher's descriptor for the runtime's report
)

var plainScreen = ansi.ResetMode(
	ansi.ModeSynchronizedOutput, ansi.ModeBracketedPaste, ansi.ModeMouseButtonEvent, ansi.ModeMouseExtSgr,
) + ansi.ResetModifyOtherKeys + ansi.KittyKeyboard(0, 1) + ansi.ResetModeAltScreenSaveCursor + ansi.ResetStyle + ansi.ShowCursor

func init() {
	if os.Getenv(watcherVariable) != "" {
		standBy()
		os.Exit(0)
	}
}

// Watch notes the modes of the terminal on standard input and output, and guards it until
// stop is called. Where no watcher can be started, the program does without.
func Watch() (stop func()) {
	watcher, err := start()
	if err != nil {
		return func() {}
	}
	return func() {
		_ = watcher.Process.Kill()
		_ = watcher.Wait()
		_ = debug.SetCrashOutput(nil, debug.CrashOptions{})
	}
}

func start() (*exec.Cmd, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	state, err := term.GetState(os.Stdin.Fd())
	if err != nil {
		return nil, err
	}
	ours, theirs, err := narrowPipe()
	if err != nil {
		return nil, err
	}
	defer ours.Close()
	defer theirs.Close()
	watcher := exec.Command(program)
	modes, _ := json.Marshal(state) // the watcher may start too late to read them itself
	watcher.Env = append(os.Environ(), watcherVariable+"="+string(modes))
	watcher.Stdin, watcher.Stdout, watcher.ExtraFiles = os.Stdin, os.Stdout, []*os.File{theirs}
	if err := debug.SetCrashOutput(ours, debug.CrashOptions{}); err != nil {
		return nil, err
	}
	return watcher, watcher.Start()
}

// narrowPipe holds only the first few pieces of a report. So the dying process waits
// for the watcher, which may no longer change the terminal once the shell has it back.
func narrowPipe() (in, out *os.File, err error) {
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	for _, end := range ends {
		syscall.CloseOnExec(end)
		_ = syscall.SetsockoptInt(end, syscall.SOL_SOCKET, syscall.SO_SNDBUF, 16)
		_ = syscall.SetsockoptInt(end, syscall.SOL_SOCKET, syscall.SO_RCVBUF, 16)
	}
	return os.NewFile(uintptr(ends[0]), "report"), os.NewFile(uintptr(ends[1]), "report"), nil
}

// standBy waits for a report, or for the end of the program.
func standBy() {
	signal.Ignore(os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGHUP, syscall.SIGTTOU)
	var state term.State
	_ = json.Unmarshal([]byte(os.Getenv(watcherVariable)), &state)
	report, first := os.NewFile(reportFile, "report"), make([]byte, 1)
	n, _ := report.Read(first) // more would let the program go on
	_ = term.Restore(os.Stdin.Fd(), &state)
	fmt.Print(plainScreen)
	// The report's first line went to the screen that has just been left. That of a fatal error is not sent here.
	rest, _ := io.ReadAll(report)
	if cause, _, _ := strings.Cut(string(first[:n])+string(rest), "\n"); cause != "" {
		fmt.Printf("\ngqtui crashed: %q\n", cause)
	}
}
