package checkpoint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gqtui/internal/arch"
	"gqtui/quant"
)

// ApplyFamily gives tensors that have Hugging Face's or MLX's names the form that the family's table prescribes.
func (c *Checkpoint) ApplyFamily() error {
	var tensors []*Tensor
	stacks := map[arch.Place][]*Tensor{}
	for _, t := range c.Tensors {
		entry, known := c.Config.Lookup(t.Name)
		switch {
		case !known:
			tensors = append(tensors, t)
		case entry.Expert != arch.NoExpert:
			t.Entry, stacks[entry.Place] = &entry, append(stacks[entry.Place], t)
		case entry.Role == arch.GateUp && len(entry.Shape) == 3:
			tensors = append(tensors, c.splitFused(t, entry)...)
		default:
			// Quantized weights are always stored a row for each output.
			if entry.Transposed && t.Name != entry.MLX && len(t.Shape) == 2 && t.Weights != nil && !t.IsQuantized() {
				t.Weights, t.Shape = Transposed(t.Weights.(quant.Matrix)), []int{t.Shape[1], t.Shape[0]}
			}
			if usual, ok := c.Config.LookupGGUF(entry.GGUF); ok && t.Name == entry.MLX {
				entry = usual // MLX's root is not Hugging Face's in every family
			}
			t.Assign(entry)
			tensors = append(tensors, t)
		}
	}
	for _, experts := range stacks {
		stack, err := c.stackExperts(experts)
		if err != nil {
			return fmt.Errorf("%s: %w", c.Path, err)
		}
		tensors = append(tensors, stack)
	}
	c.Tensors = tensors
	return nil
}

// Assign gives the tensor its place in a family's table.
func (t *Tensor) Assign(entry arch.Entry) {
	t.Entry, t.Name, t.Place = &entry, entry.Name, entry.Place
	if m, ok := t.Weights.(quant.Matrix); ok && m.Cols != t.Width() && m.Scheme.IsFloat() {
		t.Weights = Reshaped(m, Product(t.Shape)/t.Width())
	}
}

func (c *Checkpoint) stackExperts(experts []*Tensor) (*Tensor, error) {
	slices.SortFunc(experts, func(a, b *Tensor) int { return cmp.Compare(a.Entry.Expert, b.Entry.Expert) })
	first, entry := experts[0], *experts[0].Entry
	entry.Expert = arch.NoExpert
	stack := &Tensor{StoredName: first.StoredName, Shape: slices.Concat([]int{c.Config.Experts}, first.Shape), Scheme: first.Scheme}
	var sources []quant.Source
	for i := range max(c.Config.Experts, len(experts)) {
		if i >= len(experts) || experts[i].Entry.Expert != i || experts[i].Entry.Name != entry.Name {
			return nil, fmt.Errorf("tensor %q is missing or repeated", entry.ExpertName(i))
		}
		expert := experts[i]
		if expert.Weights == nil || !slices.Equal(expert.Shape, first.Shape) {
			return nil, fmt.Errorf("expert %q is %s %v, which does not stack with the rest", expert.StoredName, expert.Scheme, expert.Shape)
		}
		if expert.Scheme != stack.Scheme {
			stack.Scheme = "mixed"
		}
		sources = append(sources, expert.Weights)
		stack.Attach(expert.Parts...)
		stack.Globals = append(stack.Globals, expert.Globals...)
		stack.ActivationScales = append(stack.ActivationScales, expert.ActivationScales...)
	}
	stack.Weights = stacked(sources)
	stack.Assign(entry)
	return stack, nil
}

// splitFused parts a stack in which each expert holds its gate above its up projection.
func (c *Checkpoint) splitFused(t *Tensor, entry arch.Entry) []*Tensor {
	if t.Weights == nil || !slices.Equal(t.Shape, entry.Shape) {
		return []*Tensor{t}
	}
	t.Assign(entry)
	gate, up := c.Config.Halves(entry)
	var halves []*Tensor
	for side, entry := range []arch.Entry{gate, up} {
		rows := entry.Shape[1]
		windows := make([]quant.Source, c.Config.Experts)
		for expert := range windows {
			windows[expert] = Window(t.Weights, (2*expert+side)*rows, rows)
		}
		half := *t
		half.Shape, half.Bytes, half.Weights = entry.Shape, t.Bytes/2, stacked(windows)
		half.Assign(entry)
		halves = append(halves, &half)
	}
	return halves
}

// WeightSuffix ends the name of a module's matrix or gain.
const WeightSuffix = ".weight"

// ModuleOf returns the name of the module that a weight belongs to.
func ModuleOf(name string) string { return strings.TrimSuffix(name, WeightSuffix) }
