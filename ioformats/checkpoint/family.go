package checkpoint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gqtui/internal/arch"
	"gqtui/quant"
)

// ApplyFamily gives tensors that have Hugging Face's or MLX's names the form that the family prescribes.
func (c *Checkpoint) ApplyFamily() error {
	tensors, err := assemble(c.Config, c.Tensors)
	if err != nil {
		return fmt.Errorf("%s: %w", c.Path, err)
	}
	c.Tensors = tensors
	c.applyVision()
	return nil
}

func assemble(config *arch.Config, stored []*Tensor) (tensors []*Tensor, err error) {
	candidates, refuted := match(config, stored)
	stacks := map[string][]expertOf{}
	for i, t := range stored {
		switch matches := t.choose(candidates[i], refuted); {
		case matches == nil:
			tensors = append(tensors, t)
		case matches[0].Expert != arch.NoExpert:
			stacks[matches[0].Path] = append(stacks[matches[0].Path], expertOf{t, matches[0]})
		default:
			tensors = append(tensors, t.unspell(matches, true)...)
		}
	}
	for _, experts := range stacks {
		stack, err := stackExperts(experts)
		if err != nil {
			return nil, err
		}
		tensors = append(tensors, stack)
	}
	return tensors, nil
}

// ApplyFamilyToGGUF does the same for GGUF's names. It changes nothing unless the family describes every tensor.
func (c *Checkpoint) ApplyFamilyToGGUF() error {
	var tensors []*Tensor
	for _, t := range c.Tensors {
		switch matches := c.Config.MatchesInGGUF(t.Name); {
		case matches == nil:
			return fmt.Errorf("tensor %q is not implemented for this family", t.Name)
		case matches[0].Need != arch.Unused && !t.hasShape(matches[0].Spelling, false):
			return fmt.Errorf("tensor %q is %s %v, but the metadata implies weights of shape %v", t.Name, t.Scheme, t.Shape, matches[0].Spelling.Shape)
		case matches[0].Need != arch.Unused && !matches[0].CanBeQuantized() && t.IsQuantized():
			return fmt.Errorf("tensor %q is a quantized vector, which is not implemented", t.Name)
		default:
			tensors = append(tensors, new(*t).unspell(matches, false)...)
		}
	}
	c.Tensors = tensors
	return nil
}

// match lists what each tensor may be, and the layouts that some tensor's shape rules out.
// A square matrix, or a norm's gain, does not show by itself how it is stored.
func match(config *arch.Config, stored []*Tensor) (candidates [][]arch.Match, refuted map[arch.Layout]bool) {
	candidates, refuted = make([][]arch.Match, len(stored)), map[arch.Layout]bool{}
	for i, t := range stored {
		candidates[i] = slices.DeleteFunc(config.Matches(t.Name), func(m arch.Match) bool { return m.Spelling.FloatsOnly && t.IsQuantized() })
		fits := func(m arch.Match) bool { return t.hasShape(m.Spelling, true) }
		if !slices.ContainsFunc(candidates[i], fits) {
			continue
		}
		for _, m := range candidates[i] {
			refuted[m.Spelling.Layout] = refuted[m.Spelling.Layout] || !fits(m)
		}
		candidates[i] = slices.DeleteFunc(candidates[i], func(m arch.Match) bool { return !fits(m) })
	}
	return candidates, refuted
}

// choose returns the entries that the tensor holds in the likeliest layout.
func (t *Tensor) choose(candidates []arch.Match, refuted map[arch.Layout]bool) (matches []arch.Match) {
	best := max(slices.IndexFunc(candidates, func(m arch.Match) bool { return !refuted[m.Spelling.Layout] }), 0)
	for _, m := range candidates[min(best, len(candidates)):] {
		isNew := !slices.ContainsFunc(matches, func(other arch.Match) bool { return other.Path == m.Path })
		if isNew && m.Spelling.Layout == candidates[best].Spelling.Layout {
			matches = append(matches, m)
		}
	}
	return matches
}

// unspell returns the tensors that a stored one holds. One of another shape is left as it is, for the audit to report.
func (t *Tensor) unspell(matches []arch.Match, exactly bool) []*Tensor {
	if t.Spelling = matches[0].Spelling; !t.hasShape(t.Spelling, exactly) {
		t.Assign(matches[0].Entry)
		return []*Tensor{t}
	}
	tensors := make([]*Tensor, len(matches))
	for i, m := range matches {
		tensors[i] = &Tensor{Origin: t, Spelling: m.Spelling}
		tensors[i].Assign(m.Entry)
		tensors[i].FollowOrigin()
	}
	return tensors
}

// FollowOrigin takes the tensor's weights from the stored one that it is, or is part of.
func (t *Tensor) FollowOrigin() {
	from, e, s := t.Origin, t.Entry, t.Spelling
	t.StoredName, t.Wrapped, t.Scheme, t.Parts = from.StoredName, from.Wrapped, from.Scheme, from.Parts
	t.Shape, t.Bytes, t.Weights = e.Shape, from.Bytes, unspelled(from.Weights, e, s)
	t.Globals, t.ActivationScales, t.InRowOrder = from.Globals, from.ActivationScales, from.InRowOrder && s.Row == nil && !s.Transposed
	if e.Joins(s) {
		t.Bytes = int64(float64(from.Bytes) * float64(t.Count()) / float64(from.Count()))
	}
}

// Assign gives the tensor its place in a family.
func (t *Tensor) Assign(entry arch.Entry) {
	if t.Entry, t.Name, t.Place = &entry, entry.Name, entry.Place; entry.Sees { // presets and maps go by the language model's places
		t.Role, t.Layer = arch.Vision, arch.NoLayer
	}
}

type expertOf struct {
	*Tensor
	match arch.Match
}

func stackExperts(experts []expertOf) (*Tensor, error) {
	slices.SortFunc(experts, func(a, b expertOf) int { return cmp.Compare(a.match.Expert, b.match.Expert) })
	first, entry := experts[0], experts[0].match.Entry
	stack := &Tensor{
		StoredName: first.StoredName, Shape: slices.Concat(entry.Shape[:1], first.Shape), Scheme: first.Scheme, Spelling: first.match.Spelling,
	}
	var sources []quant.Source
	for i := range max(entry.Shape[0], len(experts)) {
		if i >= len(experts) || experts[i].match.Expert != i || experts[i].match.Name != entry.Name {
			return nil, fmt.Errorf("tensor %q is missing or repeated", arch.ExpertName(entry.Name, i))
		}
		expert := experts[i]
		if expert.Weights == nil || !slices.Equal(expert.Shape, first.Shape) {
			return nil, fmt.Errorf("expert %q is %s %v, which does not stack with the rest", expert.StoredName, expert.Scheme, expert.Shape)
		}
		if expert.Scheme != stack.Scheme {
			stack.Scheme = "mixed"
		}
		sources, stack.experts = append(sources, expert.Weights), append(stack.experts, expert.Tensor)
		stack.Attach(expert.Parts...)
		stack.Globals = append(stack.Globals, expert.Globals...)
		stack.ActivationScales = append(stack.ActivationScales, expert.ActivationScales...)
	}
	stack.Weights = stacked(sources)
	stack.Assign(entry)
	return stack, nil
}

// WeightSuffix ends the name of a module's matrix or gain.
const WeightSuffix = ".weight"

// ModuleOf returns the name of the module that a weight belongs to.
func ModuleOf(name string) string { return strings.TrimSuffix(name, WeightSuffix) }
