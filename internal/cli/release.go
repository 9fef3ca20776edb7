package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"gqtui/backend"
	"gqtui/internal/plan"
	"gqtui/internal/publish"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/target"
	"gqtui/quant"
	"gqtui/views"
)

func (a *app) release() *cobra.Command {
	command := &cobra.Command{
		Use:   "release MODEL -o DIR",
		Short: "Write several sizes, score them, and make a folder to upload",
		Long: "Write several sizes from one calibration, score them on held-out text, and add a model\n" +
			"card, recipes and checksums. Run again, it does only what is missing. It uploads nothing.",
		Example: `  gqtui release OWNER/MODEL -o release
  gqtui release ./model -o release --sizes 230MB,4.5bpw,q8_0 --against theirs.gguf
  gqtui release ./model -o release --target gguf --target mlx`,
		Args: arguments("MODEL"),
	}
	flags, own := newPlanFlags(command), command.Flags()
	var job backend.Release
	var sizes string
	var targets []string
	own.StringVarP(&job.Dir, "output", "o", "", "write into `DIR`")
	own.StringVar(&sizes, "sizes", "", "a `list` of sizes, bits a weight, presets and schemes, as in 230MB,4.5bpw,q8_0")
	own.StringSliceVar(&targets, "target", []string{"gguf"}, "a `target`: gguf, mlx or compressed-tensors; may repeat")
	scoring := addScoringFlags(own)
	flags.addCalibrationFlags()
	flags.addSteeringFlags()
	own.IntVar(&flags.budget.context, "context", 0, fmt.Sprintf("the `tokens` that the card gives the memory for (default %d, or the model's limit)", backend.UsualContext))
	own.Var((*byteSize)(&job.SplitBytes), "split", "put at most this much tensor data in each file (default 48GB)")
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if job.Model, flags.budget.contextStandsAlone = args[0], true; job.Dir == "" {
			return usage("release needs -o DIR")
		}
		if job.Rungs, err = parseLadder(sizes, targets); err != nil {
			return err
		}
		if err := scoring.read(command.Context()); err != nil {
			return err
		}
		flags.method, flags.target = quant.Calibrated.String(), job.Rungs[0].Target.Name
		return a.withSession(command.Context(), args[0], flags, "", func(s *session) error { return s.release(command.Context(), job, scoring) })
	}
	return command
}

func parseLadder(sizes string, names []string) ([]publish.Rung, error) {
	var targets []*target.Target
	for _, name := range names {
		g, err := plan.ParseTarget(name)
		if err != nil {
			return nil, err
		}
		targets = append(targets, g)
	}
	rungs, err := publish.ParseLadder(sizes, targets)
	if err != nil {
		return nil, usageError{err}
	}
	return rungs, nil
}

func (s *session) release(ctx context.Context, job backend.Release, scoring *scoringFlags) (err error) {
	for _, text := range scoring.texts {
		if slices.ContainsFunc(s.plan.Tuning().Texts, func(f plan.File) bool { return f.SHA256 == text.SHA256 }) {
			return usage("%s is also calibrated on, which would flatter every score; give --text another file", text.Path)
		}
	}
	defer scoring.close()
	if job.Scoring, err = scoring.job(ctx, s); err != nil {
		return err
	}
	job.Recipe, job.RunOn, job.TextName, job.OtherNames = s.recipe, s.flags.budget.processor, scoring.text, scoring.against
	job.Context = cmp.Or(s.flags.budget.context, backend.UsualContextOf(s.checkpoint))
	var released backend.Released
	err = s.run(ctx, job, func(report backend.Report) {
		switch report := report.(type) {
		case backend.Releasing:
			s.log.note("Step %d of %d: %s", report.Done+1, report.Total, report.Step)
		case backend.Released:
			released = report
		}
	})
	if err != nil {
		return err
	}
	for _, note := range released.Notes {
		s.log.note("%s", note)
	}
	return s.print(newReleaseReport(released, s.checkpoint.Measure()), func(p *page) { writeRelease(p, released, s.checkpoint.Measure(), job.Dir) })
}

type releaseReport struct {
	Files   []releasedFile `json:"files"`
	Against []releasedFile `json:"against,omitempty"`
	Uploads []string       `json:"upload_commands"`
}

type releasedFile struct {
	Path     string   `json:"path"`
	Bytes    int64    `json:"bytes"`
	SHA256   string   `json:"sha256,omitempty"`
	Target   string   `json:"target,omitempty"`
	KL       *float64 `json:"kl_mean,omitempty"`
	KLError  *float64 `json:"kl_mean_stderr,omitempty"`
	Cosine   *float64 `json:"cosine_mean,omitempty"`
	ScoreMSE *float64 `json:"score_mse,omitempty"`
	Top1     *float64 `json:"top1_agreement,omitempty"`
}

// newReleaseReport gives a model's figures with its first file.
func newReleaseReport(released backend.Released, measure string) releaseReport {
	r := releaseReport{Uploads: released.Uploads}
	for _, file := range released.Files {
		entry := releasedFile{Path: file.Path, Bytes: file.Bytes, SHA256: file.SHA256}
		if at := slices.IndexFunc(released.Models, func(m *publish.Model) bool { return m.Files[0] == file }); at >= 0 {
			entry = entry.scored(released.Models[at], measure)
		}
		r.Files = append(r.Files, entry)
	}
	for _, m := range released.Others {
		r.Against = append(r.Against, releasedFile{Path: m.Path, Bytes: m.Bytes}.scored(m, measure))
	}
	return r
}

func (f releasedFile) scored(m *publish.Model, measure string) releasedFile {
	if f.Target = m.Target; m.Score == nil {
		return f
	}
	switch f.Top1 = &m.Score.Top1; measure {
	case checkpoint.ByKL:
		f.KL, f.KLError = &m.Score.Damage, &m.Score.StdErr
	case checkpoint.ByCosine:
		f.Cosine = new(1 - m.Score.Damage)
	default:
		f.ScoreMSE = &m.Score.Damage
	}
	return f
}

func writeRelease(p *page, released backend.Released, measure, dir string) {
	var rows [][]string
	for _, m := range slices.SortedFunc(slices.Values(slices.Concat(released.Models, released.Others)), func(a, b *publish.Model) int { return cmp.Compare(a.Bytes, b.Bytes) }) {
		row := []string{m.Path, views.Bytes(m.Bytes), views.Bits(m.BitsPerWeight), "", "", ""}
		if m.Score != nil {
			row[3], row[4] = views.KL(m.Score.Damage), views.Percent(m.Score.Top1)
		}
		if len(m.Files) == 0 {
			row[5] = "--against"
		}
		rows = append(rows, row)
	}
	p.table([]string{"model", ">size", ">bpw", ">" + measure, ">top-1", "from"}, rows)
	p.gap()
	p.line("Wrote %s (%s). To upload it:", dir, counted(len(released.Files), "file"))
	for _, upload := range released.Uploads {
		p.line("  %s", upload)
	}
}
