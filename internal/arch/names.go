package arch

import (
	"cmp"
	"strconv"
	"strings"
)

// NoExpert is the Expert of a tensor that is not one slice of a stack.
const NoExpert = -1

// An Entry is one tensor of a family, with its name and layout in each format.
type Entry struct {
	Place
	// Name is Hugging Face's. That of a stack of experts has no expert's number.
	Name, GGUF, MLX string
	// Shape is what the config implies: [n], [out, in] or [experts, out, in].
	Shape []int

	// Expert is the slice of the stack that the name looked up stands for, or NoExpert.
	Expert int
	// Transposed says that under Name, Hugging Face stores [in, out]. GGUF and MLX never do.
	Transposed bool
	// PermutedHead, unless 0, is the size of the heads whose rows GGUF reorders: see GGUFRow.
	PermutedHead int
	// GGUFOffset is added to every value in GGUF.
	GGUFOffset float32
	// Unused marks a tensor that no runtime reads, and some refuse: a cached
	// table or mask, or a copy of a tied head. It has no GGUF or MLX name.
	Unused bool
}

// GGUFRow returns where GGUF stores a row of the weight, or an element of the bias.
func (e Entry) GGUFRow(row int) int {
	if e.PermutedHead == 0 {
		return row
	}
	within, half := row%e.PermutedHead, e.PermutedHead/2
	return row - within + within%half*2 + within/half
}

// ExpertName returns the name under which Hugging Face stores one slice of a stack.
func (e Entry) ExpertName(expert int) string {
	return strings.Replace(e.Name, ".experts.", ".experts."+strconv.Itoa(expert)+".", 1)
}

// Tensors lists every tensor that a model of this config needs, layer by layer.
func (c *Config) Tensors() []Entry {
	var entries []Entry
	add := func(layer int, wanted func(module) bool) {
		for _, m := range c.Family.modules {
			if !wanted(m) || m.role == Head && c.TiedHead {
				continue
			}
			entries = append(entries, c.entry(m, layer, false))
			if c.hasBias(m) {
				entries = append(entries, c.entry(m, layer, true))
			}
		}
	}
	add(NoLayer, func(m module) bool { return m.role < AttentionNorm })
	for layer := range c.Layers {
		add(layer, func(m module) bool { return m.role >= AttentionNorm && m.role < FinalNorm })
	}
	add(NoLayer, func(m module) bool { return m.role >= FinalNorm })
	return entries
}

// roots are the prefixes under which checkpoints keep a language model, longest first.
var roots = []string{"language_model.model.", "model.language_model.", "language_model.", "transformer.", "model."}

var unusedSuffixes = []string{".rotary_emb.inv_freq", "rotary_emb.original_inv_freq", ".attn.bias", ".attn.masked_bias"}

// Lookup finds a tensor by its Hugging Face or MLX name. It fails for one
// outside the language model, such as a vision tower's.
//
// A Hugging Face name is kept as the checkpoint spells it. Transposed applies to
// the tensor looked up unless its name is the entry's MLX name. Experts stored
// with gate and up fused have the role GateUp and no GGUF or MLX name: see Halves.
func (c *Config) Lookup(name string) (Entry, bool) {
	for _, suffix := range unusedSuffixes {
		if strings.HasSuffix(name, suffix) {
			return Entry{Place: Place{Layer: Classify(name).Layer}, Name: name, Expert: NoExpert, Unused: true}, true
		}
	}
	path, bias := splitSuffix(name)
	root := ""
	for _, candidate := range roots {
		if rest, ok := strings.CutPrefix(path, candidate); ok {
			root, path = candidate, rest
			break
		}
	}
	pattern, layer, expert := generalize(path)
	isBare := !bias && !strings.HasSuffix(name, ".weight") // as only a stack of experts is
	if layer >= c.Layers || expert >= c.Experts || isBare && (expert != NoExpert || !strings.Contains(pattern, ".experts.")) {
		return Entry{}, false
	}
	if entry, ok := c.lookupFused(pattern, root, layer); ok && !bias {
		return entry, true
	}
	for _, m := range c.Family.modules {
		if pattern != m.name && pattern != m.mlx || expert != NoExpert && m.has&stacked == 0 {
			continue
		}
		entry := c.entry(m, layer, bias)
		entry.Expert = expert
		if !entry.Transposed || name != entry.MLX {
			entry.Name = root + spell(m.name, layer, bias)
		}
		return entry, true
	}
	return Entry{}, false
}

// lookupFused finds the tensors of an expert layer as transformers holds them
// in memory since its version 5, under the same names in every family.
func (c *Config) lookupFused(pattern, root string, layer int) (Entry, bool) {
	role, ok := map[string]Role{
		"layers.#.mlp.gate": Router, "layers.#.mlp.experts.gate_up_proj": Gate, "layers.#.mlp.experts.down_proj": Down,
	}[pattern]
	if !ok || c.Experts == 0 || role != Gate && c.module(role).name == pattern {
		return Entry{}, false
	}
	entry := c.entry(c.module(role), layer, false)
	if role == Gate {
		entry.Role, entry.Name, entry.GGUF, entry.MLX = GateUp, root+spell(pattern, layer, false), "", ""
		entry.Shape[1] *= 2
	}
	return entry, true
}

