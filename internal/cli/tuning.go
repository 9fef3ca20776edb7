package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"gqtui/backend"
	"gqtui/internal/plan"
	"gqtui/quant"
	"gqtui/views"
)

// calibrate does what a calibrated plan needs first, and fits it to any budget.
// The export is zero where there is none.
func (s *session) calibrate(ctx context.Context, export backend.Export) error {
	if s.flags.budget.runOn != "" && !s.flags.budget.given() {
		s.log.note("--run-on steers only a fit to a budget, so it changes nothing here.")
	}
	if s.plan.Method() != quant.Calibrated {
		if s.flags.effort != "" || s.flags.all.Changed(seedFlag) {
			s.log.note("An effort and a seed steer only the method calibrated, so they change nothing here.")
		}
		return nil
	}
	if export.Plan = s.plan; export.Path != "" {
		if err := export.Check(); err != nil {
			return err
		}
	}
	s.budget = s.flags.budget.on(s.checkpoint)
	if !s.neverRefines {
		if err := s.run(ctx, backend.Preflight{Plan: s.plan, Budget: s.budget}, nil); err != nil {
			return err
		}
	}
	if s.flags.budget.given() {
		s.budget.Path, s.budget.SplitBytes, s.budget.Modelfile = export.Path, export.SplitBytes, export.Modelfile
		job := backend.Fit{Plan: s.plan, Pinned: s.plan.Matching(s.flags.pins), Budget: s.budget}
		if err := s.run(ctx, job, keep(func(fitted backend.Fitted) { s.plan = fitted.Plan })); err != nil {
			return err
		}
	}
	return s.run(ctx, backend.Calibrate{Plan: s.plan, SkipEffects: true}, keep(func(c backend.Calibrated) { s.calibrated = c }))
}

// refine gives the session the plan that an export would hold.
func (s *session) refine(ctx context.Context) error {
	if err := s.calibrate(ctx, backend.Export{}); err != nil || s.plan.Method() != quant.Calibrated {
		return err
	}
	return s.run(ctx, backend.Refine{Plan: s.plan}, keep(func(refined backend.Refined) { s.plan = refined.Plan }))
}

// keep passes on the reports of one type.
func keep[T backend.Report](receive func(T)) func(backend.Report) {
	return func(report backend.Report) {
		if wanted, ok := report.(T); ok {
			receive(wanted)
		}
	}
}

// announce tells of the stages that have not been announced yet.
func (s *session) announce(forecast backend.Forecast) {
	var parts []string
	for _, cost := range forecast.Stages {
		if !slices.Contains(s.announced, cost.Stage) && (!cost.Stage.Encodes() || !s.neverRefines) {
			s.announced = append(s.announced, cost.Stage)
			parts = append(parts, fmt.Sprintf("%s about %s in %s of memory and %s of cache",
				strings.ToLower(cost.Stage.String()), max(cost.Time.Round(time.Second), time.Second), views.Bytes(cost.Memory), views.Bytes(cost.Disk)))
		}
	}
	if parts != nil {
		s.log.note("Ahead: %s.\nIf it is stopped, the same command goes on from about there.", strings.Join(parts, ", "))
	}
}

// A calibrationReport says what a calibrated plan learnt from.
type calibrationReport struct {
	Effort  string        `json:"effort"`
	Seed    uint32        `json:"seed"`
	Rescale bool          `json:"rescale,omitempty"`
	Text    *fileReport   `json:"text,omitempty"` // the first of Texts
	Texts   []*fileReport `json:"texts,omitempty"`
	Imatrix *fileReport   `json:"imatrix,omitempty"`
	Tokens  int           `json:"tokens"`
	// PredictedKL is the sum of the tensors' effects, before refining.
	PredictedKL *float64 `json:"predicted_kl,omitempty"`
	Verdict     string   `json:"verdict,omitempty"`
	// Estimated says that every predicted KL rests on priors, as the model cannot be run.
	Estimated bool             `json:"estimated,omitempty"`
	KVCache   *kvCacheReport   `json:"kv_cache,omitempty"`
	Coverage  []coverageReport `json:"coverage,omitempty"`
	Notices   []string         `json:"notices"`

	measure string // what stands for KL
}

type fileReport struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
}

type kvCacheReport struct {
	Context int   `json:"context"`
	Bytes   int64 `json:"bytes"`
}

