package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"gqtui/backend"
	"gqtui/internal/plan"
	"gqtui/ioformats"
	"gqtui/tui"
)

func (a *app) explorer() *cobra.Command {
	command := &cobra.Command{
		Use:   "gqtui MODEL [PLAN]",
		Short: "Explore, measure and export quantizations of a model",
		Long: `Explore a model's tensors, change their schemes, see what that costs in bytes
and in answers, and export the result. Without a terminal, list the plan.

MODEL is a file, a folder, a shard index or any one shard, or a hub id.
` + planHelp,
		Example:                    "  gqtui HuggingFaceTB/SmolLM2-135M-Instruct",
		Args:                       cobra.ArbitraryArgs,
		SuggestionsMinimumDistance: 2,
	}
	flags := addPlanFlags(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(args) == 0 && command.Flags().NFlag() == 0 {
			return command.Help()
		}
		if len(args) > 1 && !exists(args[0]) {
			return usage("unknown command %q%s", args[0], suggestion(command, args[0]))
		}
		if err := arguments("MODEL")(command, args); err != nil {
			return err
		}
		err := a.withSession(command.Context(), args[0], flags, "", func(s *session) error {
			if !flags.given() && !s.checkpoint.IsQuantized() {
				s.plan = plan.Default(s.checkpoint, ioformats.GGUF)
			}
			return s.explore(command.Context(), args[0])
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

func (s *session) explore(ctx context.Context, model string) error {
	s.neverRefines = true
	if err := s.calibrate(ctx, backend.Export{}); err != nil {
		return err
	}
	if s.json || terminalWidth(s.stdout) == 0 || !term.IsTerminal(os.Stdin.Fd()) {
		r := s.report(nil, s.size())
		return s.print(r, r.writeFull)
	}
	return tui.Run(ctx, tui.Session{
		Model: model, Checkpoint: s.checkpoint, Worker: s.worker, Device: s.device.Name(), Plan: s.plan,
	})
}
