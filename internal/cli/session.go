package cli

import (
	"context"
	"runtime"
	"time"

	"gqtui/backend"
	"gqtui/backend/cpu"
	"gqtui/internal/plan"
	"gqtui/ioformats"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/hub"
	"gqtui/ioformats/target"
)

// cores is read before any command raises GOMAXPROCS. It follows a container's limit.
var cores = runtime.GOMAXPROCS(0)

// open opens a model, showing the progress of any download.
func (a *app) open(ctx context.Context, model string, options ioformats.Options) (*checkpoint.Checkpoint, error) {
	defer a.log.clear()
	options.Progress = func(p hub.Progress) { a.log.progress("Downloading "+p.File, p.Done, p.Total) }
	return ioformats.Open(ctx, model, options)
}

// A session is an open model, with its plan and the worker that runs jobs on it.
type session struct {
	*app
	checkpoint *checkpoint.Checkpoint
	recipe     plan.Recipe
	plan       plan.Plan
	device     backend.Device
	worker     *backend.Worker

	flags        *planFlags
	budget       plan.Budget
	calibrated   backend.Calibrated
	notices      []string
	announced    []backend.Stage
	neverRefines bool // so that no time is announced for it
}

// withSession calls work on a model and its PLAN, for an export to out if that
// is not empty. With no PLAN the model stays as it is stored.
func (a *app) withSession(ctx context.Context, model string, flags *planFlags, out string, work func(*session) error) error {
	recipe, err := interruptible(ctx, func() (plan.Recipe, error) { return flags.read(ctx, out) })
	if err != nil {
		return err
	}
	if theirs, err := flags.budget.size.measure(ctx, a); err != nil {
		return err
	} else if recipe.Target == "" && target.ForPath(out) == nil {
		recipe.Target = theirs
	}
	s := &session{app: a, flags: flags, recipe: recipe}
	if s.device, err = a.openDevice(); err != nil {
		return err
	}
	if s.checkpoint, err = a.open(ctx, model, ioformats.Options{Base: a.base}); err != nil {
		return err
	}
	defer s.checkpoint.Close()
	if s.plan, err = flags.resolve(s.checkpoint, recipe, out); err != nil {
		return err
	}
	for _, note := range s.plan.Notes() {
		a.log.note("%s", note)
	}
	// Assembly cannot be preempted, so keys and signals need threads of their own.
	runtime.GOMAXPROCS(max(a.threads, cores) + 2)
	a.log.detail("Opened %s; working on %s with %s", s.checkpoint.Path, s.device.Name(), counted(a.threads, "thread"))
	s.worker = backend.New(s.checkpoint, s.device, cpu.New(1), a.threads)
	defer s.worker.Close()
	return work(s)
}

// run does a job, shows its progress, and hands its other reports to receive.
func (s *session) run(ctx context.Context, job backend.Job, receive func(backend.Report)) error {
	began := time.Now()
	err := s.worker.Run(ctx, job, func(report backend.Report) {
		switch report := report.(type) {
		case backend.Progress:
			s.log.progress(report.Stage.String(), report.Done, report.Total)
		case backend.Forecast:
			s.announce(report)
		case backend.Notice:
			s.notices = append(s.notices, report.Text)
			s.log.note("%s", report.Text)
		default:
			receive(report)
		}
	})
	s.log.clear()
	s.log.detail("Took %s", time.Since(began).Round(time.Millisecond))
	return err
}
