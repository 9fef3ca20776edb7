package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"gqtui/backend"
	"gqtui/internal/llm"
	"gqtui/views"
)

// A rankingReport is what an embedder or a reranker makes of a query and its passages.
type rankingReport struct {
	Embedding   []float32       `json:"embedding,omitempty"`
	Tokens      []int32         `json:"prompt_tokens,omitempty"`
	Passages    []passageReport `json:"passages"`
	Rate        float64         `json:"prompt_tokens_per_s"`
	Activations string          `json:"activations"`
	Original    *rankingReport  `json:"original,omitempty"`
}

type passageReport struct {
	Score     float64   `json:"score"`
	Rank      int       `json:"rank"`
	Tokens    []int32   `json:"tokens"`
	Embedding []float32 `json:"embedding,omitempty"`
}

func newRankingReport(ranked backend.Ranked) *rankingReport {
	r := &rankingReport{Passages: make([]passageReport, len(ranked.Scores)), Rate: ranked.Rate, Activations: ranked.Activations}
	if ranked.Embeddings != nil {
		r.Embedding, r.Tokens, ranked.Tokens = ranked.Embeddings[0], ranked.Tokens[0], ranked.Tokens[1:]
	}
	for rank, i := range ranked.Order {
		if r.Passages[i] = (passageReport{Score: ranked.Scores[i], Rank: rank + 1, Tokens: ranked.Tokens[i]}); r.Embedding != nil {
			r.Passages[i].Embedding = ranked.Embeddings[i+1]
		}
	}
	return r
}

func (s *session) rank(ctx context.Context, job backend.Rank) error {
	var sides [2]backend.Ranked
	if err := s.run(ctx, job, keep(func(ranked backend.Ranked) { sides[ranked.Side] = ranked })); err != nil {
		return err
	}
	r := newRankingReport(sides[backend.Quantized])
	if job.Compare {
		r.Original = newRankingReport(sides[backend.Original])
	}
	return s.print(r, func(p *page) { r.write(p, job.Passages, sides[backend.Quantized].Order) })
}

func (r *rankingReport) write(p *page, passages []string, order []int) {
	const shownValues, shownWidth = 6, 72
	if r.Embedding != nil {
		p.heading("An embedding of %d values: %.4f…", len(r.Embedding), r.Embedding[:min(len(r.Embedding), shownValues)])
	}
	if r.Embedding != nil && r.Original != nil {
		p.line("Its cosine to the original's is %.6f.", llm.Cosine(r.Embedding, r.Original.Embedding))
	}
	titles, rows := []string{">rank", ">score", "passage"}, [][]string(nil)
	if r.Original != nil {
		titles = slices.Insert(titles, 2, ">original's rank", ">original's score")
	}
	cells := func(passage passageReport) []string {
		return []string{fmt.Sprint(passage.Rank), fmt.Sprintf("%.4f", passage.Score)}
	}
	for _, i := range order {
		row := cells(r.Passages[i])
		if r.Original != nil {
			row = append(row, cells(r.Original.Passages[i])...)
		}
		rows = append(rows, append(row, ansi.Truncate(views.SafeText(strings.Join(strings.Fields(passages[i]), " ")), shownWidth, "…")))
	}
	p.table(titles, rows)
}

// An agreementReport is what eval gives for an embedder or a reranker.
type agreementReport struct {
	Cosine      *float64 `json:"cosine_mean,omitempty"`
	CosineError *float64 `json:"cosine_mean_stderr,omitempty"`
	Neighbours  *float64 `json:"neighbours_agreement,omitempty"`
	ScoreMSE    *float64 `json:"score_mse,omitempty"`
	ScoreError  *float64 `json:"score_mse_stderr,omitempty"`
	Ranking     *float64 `json:"ranking_agreement,omitempty"`
	Top1        float64  `json:"top1_agreement"`
	Texts       int      `json:"texts"`
	Activations string   `json:"activations"`

	rows   [][]string
	damage backend.Figure
}

func newAgreementReport(a backend.Agreed, ranks bool) agreementReport {
	r := agreementReport{Top1: a.Best.Value, Texts: a.Texts, Activations: a.Activations, damage: a.Damage}
	share := func(name string, f backend.Figure) []string {
		return []string{name, views.Percent(f.Value), "± " + views.Percent(f.StdErr)}
	}
	if ranks {
		r.ScoreMSE, r.ScoreError, r.Ranking = &a.Damage.Value, &a.Damage.StdErr, &a.Order.Value
		r.rows = [][]string{
			{"squared change of a score, mean", views.KL(a.Damage.Value), "± " + views.KL(a.Damage.StdErr)},
			share("pairs of passages in the same order", a.Order), share("same best passage", a.Best),
		}
		return r
	}
	r.Cosine, r.CosineError, r.Neighbours = new(1-a.Damage.Value), &a.Damage.StdErr, &a.Order.Value
	r.rows = [][]string{
		{"cosine to the original's embedding, mean", fmt.Sprintf("%.6f", *r.Cosine), fmt.Sprintf("± %.6f", a.Damage.StdErr)},
		share("same ten nearest neighbours", a.Order), share("same nearest neighbour", a.Best),
	}
	return r
}
