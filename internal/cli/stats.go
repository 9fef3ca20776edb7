package cli

import (
	"github.com/spf13/cobra"

	"gqtui/backend"
)

func (a *app) stats() *cobra.Command {
	command := &cobra.Command{
		Use:     "stats MODEL PLAN",
		Short:   "Measure the size and error of each tensor, writing nothing",
		Long:    "Measure the size and error of each tensor, writing nothing.\n\n" + planHelp,
		Example: "  gqtui stats ./model --preset q4_k_m --set '*.down_proj=q6_k'",
		Args:    arguments("MODEL"),
	}
	flags := addPlanFlags(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := flags.require(command); err != nil {
			return err
		}
		return a.withSession(command.Context(), args[0], flags, "", func(s *session) error {
			if err := s.refine(command.Context()); err != nil {
				return err
			}
			measured := measurements{}
			if err := s.run(command.Context(), backend.Measure{Plan: s.plan}, measured.receive); err != nil {
				return err
			}
			r := s.report(measured, s.size())
			return a.print(r, r.writeFull)
		})
	}
	return command
}

// size returns the size of the plan's export, or an estimate if it cannot be written.
func (s *session) size() backend.Sized {
	export := s.plan.Export("")
	bytes, exact, err := export.Size()
	if err != nil {
		s.log.note("The size is an estimate, because this plan cannot be exported: %v", err)
		bytes = export.Estimate()
	}
	return backend.Sized{Bytes: bytes, Exact: exact}
}