// Entry returns the weight of a role that lies outside the layers.
func (c *Config) Entry(role Role) Entry { return c.entry(c.module(role), NoLayer, false) }

// Halves returns the stacks that a fused stack of experts is read as. In each
// expert, the first half of the rows is the gate's and the second is the up's.
func (c *Config) Halves(fused Entry) (gate, up Entry) {
	return c.entry(c.module(Gate), fused.Layer, false), c.entry(c.module(Up), fused.Layer, false)
}

// LookupGGUF finds a tensor by its GGUF name. The tables of GGUFTables have no entry.
func (c *Config) LookupGGUF(name string) (Entry, bool) {
	path, bias := splitSuffix(name)
	pattern, layer, _ := generalize(path)
	for _, m := range c.Family.modules {
		if m.gguf == pattern && layer < c.Layers {
			entry := c.entry(m, layer, bias)
			return entry, entry.GGUF == name
		}
	}
	return Entry{}, false
}

// generalize replaces a path's first number, the layer, by #, and removes an expert's.
func generalize(path string) (pattern string, layer, expert int) {
	layer, expert = NoLayer, NoExpert
	var kept []string
	for word := range strings.SplitSeq(path, ".") {
		number, err := strconv.Atoi(word)
		isNumber := err == nil && number >= 0 && strconv.Itoa(number) == word
		switch {
		case word == "#":
			kept = append(kept, "")
		case isNumber && layer == NoLayer:
			layer, kept = number, append(kept, "#")
		case isNumber && expert == NoExpert && kept[len(kept)-1] == "experts":
			expert = number
		default:
			kept = append(kept, word)
		}
	}
	return strings.Join(kept, "."), layer, expert
}

func spell(pattern string, layer int, bias bool) string {
	name := strings.Replace(pattern, "#", strconv.Itoa(layer), 1)
	if bias {
		return name + ".bias"
	}
	return name + ".weight"
}

func (c *Config) module(role Role) module {
	for _, m := range c.Family.modules {
		if m.role == role {
			return m
		}
	}
	return module{}
}

func (c *Config) entry(m module, layer int, bias bool) Entry {
	root, mlxRoot := c.wrapper+c.Family.root, c.wrapper+"model."
	if m.role == Head {
		root, mlxRoot = c.wrapper, c.wrapper
	}
	e := Entry{
		Place:      Place{Role: m.role, Layer: layer, Bias: bias},
		Name:       root + spell(m.name, layer, bias),
		GGUF:       spell(m.gguf, layer, bias),
		MLX:        mlxRoot + spell(cmp.Or(m.mlx, m.name), layer, bias),
		Shape:      c.shape(m, bias),
		Expert:     NoExpert,
		Transposed: m.has&transposed != 0 && !bias,
	}
	if m.has&permuted != 0 {
		e.PermutedHead = c.HeadDim
	}
	if m.role.IsNorm() && !bias {
		e.GGUFOffset = c.GainOffset
	}
	if m.role == Head && c.TiedHead {
		e.GGUF, e.MLX, e.Unused = "", "", true
	}
	return e
}

func (c *Config) hasBias(m module) bool {
	switch m.role {
	case Query, Key, Value, Output:
		return m.has&biased != 0 || c.attentionBias
	case Gate, Up, Down:
		return m.has&biased != 0 || c.feedForwardBias
	default:
		return m.has&biased != 0
	}
}

func (c *Config) shape(m module, bias bool) []int {
	queries, keys := c.Heads*c.HeadDim, c.KVHeads*c.HeadDim
	var shape []int
	switch m.role {
	case Embedding, Head:
		shape = []int{c.Vocab, c.Hidden}
	case Positions:
		shape = []int{c.Context, c.Hidden}
	case Query:
		shape = []int{queries, c.Hidden}
	case Key, Value:
		shape = []int{keys, c.Hidden}
	case QKV:
		shape = []int{queries + 2*keys, c.Hidden}
	case Output:
		shape = []int{c.Hidden, queries}
	case Router:
		shape = []int{c.Experts, c.Hidden}
	case Gate, Up:
		shape = []int{c.FeedForward, c.Hidden}
	case GateUp:
		shape = []int{2 * c.FeedForward, c.Hidden}
	case Down:
		shape = []int{c.Hidden, c.FeedForward}
	case QueryNorm, KeyNorm:
		shape = []int{c.HeadDim}
	default:
		shape = []int{c.Hidden}
	}
	if bias {
		shape = shape[:1]
	}
	if m.has&stacked != 0 {
		return append([]int{c.Experts}, shape...)
	}
	return shape
}
