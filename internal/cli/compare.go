package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"gqtui/backend"
	"gqtui/views"
)

// A comparisonReport is what --compare adds to the quantized model's answer.
type comparisonReport struct {
	Original   answerReport `json:"original"`
	SameTokens int          `json:"same_tokens"`
	Steps      []stepReport `json:"steps"`
}

// A stepReport is one token of the quantized answer, and what each model expected there.
type stepReport struct {
	Piece     string      `json:"piece"`
	KL        float64     `json:"kl"`
	Original  []candidate `json:"original"`
	Quantized []candidate `json:"quantized"`
}

type candidate struct {
	Piece       string  `json:"piece"`
	Probability float64 `json:"probability"`
}

func newComparisonReport(original backend.Answer, comparison backend.Comparison) *comparisonReport {
	r := &comparisonReport{Original: newAnswerReport(original), SameTokens: comparison.Same, Steps: []stepReport{}}
	for _, step := range comparison.Steps {
		r.Steps = append(r.Steps, stepReport{step.Piece, step.KL, candidates(step.Original), candidates(step.Quantized)})
	}
	return r
}

func candidates(top []backend.Candidate) []candidate {
	list := make([]candidate, len(top))
	for i, c := range top {
		list[i] = candidate(c)
	}
	return list
}

const partingMark = "▸"

func (a *app) writeComparison(p *page, r answerReport, sameText string) {
	parted := !slices.Equal(r.Tokens, r.Original.Tokens)
	width := max((cmp.Or(terminalWidth(a.stdout), 100)-5)/2, 10)
	column := func(text string) []string {
		if rest, ok := strings.CutPrefix(text, sameText); ok && parted {
			text = sameText + partingMark + rest
		}
		return strings.Split(ansi.Wrap(views.SafeText(strings.ReplaceAll(text, "\t", "    ")), width, ""), "\n")
	}
	left, right := column(r.Original.Text), column(r.Text)
	rows := make([][]string, max(len(left), len(right)))
	for i := range rows {
		rows[i] = []string{lineOf(left, i), "│", lineOf(right, i)}
	}
	p.table([]string{"original", "│", "quantized"}, rows)
	if parted {
		p.heading("Same for %d of %s, up to %s", r.SameTokens, counted(len(r.Tokens), "token"), partingMark)
	} else {
		p.heading("Same for all %s", counted(len(r.Tokens), "token"))
	}
	p.line("%s", r.summary())
	a.writeSteps(p, r.comparisonReport)
}

func lineOf(lines []string, i int) string {
	if i < len(lines) {
		return lines[i]
	}
	return ""
}

// writeSteps lists the tokens at which the models disagree most, and the one at which they part.
func (a *app) writeSteps(p *page, r *comparisonReport) {
	const shown = 8
	worst := slices.SortedFunc(slices.Values(r.Steps), func(a, b stepReport) int { return cmp.Compare(b.KL, a.KL) })
	var rows [][]string
	for i, step := range r.Steps {
		isWorst := step.KL > 0 && step.KL >= worst[min(shown, len(worst))-1].KL
		if !isWorst && i != r.SameTokens && !a.log.verbose {
			continue
		}
		place := strconv.Itoa(i + 1)
		if i == r.SameTokens {
			place = partingMark + place
		}
		rows = append(rows, []string{place, strconv.Quote(step.Piece), views.KL(step.KL), likeliest(step.Original), likeliest(step.Quantized)})
	}
	p.table([]string{">at", "token", ">KL", "the original expects", "the quantized model expects"}, rows)
}

func likeliest(top []candidate) string {
	parts := make([]string, min(len(top), 3))
	for i := range parts {
		parts[i] = fmt.Sprintf("%q %.0f%%", top[i].Piece, 100*top[i].Probability)
	}
	return strings.Join(parts, "  ")
}
