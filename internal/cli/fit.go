package cli

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"gqtui/backend"
	"gqtui/internal/atomicfile"
	"gqtui/ioformats/export"
	"gqtui/quant"
)

func (a *app) fit() *cobra.Command {
	command := &cobra.Command{
		Use:   "fit MODEL --size S | --bpw B | --memory S [-o FILE]",
		Short: "Find the mix of least KL within a budget, and write its recipe",
		Long: "Find the mix of least KL within a budget, and write its recipe, to standard output\n" +
			"unless there is -o. 'gqtui quantize --recipe' then exports what 'quantize --size' would.",
		Example: `  gqtui fit ./model --size 90MB -o 90.toml
  gqtui fit ./model --bpw 3.5 --target mlx --calibration my-text.txt --set 'lm_head=affine6_g64'
  gqtui fit ./model --memory 8GiB --context 16384`,
		Args: arguments("MODEL"),
	}
	flags := newPlanFlags(command)
	flags.addFitFlags()
	out := addOutputFlags(command, "write the recipe to `FILE`")
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := flags.check(); err != nil {
			return err
		}
		if !flags.budget.given() {
			return usage("fit needs a budget, such as --size 4GB, --bpw 4.5 or --memory 8GiB")
		}
		return a.withSession(command.Context(), args[0], flags, "", func(s *session) error {
			if err := out.check(s); err != nil {
				return err
			}
			s.neverRefines = true
			if err := s.calibrate(command.Context(), backend.Export{}); err != nil {
				return err
			}
			return s.writeRecipe(out.path)
		})
	}
	return command
}

func (s *session) writeRecipe(path string) error {
	r, recipe := s.report(nil, s.size()), s.plan.Recipe()
	if r.Recipe = recipe.TOML(); path == "" {
		return s.print(r, func(p *page) { p.lines(r.Recipe) })
	}
	if err := recipe.Save(path); err != nil {
		return err
	}
	r.Files = []string{path}
	return s.print(r, func(p *page) {
		r.writeTitle(p)
		if s.log.verbose {
			r.writeTensors(p)
		}
		r.writeSummary(p)
		p.gap()
		p.line("Wrote %s. Export it with gqtui quantize --recipe.", path)
	})
}

func (a *app) imatrix() *cobra.Command {
	command := &cobra.Command{
		Use:     "imatrix MODEL -o FILE",
		Short:   "Calibrate, and write an importance matrix for llama-quantize",
		Example: "  gqtui imatrix ./model --calibration my-text.txt -o imatrix.gguf",
		Args:    arguments("MODEL"),
	}
	flags := newPlanFlags(command)
	flags.method = quant.Calibrated.String()
	flags.addTargetFlag()
	flags.addCalibrationFlags()
	out := addOutputFlags(command, "write the imatrix to `FILE`, as GGUF")
	command.RunE = func(command *cobra.Command, args []string) error {
		if out.path == "" {
			return usage("imatrix needs -o FILE")
		}
		return a.withSession(command.Context(), args[0], flags, "", func(s *session) error {
			if err := out.check(s); err != nil {
				return err
			}
			s.neverRefines = true
			var file backend.ImatrixFile
			if err := s.run(command.Context(), backend.Imatrix{Plan: s.plan}, keep(func(f backend.ImatrixFile) { file = f })); err != nil {
				return err
			}
			if err := s.calibrate(command.Context(), backend.Export{}); err != nil {
				return err
			}
			return s.writeImatrix(out.path, file.Data)
		})
	}
	return command
}

func (s *session) writeImatrix(path string, data []byte) error {
	if err := atomicfile.Write(path, data); err != nil {
		return err
	}
	r := struct {
		Calibration *calibrationReport `json:"calibration"`
		Files       []string           `json:"files"`
	}{s.calibrationReport(), []string{path}}
	r.Calibration.PredictedKL, r.Calibration.Verdict = nil, "" // there is no plan to speak of
	return s.print(r, func(p *page) {
		r.Calibration.write(p)
		p.gap()
		p.line("Wrote %s.", path)
	})
}

// An outputFile is where a command's one file goes.
type outputFile struct {
	path  string
	force bool
}

func addOutputFlags(command *cobra.Command, about string) *outputFile {
	out := new(outputFile)
	command.Flags().StringVarP(&out.path, "output", "o", "", about)
	command.Flags().BoolVar(&out.force, "force", false, "replace FILE")
	return out
}

// check finds what would keep the file from being written, ahead of long work.
func (o *outputFile) check(s *session) error {
	if o.path == "" {
		return nil
	}
	info, err := os.Stat(o.path)
	switch {
	case s.checkpoint.IsSource(o.path), s.plan.Tuning().Reads(o.path):
		return fmt.Errorf("%s is one of the source files, which are never replaced; choose another path", o.path)
	case err == nil && !info.Mode().IsRegular():
		return fmt.Errorf("%s is a folder or a device, not a file; choose another path", o.path)
	case err == nil && !o.force:
		return fmt.Errorf("%s %w", o.path, export.ErrExists)
	}
	if err := unix.Access(filepath.Dir(o.path), unix.W_OK); err != nil {
		return fmt.Errorf("cannot write in %s: %w", filepath.Dir(o.path), err)
	}
	return nil
}
