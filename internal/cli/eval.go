package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"gqtui/backend"
	"gqtui/internal/picture"
	"gqtui/internal/plan"
	"gqtui/ioformats"
	"gqtui/views"
)

type evalReport struct {
	KL                       float64 `json:"kl_mean"`
	KLError                  float64 `json:"kl_mean_stderr"`
	KLP99                    float64 `json:"kl_p99"`
	Top1                     float64 `json:"top1_agreement"`
	Top1Error                float64 `json:"top1_agreement_stderr"`
	Perplexity               float64 `json:"perplexity"`
	PerplexityError          float64 `json:"perplexity_stderr"`
	ReferencePerplexity      float64 `json:"reference_perplexity"`
	ReferencePerplexityError float64 `json:"reference_perplexity_stderr"`
	Tokens                   int     `json:"tokens"`
	Chunks                   int     `json:"chunks"`
	Activations              string  `json:"activations"`
}

func (a *app) eval() *cobra.Command {
	command := &cobra.Command{
		Use:   "eval MODEL [PLAN]",
		Short: "Score a plan or a quantized model against the original",
		Long: "Score a plan, or with --against a quantized model, beside MODEL as it is stored:\n" +
			"KL divergence, top-1 agreement and perplexity, in llama-perplexity's chunks. An\n" +
			"embedder is scored by cosine and nearest neighbours, and a reranker by its rankings.\n\n" + planHelp,
		Example: `  gqtui eval ./model --preset q4_k_m
  gqtui eval ./model --against theirs.gguf --text held-out.txt --chunks 20`,
		Args: arguments("MODEL"),
	}
	flags, own := addPlanFlags(command), command.Flags()
	var job backend.Eval
	var textFile, images, against string
	own.StringVar(&textFile, "text", "", "score this `file` in place of the built-in text")
	own.StringVar(&images, "images", "", "score the original's descriptions of the images in this `folder`")
	own.IntVar(&job.Chunks, "chunks", 0, "score only the first `N` chunks, or images")
	own.StringVar(&against, "against", "", "score this quantized `model` in place of a plan")
	own.BoolVar(&job.Exact, "exact", false, "compute in float32, without 8-bit activations")
	command.RunE = func(command *cobra.Command, args []string) error {
		switch {
		case own.Changed("chunks") && job.Chunks < 1:
			return usage("--chunks takes 1 or more, not %d", job.Chunks)
		case against != "" && flags.given():
			return usage("--against scores a model as it is stored, so it goes with no plan")
		case images != "" && textFile != "":
			return usage("give --images or --text, and not both")
		case images != "":
			var err error
			if job.Images, err = picture.List(images); err != nil {
				return err
			}
		case textFile != "":
			text, err := interruptible(command.Context(), func() (plan.File, error) { return plan.ReadText(textFile) })
			if err != nil {
				return err
			}
			job.Text = text.Content()
		}
		return a.withSession(command.Context(), args[0], flags, "", func(s *session) error {
			return s.score(command.Context(), job, against)
		})
	}
	return command
}

func (s *session) score(ctx context.Context, job backend.Eval, against string) (err error) {
	if err := s.checkpoint.SightErr(); job.Images != nil && err != nil {
		return err
	}
	if err := s.calibrate(ctx, backend.Export{}); err != nil {
		return err
	}
	job.Plan = s.plan.Refined()
	subject := s.plan.Name()
	if against != "" {
		if job.Against, err = s.open(ctx, against, ioformats.Options{}); err != nil {
			return err
		}
		defer job.Against.Close()
		subject = job.Against.Name
	}
	var r evalReport
	var agreement *agreementReport
	err = s.run(ctx, job, func(report backend.Report) {
		switch report := report.(type) {
		case backend.Scored:
			r = newEvalReport(report)
		case backend.Agreed:
			agreement = new(newAgreementReport(report, s.checkpoint.Retrieval().Ranks()))
		}
	})
	if err != nil {
		return err
	}
	if agreement != nil {
		return s.print(agreement, func(p *page) {
			p.heading("%s: %s beside the original", s.checkpoint.Name, subject)
			p.line("%s, with %s activations", counted(agreement.Texts, "text"), agreement.Activations)
			p.table([]string{"figure", ">value", ">standard error"}, agreement.rows)
		})
	}
	unit := "chunk"
	if job.Images != nil {
		unit = "description"
	}
	return s.print(r, func(p *page) {
		p.heading("%s: %s beside the original", s.checkpoint.Name, subject)
		p.line("%s in %s, with %s activations", counted(r.Tokens, "token"), counted(r.Chunks, unit), r.Activations)
		r.write(p)
	})
}

func newEvalReport(s backend.Scored) evalReport {
	return evalReport{
		KL: s.KL.Value, KLError: s.KL.StdErr, KLP99: s.KLP99, Top1: s.Top1.Value, Top1Error: s.Top1.StdErr,
		Perplexity: s.Perplexity.Value, PerplexityError: s.Perplexity.StdErr,
		ReferencePerplexity: s.ReferencePerplexity.Value, ReferencePerplexityError: s.ReferencePerplexity.StdErr,
		Tokens: s.Tokens, Chunks: s.Chunks, Activations: s.Activations,
	}
}

func (r evalReport) write(p *page) {
	perplexity := func(value float64) string { return fmt.Sprintf("%.5g", value) }
	p.table([]string{"figure", ">value", ">standard error"}, [][]string{
		{"KL, mean (nats)", views.KL(r.KL), "± " + views.KL(r.KLError)},
		{"KL, 99th percentile", views.KL(r.KLP99), ""},
		{"top-1 agreement", views.Percent(r.Top1), "± " + views.Percent(r.Top1Error)},
		{"perplexity", perplexity(r.Perplexity), "± " + perplexity(r.PerplexityError)},
		{"the original's perplexity", perplexity(r.ReferencePerplexity), "± " + perplexity(r.ReferencePerplexityError)},
	})
}
