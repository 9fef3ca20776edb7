package cli

import (
	"errors"

	"gqtui/backend"
	"gqtui/internal/plan"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/target"
	"gqtui/quant"
)

// A report is the result of inspect, stats and quantize.
type report struct {
	Model        string               `json:"model"`
	Family       string               `json:"family,omitempty"`
	Format       string               `json:"format"`
	Target       string               `json:"target"`
	Plan         string               `json:"plan,omitempty"`
	Method       string               `json:"method,omitempty"`
	Metadata     map[string]string    `json:"metadata,omitempty"`
	Tensors      []tensorReport       `json:"tensors"`
	LeftOut      []checkpoint.LeftOut `json:"left_out,omitempty"`
	LeftOutFiles []checkpoint.LeftOut `json:"left_out_files,omitempty"`
	Notes        []string             `json:"notes,omitempty"`
	Total        total                `json:"total"`
	Files        []string             `json:"files,omitempty"`
	Command      string               `json:"command,omitempty"`
	Recipe       string               `json:"recipe,omitempty"`

	Calibration *calibrationReport `json:"calibration,omitempty"`
	Speed       *speedReport       `json:"speed,omitempty"`
}

type tensorReport struct {
	Name         string   `json:"name"`
	StoredName   string   `json:"stored_name"`
	Shape        []int    `json:"shape"`
	Scheme       string   `json:"scheme"`
	Bytes        int64    `json:"bytes"`
	SourceScheme string   `json:"source_scheme,omitempty"`
	Requested    string   `json:"requested,omitempty"`
	Reason       string   `json:"reason,omitempty"`
	PredictedKL  *float64 `json:"predicted_kl,omitempty"`
	*measurement

	weights   int64
	quantized bool
}

// A measurement is what encoding a tensor does to it. Its pointers are nil where undefined.
type measurement struct {
	SQNR      *float64   `json:"sqnr_db"`
	Lossless  bool       `json:"lossless"`
	Sparsity  *float64   `json:"sparsity"`
	MaxError  *float64   `json:"max_error"`
	Cosine    *float64   `json:"cosine"`
	Problem   string     `json:"problem,omitempty"`
	NonFinite *nonFinite `json:"non_finite,omitempty"`

	figures quant.Figures
}

type nonFinite struct {
	NaNs  int `json:"nans"`
	Infs  int `json:"infs"`
	First int `json:"first"`
}

type total struct {
	FileBytes        int64    `json:"file_bytes"`
	Estimated        bool     `json:"estimated,omitempty"`
	SourceBytes      int64    `json:"source_bytes"`
	TensorBytes      int64    `json:"tensor_bytes"`
	BitsPerWeight    float64  `json:"bits_per_weight"`
	CompressionRatio float64  `json:"compression_ratio"`
	TensorsQuantized int      `json:"tensors_quantized"`
	TensorsKept      int      `json:"tensors_kept"`
	WeightsQuantized int64    `json:"weights_quantized"`
	WeightsKept      int64    `json:"weights_kept"`
	Sparsity         *float64 `json:"sparsity,omitempty"` // the mean over quantized tensors
}

func newReport(c *checkpoint.Checkpoint, target *target.Target) *report {
	r := &report{Model: c.Name, Format: c.Format, Target: target.Name, Tensors: []tensorReport{}}
	if c.Config != nil {
		r.Family = c.Config.Family.Name
	}
	return r
}

func storedTensor(t *checkpoint.Tensor) tensorReport {
	return tensorReport{
		Name: t.Name, StoredName: t.StoredName, Shape: append([]int{}, t.Shape...), Scheme: t.Scheme, Bytes: t.Bytes,
		weights: t.Count(), quantized: t.IsQuantized(),
	}
}

// storedReport describes a checkpoint as it is.
func storedReport(c *checkpoint.Checkpoint) *report {
	r := newReport(c, target.Home(c))
	for _, t := range c.Tensors {
		r.Tensors = append(r.Tensors, storedTensor(t))
	}
	r.addUp(c, c.Bytes)
	return r
}

