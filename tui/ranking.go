package tui

import (
	"strings"

	"gqtui/backend"
	"gqtui/views"
)

// passageMark parts a query from its passages, and those from each other.
const passageMark = "|"

// rankJob reads what was typed to an embedder or a reranker.
func rankJob(asked backend.Prompt) backend.Rank {
	query, rest, _ := strings.Cut(asked.Text, passageMark)
	job := backend.Rank{Plan: asked.Plan, Against: asked.Against, Query: strings.TrimSpace(query), Compare: true}
	for passage := range strings.SplitSeq(rest, passageMark) {
		if passage = strings.TrimSpace(passage); passage != "" {
			job.Passages = append(job.Passages, passage)
		}
	}
	return job
}

func rankedPassages(passages []string, r backend.Ranked) (ranked []views.RankedPassage) {
	for _, i := range r.Order {
		ranked = append(ranked, views.RankedPassage{Index: i, Text: passages[i], Score: r.Scores[i]})
	}
	return ranked
}