type coverageReport struct {
	Layer  int   `json:"layer"`
	Tokens []int `json:"tokens"`
}

func newFileReport(f plan.File) *fileReport {
	if f.Path == "" {
		return nil
	}
	return &fileReport{f.Path, f.SHA256}
}

// calibrationReport is nil for a plan of another method.
func (s *session) calibrationReport() *calibrationReport {
	if s.plan.Method() != quant.Calibrated {
		return nil
	}
	t := s.plan.Tuning()
	r := &calibrationReport{
		Effort: t.Effort.String(), Seed: t.Seed, Rescale: t.Rescale, Imatrix: newFileReport(t.Imatrix),
		measure: s.checkpoint.Measure(), Tokens: s.calibrated.Tokens, Estimated: s.calibrated.Estimated, Notices: append([]string{}, s.notices...),
	}
	for _, text := range t.Texts {
		r.Texts = append(r.Texts, newFileReport(text))
		r.Text = r.Texts[0]
	}
	if s.calibrated.Effects != nil {
		r.PredictedKL, r.Verdict = new(s.calibrated.Effects.KL(s.plan)), s.calibrated.Effects.Verdict(s.plan)
	}
	if context := s.budget.Context; context > 0 {
		r.KVCache = &kvCacheReport{context, s.plan.CacheBytes(context)}
	}
	for _, layer := range s.calibrated.Coverage {
		r.Coverage = append(r.Coverage, coverageReport(layer))
	}
	return r
}

// report describes the plan's export, and its calibration. Measured is nil if nothing was.
func (s *session) report(measured measurements, size backend.Sized) *report {
	r := planReport(s.plan, measured, size)
	r.Calibration = s.calibrationReport()
	for i := range r.Tensors {
		index := s.checkpoint.Tensor(r.Tensors[i].Name).Index
		if kl, ok := s.calibrated.Effects.Of(index, s.plan.Choice(index).Scheme); ok {
			r.Tensors[i].PredictedKL = &kl
		}
	}
	return r
}

func (r *calibrationReport) write(p *page) {
	if r == nil {
		return
	}
	var sources, paths []string
	for _, text := range r.Texts {
		paths = append(paths, text.Path)
	}
	if paths != nil {
		sources = append(sources, fmt.Sprintf("%s of %s", counted(r.Tokens, "token"), strings.Join(paths, ", ")))
	} else if r.Tokens > 0 {
		if sources = append(sources, counted(r.Tokens, "token")+" of built-in text"); r.Effort == plan.Max.String() {
			sources = append(sources, "the model's own")
		}
	}
	if r.Imatrix != nil {
		sources = append(sources, "the importances in "+r.Imatrix.Path)
	}
	if r.Estimated {
		p.heading("Fitted without running the model, by the importances in %s", r.Imatrix.Path)
		p.line("Its KL is about %s: an estimate from other models, not a measurement.", views.KL(*r.PredictedKL))
	} else if sources != nil {
		p.heading("Calibrated on %s, with %s effort", strings.Join(sources, " and "), r.Effort)
	}
	if r.Verdict != "" {
		p.line("It is %s.", r.Verdict)
	}
	if r.Rescale {
		p.line("It is rescaled: LoRA adapters, draft heads, control vectors and projectors for the original do not fit it.")
	}
	if r.KVCache != nil {
		p.line("The KV cache of %s takes %s more.", counted(r.KVCache.Context, "token"), views.Bytes(r.KVCache.Bytes))
	}
	rows := make([][]string, len(r.Coverage))
	for i, layer := range r.Coverage {
		rows[i] = []string{fmt.Sprint(layer.Layer), describeCoverage(layer.Tokens)}
	}
	p.table([]string{">layer", "tokens for each expert"}, rows)
}

func describeCoverage(tokens []int) string {
	const fewEnoughToList = 16
	if len(tokens) <= fewEnoughToList {
		return strings.Trim(fmt.Sprint(tokens), "[]")
	}
	sorted := slices.Sorted(slices.Values(tokens))
	unused, _ := slices.BinarySearch(sorted, 1)
	return fmt.Sprintf("least %d, median %d, most %d; %d of %d saw none", sorted[0], sorted[len(sorted)/2], slices.Max(sorted), unused, len(sorted))
}
