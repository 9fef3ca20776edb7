package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gqtui/internal/plan"
	"gqtui/quant"
	"gqtui/views"
)

// writeFull lists every tensor, and then sums them up.
func (r *report) writeFull(p *page) {
	r.writeTitle(p)
	r.writeTensors(p)
	r.writeSummary(p)
}

func (r *report) writeTitle(p *page) {
	weights := views.Count(r.Total.WeightsQuantized+r.Total.WeightsKept) + " weights"
	parts := []string{r.Model, r.Family, weights, r.Format}
	if r.Plan != "" {
		parts[3] += fmt.Sprintf(" → %s (%s, %s)", r.Target, r.Plan, r.Method)
	}
	p.heading("%s", strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "  "))
}

var figureTitles = []string{">SQNR dB", ">max error", ">cosine", ">zeros"}

func (r *report) writeTensors(p *page) {
	rows := make([][]string, len(r.Tensors))
	for i, t := range r.Tensors {
		scheme := t.Scheme
		if t.Reason != "" {
			scheme += "*"
		}
		stored := ""
		if r.Plan == "" && t.StoredName != t.Name {
			stored = t.StoredName
		}
		rows[i] = append([]string{plan.DisplayName(t.Name), views.Shape(t.Shape), scheme, views.Bytes(t.Bytes), stored}, t.figureCells()...)
		rows[i] = append(rows[i], optional(t.PredictedKL, func(kl float64) string { return fmt.Sprintf("%.1e", kl) }))
	}
	klTitle := ">KL, estimated"
	if r.Calibration != nil && !r.Calibration.Estimated {
		klTitle = ">" + r.Calibration.measure + ", predicted"
	}
	p.table(slices.Concat([]string{"tensor", ">shape", "scheme", ">size", "stored as"}, figureTitles, []string{klTitle}), rows)
}

// figureCells fills the columns of figureTitles.
func (m *measurement) figureCells() []string {
	switch {
	case m == nil:
		return []string{"", "", "", ""}
	case m.NonFinite != nil:
		return []string{"not finite", "", "", ""}
	case m.Problem != "":
		return []string{"overflows", "", "", ""}
	case m.Lossless:
		return []string{"lossless", "", "", optional(m.Sparsity, views.Percent)}
	}
	return []string{
		cmp.Or(optional(m.SQNR, views.Decibels), "—"), fmt.Sprintf("%.2e", *m.MaxError),
		fmt.Sprintf("%.5f", *m.Cosine), views.Percent(*m.Sparsity),
	}
}

func optional(value *float64, format func(float64) string) string {
	if value == nil {
		return ""
	}
	return format(*value)
}

func (r *report) writeSummary(p *page) {
	r.writeSchemes(p)
	var substitutes, omitted remarks
	var problems [][]string
	for _, t := range r.Tensors {
		if t.Reason != "" {
			substitutes.add(fmt.Sprintf("%s for %s: %s", t.Scheme, t.Requested, t.Reason), t.Name)
		}
		if t.measurement != nil && t.Problem != "" {
			problems = append(problems, []string{t.Problem})
		}
	}
	for _, t := range r.LeftOut {
		omitted.add(strings.TrimPrefix(t.Reason, "left out: "), t.Name)
	}
	for _, file := range r.LeftOutFiles {
		omitted.add(file.Reason, file.Name)
	}
	substitutes.write(p, "* Substitutes")
	omitted.write(p, "Left out")
	p.table([]string{"Problems"}, problems)
	r.Calibration.write(p)
	r.Speed.write(p)
	r.writeTotal(p)
}

// A tally sums the tensors of one scheme.
type tally struct {
	plan.Totals
	scheme   string
	tensors  int
	measured []quant.Figures
}

func (r *report) writeSchemes(p *page) {
	var tallies []*tally
	for _, t := range r.Tensors {
		at := slices.IndexFunc(tallies, func(sum *tally) bool { return sum.scheme == t.Scheme })
		if at < 0 {
			at, tallies = len(tallies), append(tallies, &tally{scheme: t.Scheme})
		}
		sum := tallies[at]
		sum.tensors, sum.Weights, sum.TensorBytes = sum.tensors+1, sum.Weights+t.weights, sum.TensorBytes+t.Bytes
		if t.measurement != nil && t.Problem == "" && t.Sparsity != nil {
			sum.measured = append(sum.measured, t.figures)
		}
	}
	slices.SortStableFunc(tallies, func(a, b *tally) int { return cmp.Compare(b.TensorBytes, a.TensorBytes) })
	rows := make([][]string, len(tallies))
	for i, sum := range tallies {
		rows[i] = append([]string{
			sum.scheme, views.Integer(int64(sum.tensors)), views.Count(sum.Weights),
			views.Bytes(sum.TensorBytes), views.Bits(sum.BitsPerWeight()),
		}, sum.measurement().figureCells()...)
	}
	p.table(append([]string{"scheme", ">tensors", ">weights", ">size", ">bpw"}, figureTitles...), rows)
}

func (t *tally) measurement() *measurement {
	if t.measured == nil {
		return nil
	}
	var sum quant.Figures
	for _, figures := range t.measured {
		sum.Add(figures)
	}
	return newMeasurement(sum, nil)
}

func (r *report) writeTotal(p *page) {
	sum := r.Total
	if r.Plan == "" {
		p.heading("%s in %s  %s bpw", views.Bytes(sum.FileBytes), counted(len(r.Tensors), "tensor"), views.Bits(sum.BitsPerWeight))
		return
	}
	size := fmt.Sprintf("%s (%s bytes)", views.Bytes(sum.FileBytes), views.Integer(sum.FileBytes))
	if sum.Estimated {
		size = "~" + views.Bytes(sum.FileBytes)
	}
	p.heading("%s → %s  %s bpw  %s", views.Bytes(sum.SourceBytes), size, views.Bits(sum.BitsPerWeight), views.Ratio(sum.CompressionRatio))
	line := fmt.Sprintf("%s quantized (%s weights), %s kept (%s weights)", counted(sum.TensorsQuantized, "tensor"),
		views.Count(sum.WeightsQuantized), views.Integer(int64(sum.TensorsKept)), views.Count(sum.WeightsKept))
	if sum.Sparsity != nil {
		line += "; mean sparsity " + views.Percent(*sum.Sparsity)
	}
	p.line("%s", line)
}

// remarks gathers the tensors that each remark is about.
type remarks struct {
	order   []string
	tensors map[string][]string
}

func (r *remarks) add(remark, tensor string) {
	if r.tensors == nil {
		r.tensors = map[string][]string{}
	}
	if r.tensors[remark] == nil {
		r.order = append(r.order, remark)
	}
	r.tensors[remark] = append(r.tensors[remark], plan.DisplayName(tensor))
}

func (r *remarks) write(p *page, title string) {
	if r.order != nil {
		p.heading("%s", title)
	}
	for _, remark := range r.order {
		names := r.tensors[remark]
		which := strings.Join(names[:min(len(names), 2)], ", ")
		if len(names) > 2 {
			which += fmt.Sprintf(" and %d more", len(names)-2)
		}
		p.line("  %s", remark)
		p.line("    %s", which)
	}
}