// measurements holds the exact results of a job.
type measurements map[backend.Key]backend.Measured

func (m measurements) receive(report backend.Report) {
	if measured, ok := report.(backend.Measured); ok && !measured.Estimate {
		m[measured.Key] = measured
	}
}

// planReport describes a plan's export. Measured is nil if nothing was.
func planReport(p plan.Plan, measured measurements, size backend.Sized) *report {
	c, target := p.Checkpoint(), p.Target()
	r := newReport(c, target)
	r.Plan, r.Method, r.Speed = p.Name(), p.Method().String(), newSpeedReport(p)
	for i, t := range c.Tensors {
		if reason := p.Choice(i).LeftOut; reason != "" {
			r.LeftOut = append(r.LeftOut, checkpoint.LeftOut{Name: t.Name, Reason: reason})
			continue
		}
		tensor, choice := storedTensor(t), p.Choice(i)
		tensor.StoredName, tensor.Bytes, tensor.SourceScheme = target.StoredName(t, choice.Scheme), p.Bytes(i), t.Scheme
		if choice.Scheme != nil {
			tensor.Scheme, tensor.quantized = choice.Scheme.Name, !choice.Scheme.IsFloat()
		}
		if choice.Reason != "" {
			tensor.Requested, tensor.Reason = choice.Requested, choice.Reason
		}
		if measured != nil {
			tensor.measurement = &measurement{Lossless: true} // as what holds no weights is copied
			if result, ok := measured[backend.KeyOf(p, i, choice.Scheme)]; ok {
				tensor.measurement = newMeasurement(result.Figures, result.Err)
			}
		}
		r.Tensors = append(r.Tensors, tensor)
	}
	r.addUp(c, size.Bytes)
	r.Total.Estimated = !size.Exact
	return r
}

func newMeasurement(figures quant.Figures, problem error) *measurement {
	if problem != nil {
		m := &measurement{Problem: problem.Error()}
		if bad, ok := errors.AsType[*quant.NonFiniteError](problem); ok {
			m.NonFinite = &nonFinite{bad.NaNs, bad.Infs, bad.First}
		}
		return m
	}
	m := &measurement{
		Lossless: figures.Lossless(), Sparsity: new(figures.Sparsity()),
		MaxError: new(float64(figures.MaxError)), Cosine: new(figures.Cosine()), figures: figures,
	}
	if db, ok := figures.SQNR(); ok {
		m.SQNR = &db
	}
	return m
}

func (r *report) addUp(source *checkpoint.Checkpoint, fileBytes int64) {
	sum := total{FileBytes: fileBytes, SourceBytes: source.Bytes, CompressionRatio: 1}
	sparsity, measured := 0.0, 0
	for _, t := range r.Tensors {
		sum.TensorBytes += t.Bytes
		if !t.quantized {
			sum.TensorsKept, sum.WeightsKept = sum.TensorsKept+1, sum.WeightsKept+t.weights
			continue
		}
		sum.TensorsQuantized, sum.WeightsQuantized = sum.TensorsQuantized+1, sum.WeightsQuantized+t.weights
		if t.measurement != nil && t.Sparsity != nil {
			sparsity, measured = sparsity+*t.Sparsity, measured+1
		}
	}
	if measured > 0 {
		sum.Sparsity = new(sparsity / float64(measured))
	}
	sum.BitsPerWeight = plan.Totals{TensorBytes: sum.TensorBytes, Weights: sum.WeightsQuantized + sum.WeightsKept}.BitsPerWeight()
	// Where the tensors take what they took, headers alone do not make a ratio.
	if sum.TensorBytes != storedBytes(source) {
		sum.CompressionRatio = float64(source.Bytes) / float64(max(fileBytes, 1))
	}
	r.Total = sum
}

func storedBytes(c *checkpoint.Checkpoint) (bytes int64) {
	for _, t := range c.Tensors {
		bytes += t.Bytes
	}
	return bytes
}
