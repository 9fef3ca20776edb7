package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"

	"gqtui/backend"
	"gqtui/internal/checks"
	"gqtui/internal/plan"
	"gqtui/ioformats"
)

// errBroken has an exit status of its own.
var errBroken = errors.New("a check that the original passes has failed")

func (a *app) check() *cobra.Command {
	command := &cobra.Command{
		Use:   "check MODEL [PLAN]",
		Short: "See whether test prompts still get good answers",
		Long: "Answer some test prompts, beside the original, and judge the answers. The exit status is 3\n" +
			"if a check fails that the original passes.\n\n" + planHelp,
		Example: `  gqtui check ./model --preset q3_k_m
  gqtui check ./model --against theirs.gguf --checks mine.toml`,
		Args: arguments("MODEL"),
	}
	flags, own := addPlanFlags(command), command.Flags()
	file := own.String("checks", "", "take the checks from this TOML `file`, in place of the built-in ones")
	against := own.String("against", "", "check this quantized `model` in place of a plan")
	job := backend.Check{Checks: checks.Builtin()}
	own.IntVar(&job.MaxTokens, "max-tokens", backend.CheckTokens, "cut each answer after `N` tokens")
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		ctx := command.Context()
		switch {
		case *against != "" && flags.given():
			return errAgainstAndPlan
		case job.MaxTokens < 1:
			return usage("--max-tokens takes 1 or more, not %d", job.MaxTokens)
		case *file != "":
			if job.Checks, err = interruptible(ctx, func() ([]checks.Check, error) { return plan.ReadChecks(*file) }); err != nil {
				return err
			}
		}
		return a.withSession(ctx, args[0], flags, "", func(s *session) (err error) {
			if *against != "" {
				if job.Against, err = s.open(ctx, *against, ioformats.Options{}); err != nil {
					return err
				}
				defer job.Against.Close()
			}
			return s.check(ctx, job)
		})
	}
	return command
}

type checkReport struct {
	Name     string      `json:"name"`
	Broken   bool        `json:"broken"`
	Shared   string      `json:"shared_text"`
	Original checkAnswer `json:"original"`
	checkAnswer
}

type checkAnswer struct {
	Text    string `json:"text"`
	Passed  bool   `json:"passed"`
	Failure string `json:"failure,omitempty"`
	Repeats bool   `json:"repeats"`
	Stops   bool   `json:"stops"`
}

func newCheckAnswer(a backend.CheckAnswer) checkAnswer {
	return checkAnswer{a.Text, a.Failure == "", a.Failure, a.Repeats, a.Stops}
}

func (s *session) check(ctx context.Context, job backend.Check) error {
	if err := s.calibrate(ctx, backend.Export{}); err != nil {
		return err
	}
	job.Plan = s.plan.Refined()
	var results []backend.CheckResult
	if err := s.run(ctx, job, keep(func(c backend.Checked) { results = c.Results })); err != nil {
		return err
	}
	var report struct {
		Checks []checkReport `json:"checks"`
		Broken int           `json:"broken"`
	}
	for _, r := range results {
		if report.Checks = append(report.Checks, checkReport{r.Name, r.IsBroken(), r.Shared, newCheckAnswer(r.Original), newCheckAnswer(r.Quantized)}); r.IsBroken() {
			report.Broken++
		}
	}
	if err := s.print(report, func(p *page) { writeChecks(p, results) }); err != nil || report.Broken == 0 {
		return err
	}
	return fmt.Errorf("%w (%d of %d)", errBroken, report.Broken, len(results))
}

func writeChecks(p *page, results []backend.CheckResult) {
	const longestName = 40
	var rows [][]string
	for _, r := range results {
		rows = append(rows, []string{ansi.Truncate(r.Name, longestName, "…"), r.Outcome(), strings.Join(r.Remarks(), "; ")})
	}
	p.table([]string{"check", "outcome", "the answer"}, rows)
	for _, r := range results {
		if r.IsBroken() {
			p.heading("%s", r.Name)
			if r.Shared != "" {
				p.line("both       %q", r.Shared)
			}
			p.line("original   %q", strings.TrimPrefix(r.Original.Text, r.Shared))
			p.line("quantized  %q", strings.TrimPrefix(r.Quantized.Text, r.Shared))
		}
	}
}
