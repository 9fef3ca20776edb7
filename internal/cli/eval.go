package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"gqtui/backend"
	"gqtui/internal/picture"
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
		Long: "Score a plan, or with --against quantized models, beside MODEL as it is stored:\n" +
			"KL divergence, top-1 agreement and perplexity, in llama-perplexity's chunks. An\n" +
			"embedder is scored by cosine and nearest neighbours, and a reranker by its rankings.\n\n" + planHelp,
		Example: `  gqtui eval ./model --preset q4_k_m
  gqtui eval ./model --against ours.gguf --against theirs.gguf --text held-out.txt --chunks 20`,
		Args: arguments("MODEL"),
	}
	flags, own := addPlanFlags(command), command.Flags()
	scoring := addScoringFlags(own)
	images := own.String("images", "", "score the original's descriptions of the images in this `folder`")
	exact := own.Bool("exact", false, "compute in float32, without 8-bit activations")
	own.Lookup("context").Usage = fmt.Sprintf("score chunks of so many `tokens` (default %d); also --memory's KV cache", backend.ChunkLength)
	flags.budget.contextStandsAlone = true
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		var pictures []string
		switch {
		case scoring.against != nil && flags.given():
			return errAgainstAndPlan
		case *images != "" && scoring.text != "":
			return usage("give --images or --text, and not both")
		case *images != "":
			pictures, err = picture.List(*images)
		}
		if err = cmp.Or(err, scoring.read(command.Context())); err != nil {
			return err
		}
		defer scoring.close()
		return a.withSession(command.Context(), args[0], flags, "", func(s *session) error {
			job, err := scoring.job(command.Context(), s)
			if job.Images, job.Exact = pictures, *exact; flags.budget.memory == 0 {
				job.Context = flags.budget.context
			}
			if err != nil {
				return err
			}
			return s.score(command.Context(), job, scoring.against)
		})
	}
	return command
}

// An evalResult is that of one model: by KL, or else by agreement.
type evalResult struct {
	Name  string `json:"name"`
	Bytes int64  `json:"bytes,omitempty"`
	// Difference is of the KL, from that of the first model.
	Difference      *float64 `json:"kl_difference,omitempty"`
	DifferenceError *float64 `json:"kl_difference_stderr,omitempty"`

	kl        evalReport
	agreement *agreementReport
}

// MarshalJSON puts the figures beside the name.
func (r evalResult) MarshalJSON() ([]byte, error) {
	type named evalResult
	if r.agreement != nil {
		return json.Marshal(struct {
			named
			*agreementReport
		}{named(r), r.agreement})
	}
	return json.Marshal(struct {
		named
		evalReport
	}{named(r), r.kl})
}

func (s *session) score(ctx context.Context, job backend.Eval, names []string) error {
	if err := s.checkpoint.SightErr(); job.Images != nil && err != nil {
		return err
	}
	if err := s.calibrate(ctx, backend.Export{}); err != nil {
		return err
	}
	job.Plan = s.plan.Refined()
	var results []evalResult
	var first backend.Scored
	err := s.run(ctx, job, func(report backend.Report) {
		switch report := report.(type) {
		case backend.Scored:
			r := evalResult{kl: newEvalReport(report)}
			if results == nil {
				first = report
			} else {
				over := report.KLOver(first.Score)
				r.Difference, r.DifferenceError = &over.Value, &over.StdErr
			}
			results = append(results, r)
		case backend.Agreed:
			results = append(results, evalResult{agreement: new(newAgreementReport(report, s.checkpoint.Retrieval().Ranks()))})
		}
	})
	if err != nil {
		return err
	}
	results[0].Name = s.plan.Name()
	for i, c := range job.Against {
		results[i].Name, results[i].Bytes = names[i], c.Bytes
	}
	if len(results) > 1 {
		return s.print(map[string]any{"results": results}, func(p *page) {
			p.heading("%s: %s beside the original", s.checkpoint.Name, counted(len(results), "model"))
			results[0].writeExtent(p, job)
			writeComparison(p, results, s.checkpoint.Measure())
		})
	}
	return s.print(results[0], func(p *page) {
		p.heading("%s: %s beside the original", s.checkpoint.Name, results[0].Name)
		if results[0].writeExtent(p, job); results[0].agreement != nil {
			p.table([]string{"figure", ">value", ">standard error"}, results[0].agreement.rows)
		} else {
			results[0].kl.write(p)
		}
	})
}

func (r evalResult) writeExtent(p *page, job backend.Eval) {
	unit := "chunk"
	if job.Images != nil {
		unit = "description"
	}
	if r.agreement != nil {
		p.line("%s, with %s activations", counted(r.agreement.Texts, "text"), r.agreement.Activations)
	} else {
		p.line("%s in %s, with %s activations", counted(r.kl.Tokens, "token"), counted(r.kl.Chunks, unit), r.kl.Activations)
	}
}

func writeComparison(p *page, results []evalResult, measure string) {
	within := func(value, stdErr float64) string { return views.KL(value) + " ± " + views.KL(stdErr) }
	var rows [][]string
	for _, r := range results {
		row := []string{r.Name, views.Bytes(r.Bytes), within(r.kl.KL, r.kl.KLError), "", views.Percent(r.kl.Top1), fmt.Sprintf("%.5g", r.kl.Perplexity)}
		if a := r.agreement; a != nil {
			row[2], row[4], row[5] = within(a.damage.Value, a.damage.StdErr), views.Percent(a.Top1), ""
		} else if r.Difference != nil {
			row[3] = map[bool]string{true: "−", false: "+"}[*r.Difference < 0] + within(math.Abs(*r.Difference), *r.DifferenceError)
		}
		rows = append(rows, row)
	}
	p.table([]string{"model", ">size", ">" + measure, ">over the first", ">top-1", ">perplexity"}, rows)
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
