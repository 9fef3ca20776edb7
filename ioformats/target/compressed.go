package target

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gqtui/internal/arch"
	"gqtui/internal/shell"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/dialect"
	"gqtui/ioformats/export"
	"gqtui/quant"
)

// compressedRules write integers, FP8 and NVFP4 as the compressed-tensors library and vLLM load it.
type compressedRules struct{ safetensorsRules }

var compressedCatalog = func() []*quant.Scheme {
	catalog := append(slices.Clone(checkpoint.Floats), quant.NVFP4Global, quant.FP8Channel, quant.FP8Block)
	for _, bits := range []int{8, 4} {
		for _, group := range dialect.AffineGroups {
			for _, zeroPoints := range []bool{true, false} {
				catalog = append(catalog, quant.Grouping{Bits: bits, Group: group, ZeroPoints: zeroPoints, Scales: quant.BF16}.Scheme())
			}
		}
	}
	slices.SortStableFunc(catalog, func(a, b *quant.Scheme) int { return cmp.Compare(b.BitsPerWeight(), a.BitsPerWeight()) })
	return catalog
}()

// narrower gives the scheme for rows that do not fit another.
var narrower = strings.NewReplacer("_g128", "_g64", "_g64", "_g32", "_g32_asym", "_g32", "fp8_block", "fp8_channel", "fp8_channel", "w8a16_g128")

func (compressedRules) fallback(name string) string {
	if next := narrower.Replace(name); next != name {
		return next
	}
	return ""
}

func (compressedRules) catalog() []*quant.Scheme               { return compressedCatalog }
func (compressedRules) suffix(c *checkpoint.Checkpoint) string { return mlxRules{}.suffix(c) }

func (compressedRules) start(*checkpoint.Checkpoint) string              { return quant.NVFP4.Name }
func (compressedRules) linked(t *checkpoint.Tensor) []*checkpoint.Tensor { return t.Linked }

func (compressedRules) commands(e Contents, _ []string) []Command {
	if e.isOneFile() {
		return nil
	}
	return []Command{{"vLLM", shell.Line("vllm", "serve", e.Path)}}
}

func (compressedRules) notes(e Contents) []string {
	if c := e.Checkpoint; c.Config != nil && c.Config.Experts > 0 && slices.ContainsFunc(e.Schemes, func(s *quant.Scheme) bool { return s != nil && s.Name == quant.NVFP4.Name }) {
		return []string{"The export is for vLLM only: transformers does not read the global scales of experts."}
	}
	return nil
}

func (r compressedRules) variant(t *checkpoint.Tensor, scheme *quant.Scheme) (*quant.Scheme, error) {
	rows, g := t.Shape[max(len(t.Shape)-2, 0):], scheme.Grouping()
	switch {
	case scheme.IsFloat():
	case scheme.Name == quant.NVFP4.Name:
		if scheme == t.Stored() {
			scheme = quant.NVFP4Shared // or it would have been kept
		}
	case len(r.spelling(t, scheme).Shape) != 2:
		return nil, errors.New("loaders take this scheme only for a matrix")
	case t.Experts() > 0 && (g.Bits == 0 || g.ZeroPoints):
		return nil, errors.New("vLLM has no kernel for experts with zero points, or with FP8 weights alone")
	case scheme == quant.FP8Block && (rows[0]%dialect.FP8Side != 0 || t.Cols()%dialect.FP8Side != 0):
		return nil, fmt.Errorf("its sides are not multiples of %s's block of %d", scheme, dialect.FP8Side)
	case g.ZeroPoints && rows[0]%dialect.ZeroPointRows != 0:
		return nil, fmt.Errorf("zero points are packed for %d rows at a time, and it has %d", dialect.ZeroPointRows, rows[0])
	case (g.ZeroPoints || scheme == quant.FP8Block) && r.spelling(t, scheme).Row != nil:
		return nil, errors.New("its rows are stored in another order, so they cannot share scales or words")
	case g.Bits > 0: // loaders round the scales to the model's type
		g.Scales = cmp.Or(t.Model.FloatType, quant.F32)
		scheme = g.Scheme()
	}
	return checkFit(t, scheme)
}

