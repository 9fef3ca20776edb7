package target

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"strings"

	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/export"
	"gqtui/ioformats/folder"
	"gqtui/quant"
)

// Contents say what an export holds.
type Contents struct {
	Checkpoint *checkpoint.Checkpoint
	Target     *Target
	Schemes    []*quant.Scheme // one for each tensor; nil where it has no weights
	Preset     string          // the mix's name, if it has one; runtimes display it
	Likeness   func() string   // nil, or names the preset that a mix without a name is nearest to
	Recipe     string          // recorded in the files
	Rescaled   bool            // scales are moved between its tensors
	NoVision   bool            // the vision tower is left out
	Altered    map[int]bool    // the tensors whose values differ from the source's even in its own scheme

	Path       string // Size assumes the target's usual form if it is empty
	SplitBytes int64  // the most tensor data in one file; 0 for the target's habit
	Modelfile  bool   // write one for Ollama beside a GGUF
}

// Estimate returns the size at once, without reading the tokenizer.
func (e Contents) Estimate() int64 {
	const bytesPerEntry, bytesPerToken = 80, 36
	total := int64(len(e.Recipe))
	for t, scheme := range e.written() {
		total += e.Target.TensorBytes(t, scheme) + bytesPerEntry
	}
	if config := e.Checkpoint.Config; config != nil {
		total += bytesPerToken * int64(config.Vocab)
	}
	return total
}

// Size returns the bytes of all the files. It is exact for every target but JSON.
func (e Contents) Size() (bytes int64, exact bool, err error) {
	l, err := e.LayOut()
	if err != nil {
		return 0, false, err
	}
	if l.Finish != nil {
		return l.FinishedSize, false, nil
	}
	return l.Size(), true, nil
}

// Refusal returns why no export of a checkpoint to the target would be the whole model, or nil.
func (g *Target) Refusal(c *checkpoint.Checkpoint) error {
	if err := c.Doubts(checkpoint.Broken); err != nil || !g.translates(c) {
		return err
	}
	if err := c.Doubts(checkpoint.Beside); err != nil {
		keeper := Safetensors
		if c.GGUF != nil {
			keeper = GGUF
		}
		return fmt.Errorf("%w. Target %s would lose that, and target %s carries it over as it is", err, g, keeper)
	}
	return nil
}

// LayOut gives every byte its place, or refuses an export that would not be the model.
func (e Contents) LayOut() (*export.Layout, error) {
	if err := e.Target.Refusal(e.Checkpoint); err != nil {
		return nil, err
	}
	if e.NoVision && e.Checkpoint.HasVision() && !e.Target.RunsWithoutVision {
		return nil, fmt.Errorf("the runtimes of target %s load no model without its vision tower; leave --no-vision out", e.Target)
	}
	if len(e.Schemes) != len(e.Checkpoint.Tensors) {
		return nil, fmt.Errorf("%d schemes for %d tensors", len(e.Schemes), len(e.Checkpoint.Tensors))
	}
	for t, scheme := range e.written() {
		if err := cmp.Or(e.checkScheme(t, scheme), e.checkJoined(t)); err != nil {
			return nil, fmt.Errorf("tensor %q: %w", t.Name, err)
		}
	}
	l, err := e.Target.layout(e)
	if err == nil && e.Modelfile {
		err = addModelfile(l, e)
	}
	return l, err
}

func (e Contents) checkScheme(t *checkpoint.Tensor, scheme *quant.Scheme) error {
	if scheme == nil {
		if t.Weights != nil {
			return errors.New("no scheme was chosen")
		}
		return nil
	}
	legal, err := e.Target.Scheme(t, scheme.Name)
	if err == nil && legal != scheme {
		return fmt.Errorf("target %s lays %s out differently", e.Target, scheme)
	}
	return err
}

// written yields the tensors that the target does not leave out, with their schemes.
func (e Contents) written() iter.Seq2[*checkpoint.Tensor, *quant.Scheme] {
	return func(yield func(*checkpoint.Tensor, *quant.Scheme) bool) {
		for i, t := range e.Checkpoint.Tensors {
			if e.Target.LeftOut(t) == "" && (!e.NoVision || !t.Sees()) && !yield(t, e.Schemes[i]) {
				return
			}
		}
	}
}

// commonest returns the eligible scheme that holds the most weights, or F32.
func (e Contents) commonest(eligible func(*quant.Scheme) bool) *quant.Scheme {
	return e.commonestOf(func(_ *checkpoint.Tensor, scheme *quant.Scheme) bool { return eligible(scheme) })
}

func (e Contents) commonestOf(eligible func(*checkpoint.Tensor, *quant.Scheme) bool) *quant.Scheme {
	best, weights := quant.F32, map[*quant.Scheme]int64{}
	for t, scheme := range e.written() {
		if scheme != nil && eligible(t, scheme) {
			if weights[scheme] += t.Count(); weights[scheme] > weights[best] {
				best = scheme
			}
		}
	}
	return best
}

// record returns the metadata that an export keeps about itself.
func (e Contents) record() map[string]string {
	record := map[string]string{checkpoint.VersionKey: checkpoint.RecordVersion, checkpoint.RecipeKey: e.Recipe}
	if e.Rescaled || e.Checkpoint.Rescaled {
		record[checkpoint.RescaledKey] = "true"
	}
	return record
}

// fileName returns the name of an export that is one file.
func (e Contents) fileName() string {
	if strings.HasSuffix(e.Path, "/") {
		return "." // which is then refused as a folder
	}
	return filepath.Base(e.Path)
}

// isOneFile tells a lone safetensors file from a folder.
func (e Contents) isOneFile() bool {
	if e.Path == "" {
		return e.Target.suffix(e.Checkpoint) != "" && e.SplitBytes == 0
	}
	return strings.EqualFold(filepath.Ext(e.Path), folder.SafetensorsSuffix)
}

func newLayout(e Contents) *export.Layout {
	l := &export.Layout{Tensors: make([]export.Tensor, len(e.Schemes))}
	joined := map[string]*export.Output{}
	for t, scheme := range e.written() {
		if scheme != nil {
			l.Tensors[t.Index] = export.Tensor{Scheme: scheme, Rows: t.Rows(), Cols: t.Cols(), Align: 1}
			spell(&l.Tensors[t.Index], t, e.Target.spelling(t, scheme), joined)
		}
	}
	return l
}
