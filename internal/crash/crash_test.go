package crash

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/term"

	"gqtui/internal/termtest"
)

const deathVariable = "GQTUI_TEST_DEATH"

var deaths = map[string]struct {
	die   func()
	shown string
}{
	"panic":       {func() { panic("broken") }, `gqtui crashed: "panic: broken"`},
	"fatal error": {new(sync.Mutex).Unlock, "Unlock"},
	"SIGQUIT":     {func() { _ = syscall.Kill(os.Getpid(), syscall.SIGQUIT) }, ""},
	"kill":        {func() { _ = syscall.Kill(os.Getpid(), syscall.SIGKILL) }, ""},
}

func TestMain(m *testing.M) {
	if die := deaths[os.Getenv(deathVariable)].die; die != nil {
		defer Watch()()
		_, _ = term.MakeRaw(os.Stdin.Fd())
		fmt.Print(ansi.SetModeAltScreenSaveCursor, ansi.HideCursor)
		go die()
		time.Sleep(time.Minute)
		return
	}
	m.Run()
}

func TestAnyDeathRestoresTheTerminal(t *testing.T) {
	for cause, death := range deaths {
		t.Run(cause, func(t *testing.T) {
			// With job control the shell takes the terminal back as soon as the program has died. A kill gives the watcher
			// no time before that, and there an interactive shell restores the modes itself.
			control := "-mc"
			if cause == "kill" {
				control = "-c"
			}
			shell := exec.CommandContext(t.Context(), "sh", control, `"$0"; read line`, os.Args[0])
			shell.Env = []string{deathVariable + "=" + cause}
			term := termtest.Start(t, shell, termtest.Options{Width: 80, Height: 24})
			term.Until("the restored screen", func(string) bool { return strings.Contains(term.Received(), plainScreen) })
			term.See(death.shown)
			term.Type("\n")
			term.Exit()
		})
	}
}