func (compressedRules) unquantizable(t *checkpoint.Tensor) string {
	isEmbedding := t.Role == arch.Embedding || t.Role == arch.Positions || t.Role == arch.LayerEmbedding || t.Entry == nil && strings.Contains(t.Name, "embed")
	switch {
	case !strings.HasSuffix(t.Name, checkpoint.WeightSuffix), len(t.Shape) > 2 && t.Experts() == 0 && !t.IsQuantized():
		return "compressed-tensors quantizes only linear layers"
	case t.Model.Lone:
	case isEmbedding, t.FitsEntry() && !isLinearLayer(t):
		return "compressed-tensors quantizes only linear layers"
	case t.Role == arch.Latent, t.Entry != nil && t.Entry.Need != arch.Run:
		return "vLLM expects latent projections, and what it does not run, unquantized"
	case t.Tower() != "":
		return towerReason
	case t.Role == arch.Router, t.Role == arch.Head, t.Role == arch.Pooler, t.Name == "score.weight":
		return "vLLM expects the head and the routers unquantized"
	case t.Entry == nil && t.Model.Config != nil:
		return "what the family has no place for is carried over unquantized"
	}
	return ""
}

// isLinearLayer reports whether loaders have a module for just this matrix, or for each of its experts.
func isLinearLayer(t *checkpoint.Tensor) bool {
	s := t.Entry.HF
	return t.Spelling.Apart || s.Name == t.Entry.Path && !s.Transposed
}

func (r compressedRules) keeps(t *checkpoint.Tensor) bool {
	if t.Stored().IsFloat() {
		return true
	}
	differs := func(other *checkpoint.Tensor) bool {
		return other.Stored() != t.Stored() || !slices.Equal(other.Globals, t.Globals)
	}
	if r.unquantizable(t) != "" || slices.ContainsFunc(fused(t, t.Linked), differs) {
		return false
	}
	if stored := t.Stored(); stored.Grouping().Bits > 0 || stored == quant.FP8Channel || stored == quant.FP8Block {
		_, err := r.variant(t, stored)
		return err == nil
	}
	return t.Stored() == quant.NVFP4Global
}

func (compressedRules) tensorBytes(t *checkpoint.Tensor, scheme *quant.Scheme) int64 {
	bytes := scheme.Bytes(t.Rows(), t.Cols())
	switch g := scheme.Grouping(); {
	case g.Bits > 0:
		const shapeBytes = 16
		_, _, zeros := scheme.RowBytes(t.Cols()) // a byte each, until they are packed
		return bytes - int64(t.Rows())*int64(zeros*(8-g.Bits))/8 + int64(shapeBytes*max(t.Experts(), 1))
	case scheme == quant.FP8Block:
		return t.Count() + 4*t.Count()/(dialect.FP8Side*dialect.FP8Side)
	case scheme.Name != quant.NVFP4.Name:
		return bytes
	}
	globals, activations := 1, len(t.ActivationScales)
	if experts := t.Experts(); experts > 0 {
		globals, activations = experts, experts*min(activations, 1)
	} else if scheme == t.Stored() {
		globals = len(t.Globals)
	}
	return bytes + int64(4*(globals+activations))
}

func (r compressedRules) layout(e Contents) (*export.Layout, error) {
	b := newBundle(e, "pt")
	var groups configGroups
	ignored := []string{}
	for t, scheme := range e.written() {
		if err := r.checkLinked(e, t); err != nil {
			return nil, err
		}
		first := len(b.groups)
		b.addPieces(t, scheme, func(p export.Piece, expert int) []*export.Output {
			switch groups.add(t, scheme, checkpoint.ModuleOf(p.Name)); {
			case scheme.Grouping().Bits > 0:
				return dialect.GroupedOutputs(p)
			case scheme.Name == quant.NVFP4.Name:
				return dialect.CompressedOutputs(t, p, expert)
			}
			return dialect.FP8Outputs(p)
		})
		for _, group := range b.groups[first:] {
			if o := group[0]; len(group) == 1 && len(o.Shape) == 2 && t.Role != arch.Embedding && t.Role != arch.LayerEmbedding && strings.HasSuffix(o.Name, checkpoint.WeightSuffix) {
				ignored = append(ignored, namesOf(t, checkpoint.ModuleOf(o.Name))...)
			}
		}
	}
	if !slices.Contains(ignored, "lm_head") {
		ignored = append(ignored, "lm_head") // a tied one has no tensor
	}
	if len(groups) > 0 {
		b.config["quantization_config"] = groups.config(ignored)
	}
	return b.place()
}

func (compressedRules) checkLinked(e Contents, t *checkpoint.Tensor) error {
	isQuantized := func(t *checkpoint.Tensor) bool { return e.Schemes[t.Index] != nil && !e.Schemes[t.Index].IsFloat() }
	for _, other := range t.Linked {
		if isQuantized(t) && (!isQuantized(other) || e.Schemes[other.Index].Name != e.Schemes[t.Index].Name) {
			return fmt.Errorf("vLLM fuses %q with %q, so both or neither must be %s", t.Name, other.Name, e.Schemes[t.Index])
		}
	}
	return nil
}
