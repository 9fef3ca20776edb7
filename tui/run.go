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

	"gqtui/backend"
	"gqtui/internal/plan"
	"gqtui/ioformats/checkpoint"
	"gqtui/views"
)

// A Session is what the explorer opens.
type Session struct {
	Settings
	Model      string // as it was typed, for the command that reproduces a plan
	Checkpoint *checkpoint.Checkpoint
	Worker     *backend.Worker
	Device     string
	// Asked, unless nil, is one edit on top of the saved work. With a Budget it is fitted first.
	Asked  *plan.Plan
	Budget plan.Budget
	Pinned []int
	// Against, unless nil, is somebody else's quantization of the model.
	Against     *checkpoint.Checkpoint
	AgainstName string
}

// Run shows the explorer until the user quits or a signal ends it. If the terminal
// goes away, it first finishes a running export or fit. The caller then closes the
// worker, which stops whatever is still running.
func Run(ctx context.Context, s Session) error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGHUP)
	defer signal.Stop(signals)
	if err := ctx.Err(); err != nil {
		return err
	}
	// From here a hang-up, which also ends the caller's context, must not stop the jobs.
	stopped, stop := signal.NotifyContext(context.WithoutCancel(ctx), os.Interrupt, syscall.SIGTERM)
	defer stop()

	m, events := newModel(stopped, s), newPump()
	program := s.program(m, events.options()...)
	go events.run(s.Worker.Events(), program)
	go relay(stopped, signals, program)
	_, err := program.Run()

	m.work.Close()
	fmt.Fprint(os.Stderr, views.SafeText(m.farewell()))
	if m.alone || err != nil && !errors.Is(err, tea.ErrProgramPanic) {
		m.finishAlone(events.inbox)
	} else {
		m.endErrands()
	}
	return errors.Join(err, ctx.Err(), stopped.Err())
}

func relay(ctx context.Context, hangUps <-chan os.Signal, program *tea.Program) {
	select {
	case <-hangUps:
		program.Send(hungUp{})
	case <-ctx.Done():
		program.Send(signalled{})
	}
}

// endErrands leaves nothing to report at the next start, as the user was there.
func (m *model) endErrands() {
	if t := m.tuning; t != nil && t.errand != nil {
		t.errand.End(t.name+" was stopped.", nil)
	}
	m.work.Seen()
}

// finishAlone sees the long jobs to their end with no terminal. Their errands tell the next start.
func (m *model) finishAlone(inbox <-chan []backend.Event) {
	m.alone = true
	for _, job := range []backend.JobID{m.watching.job, m.damage.job, m.prompt.job, m.comparison.job} {
		m.Worker.Cancel(job)
	}
	for m.export != nil || m.tuning != nil {
		select {
		case events := <-inbox:
			m.receive(events)
		case <-m.ctx.Done():
			return
		}
	}
}
