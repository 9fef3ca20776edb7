package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"gqtui/backend"
	"gqtui/internal/plan"
	"gqtui/internal/shell"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/folder"
)

func (a *app) quantize() *cobra.Command {
	command := &cobra.Command{
		Use:   "quantize MODEL PLAN -o OUT",
		Short: "Export a quantized model",
		Long: "Export a quantized model. OUT appears whole or not at all.\n\n" + planHelp +
			"\nWithout --target, OUT's suffix or else the scheme decides the target.",
		Example: `  gqtui quantize ./model --size 90MB -o model.gguf
  gqtui quantize ./model --preset q4_k_m -o model.gguf
  gqtui quantize ./model --scheme affine4_g64 -o model-mlx
  gqtui quantize ./fine-tune --recipe base-Q4_K_M.gguf -o fine-tune.gguf`,
		Args:       arguments("MODEL"),
		SuggestFor: []string{"convert", "export"},
	}
	flags := addPlanFlags(command)
	var job backend.Export
	command.Flags().StringVarP(&job.Path, "output", "o", "", "write to `OUT`, a file or a folder; a GGUF in a folder is named for its type")
	command.Flags().BoolVar(&job.Force, "force", false, "replace a file, or the files of an earlier export in a folder")
	command.Flags().Var((*byteSize)(&job.SplitBytes), "split", "put at most this much tensor data in each file, as in 2GB")
	command.Flags().BoolVar(&job.Modelfile, "modelfile", false, "write a Modelfile for Ollama beside a GGUF that is not split")
	metadata := command.Flags().StringArray("metadata", nil, "set a `KEY=VALUE` in the export; may repeat")
	template := command.Flags().String("template", "", "give the export the chat template in this Jinja `file`")
	command.RunE = func(command *cobra.Command, args []string) error {
		if job.Path == "" {
			return usage("quantize needs -o OUT")
		}
		if err := flags.require(command); err != nil {
			return err
		}
		return a.withSession(command.Context(), args[0], flags, job.Path, func(s *session) error {
			if err := s.override(*metadata, *template); err != nil {
				return err
			}
			return s.export(command.Context(), args[0], job, *template)
		})
	}
	return command
}

func (s *session) override(metadata []string, template string) error {
	for _, pair := range metadata {
		key, value, found := strings.Cut(pair, "=")
		if key = strings.TrimSpace(key); !found || key == "" {
			return usage("--metadata takes KEY=VALUE, not %q", pair)
		}
		s.checkpoint.Overrides.Metadata = append(s.checkpoint.Overrides.Metadata, checkpoint.Field{Key: key, Value: value})
	}
	if template == "" {
		return nil
	}
	file, err := plan.ReadText(template)
	if err != nil {
		return err
	}
	if err := s.checkpoint.OverrideTemplate(file.Content()); err != nil {
		return fmt.Errorf("%s: %w", template, err)
	}
	s.flags.inputs = append(s.flags.inputs, template)
	return nil
}

// folderFor returns the folder in which an export of one file is to get a name, or "".
func (s *session) folderFor(out string) (string, error) {
	if info, _ := os.Stat(out); s.plan.Target().Suffix(s.checkpoint) != folder.GGUFSuffix || !strings.HasSuffix(out, "/") && (info == nil || !info.IsDir()) {
		return "", nil
	}
	return out, os.MkdirAll(out, 0o777) //nolint:gosec // the umask applies
}

func (s *session) export(ctx context.Context, model string, job backend.Export, template string) error {
	dir, err := s.folderFor(job.Path)
	if err != nil {
		return err
	}
	if dir != "" { // a fit's type is not known yet, and this name is no shorter than its own
		job.Path = filepath.Join(dir, s.plan.FileName("fitted"))
	}
	if note, err := s.plan.Target().CheckSuffix(job.Path); err != nil {
		return usageError{err}
	} else if note != "" {
		s.log.note("%s", note)
	}
	if job.Modelfile && (!s.plan.Target().TakesModelfile() || job.SplitBytes > 0) {
		return usage("--modelfile goes only with the target gguf, and without --split")
	}
	for _, note := range s.plan.Export(job.Path).Warnings() {
		s.log.note("%s", note)
	}
	job.Inputs = s.flags.inputs
	if err := s.calibrate(ctx, job); err != nil {
		return err
	}
	s.plan = s.plan.Refined()
	if job.Plan = s.plan; dir != "" {
		job.Path = filepath.Join(dir, s.plan.FileName())
	}
	var exported backend.Exported
	measured := measurements{}
	err = s.run(ctx, job, func(report backend.Report) {
		if last, ok := report.(backend.Exported); ok {
			exported = last
		}
		measured.receive(report)
	})
	if err != nil {
		return err
	}
	r := s.report(measured, backend.Sized{Bytes: exported.Bytes, Exact: true})
	r.Files, r.Command = exported.Files, s.plan.Command(model, job.Path)
	if s.flags.budget.given() {
		r.Command = s.plan.FitCommand(model, job.Path, s.budget, s.flags.pins)
	}
	r.LeftOutFiles, r.Notes = s.checkpoint.LeftOutFiles, exported.Notes
	if job.SplitBytes > 0 {
		r.Command += " --split " + (*byteSize)(&job.SplitBytes).String()
	}
	if template != "" {
		r.Command += " " + shell.Line("--template", template)
	}
	if job.Modelfile {
		r.Command += " --modelfile"
	}
	return s.print(r, func(p *page) {
		r.writeTitle(p)
		if s.log.verbose || isTernary(r) {
			r.writeTensors(p)
		}
		r.writeSummary(p)
		p.gap()
		p.line("Wrote %s (%s). To reproduce it:", exported.Path, counted(len(r.Files), "file"))
		p.line("  %s", r.Command)
	})
}

// isTernary tells the exports in which each tensor's sparsity is the point.
func isTernary(r *report) bool { return strings.HasPrefix(r.Plan, "ternary") }
