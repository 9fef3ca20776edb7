// Package tui is the explorer: the Bubble Tea program that holds the plan, its
// undo history and the focus, turns keys into edits and jobs, and has views draw the rest.
package tui

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"gqtui/backend"
	"gqtui/internal/plan"
	"gqtui/ioformats"
	"gqtui/views"
)

// A Session is what the explorer opens.
type Session struct {
	Model      string // as it was typed, for the command that reproduces a plan
	Checkpoint *ioformats.Checkpoint
	Worker     *backend.Worker
	Device     string
	Plan       plan.Plan
}

// Run shows the explorer until the user quits or a signal ends it. The caller
// then closes the worker, which stops whatever is still running.
func Run(ctx context.Context, s Session) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	m := newModel(ctx, s)
	program := tea.NewProgram(m, tea.WithFPS(120), tea.WithoutSignalHandler(), tea.WithColorProfile(m.colors))
	defer context.AfterFunc(ctx, func() { program.Send(signalled{}) })()
	_, err := program.Run()
	fmt.Fprint(os.Stderr, views.SafeText(m.farewell()))
	return errors.Join(err, ctx.Err())
}

func detectColors() colorprofile.Profile {
	profile := colorprofile.Detect(os.Stdout, os.Environ())
	if os.Getenv("NO_COLOR") != "" || profile < colorprofile.ASCII {
		return colorprofile.ASCII // which keeps bold and reverse, and so the cursor
	}
	return profile
}
