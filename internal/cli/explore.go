package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"

	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"gqtui/backend"
	"gqtui/internal/config"
	"gqtui/internal/crash"
	"gqtui/internal/plan"
	"gqtui/ioformats"
	"gqtui/tui"
)

// Collecting among 100,000 tensors takes several frames, so the explorer does it seldom, unless it will hold weights too.
const relaxedGC, usualGC = 400, 100

func (a *app) explorer() *cobra.Command {
	command := &cobra.Command{
		Use:   "gqtui [MODEL] [PLAN]",
		Short: "Explore, measure and export quantizations of a model",
		Long: `Explore a model's tensors, change their schemes, see what that costs in bytes
and in answers, and export the result. Without MODEL, offer some to open.
Without a terminal, list the plan.

MODEL is a file, a folder, a shard index or any one shard, or a hub id.
` + planHelp,
		Example:                    "  gqtui HuggingFaceTB/SmolLM2-135M-Instruct",
		Args:                       cobra.ArbitraryArgs,
		SuggestionsMinimumDistance: 2,
	}
	flags := addPlanFlags(command)
	command.Flags().StringVar(&a.against, "against", "", "compare the plan with this quantized `model`")
	ascii := command.Flags().Bool("ascii", false, "draw the explorer with ASCII characters only")
	command.RunE = func(command *cobra.Command, args []string) error {
		defer debug.SetGCPercent(debug.SetGCPercent(relaxedGC))
		if len(args) > 1 && !exists(args[0]) {
			return usage("unknown command %q%s", args[0], suggestion(command, args[0]))
		}
		if a.interactive() {
			defer crash.Watch()()
		}
		if len(args) == 0 && a.interactive() {
			return a.chooseAndExplore(command.Context(), flags, *ascii)
		}
		if len(args) == 0 && command.Flags().NFlag() == 0 {
			return command.Help()
		}
		if err := arguments("MODEL")(command, args); err != nil {
			return err
		}
		err := a.withSession(command.Context(), args[0], flags, "", func(s *session) error {
			return s.explore(command.Context(), args[0], *ascii)
		})
		if errors.Is(err, fs.ErrNotExist) && !exists(args[0]) {
			return fmt.Errorf("%w%s", err, suggestion(command, args[0]))
		}
		return err
	}
	return command
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func suggestion(root *cobra.Command, word string) string {
	if near := root.SuggestionsFor(word); len(near) > 0 {
		return fmt.Sprintf("; the nearest command is %q", near[0])
	}
	return ""
}

func (a *app) interactive() bool {
	return !a.json && terminalWidth(a.stdout) > 0 && term.IsTerminal(os.Stdin.Fd())
}

func loadSettings(ascii bool) (tui.Settings, error) {
	c, err := config.Load()
	if err != nil {
		return tui.Settings{}, err
	}
	c.ASCII = c.ASCII || ascii
	return tui.NewSettings(c)
}

// chooseAndExplore asks for a model until one opens.
func (a *app) chooseAndExplore(ctx context.Context, flags *planFlags, ascii bool) error {
	settings, err := loadSettings(ascii)
	if err != nil {
		return err
	}
	for opened, problem := false, error(nil); ; {
		model, err := tui.Choose(ctx, settings, problem)
		if err != nil || model == "" {
			return err
		}
		problem = a.withSession(ctx, model, flags, "", func(s *session) error {
			opened = true
			return s.explore(ctx, model, ascii)
		})
		if opened || isUsage(problem) {
			return problem
		}
	}
}

func (s *session) explore(ctx context.Context, model string, ascii bool) (err error) {
	if s.checkpoint.Config != nil {
		debug.SetGCPercent(usualGC)
	}
	explored := tui.Session{Model: model, Checkpoint: s.checkpoint, Worker: s.worker, Device: s.device.Name()}
	if s.flags.given() {
		explored.Asked, explored.Pinned = &s.plan, s.plan.Matching(s.flags.pins)
	}
	explored.Budget = s.flags.budget.on(s.checkpoint)
	if !s.interactive() {
		return s.list(ctx)
	}
	if explored.AgainstName = s.against; s.against != "" { // it stays open, since the worker outlasts the screen
		if explored.Against, err = s.open(ctx, s.against, ioformats.Options{}); err != nil {
			return err
		}
		if err := backend.CheckComparable(s.checkpoint, explored.Against); err != nil {
			return err
		}
	}
	if explored.Settings, err = loadSettings(ascii); err != nil {
		return err
	}
	return tui.Run(ctx, explored)
}

// list prints the plan that the explorer would open with, were there no saved work.
func (s *session) list(ctx context.Context) error {
	if s.neverRefines = true; !s.flags.given() {
		s.plan = plan.Opening(s.checkpoint)
	}
	if err := s.calibrate(ctx, backend.Export{}); err != nil {
		return err
	}
	r := s.report(nil, s.size())
	return s.print(r, r.writeFull)
}
