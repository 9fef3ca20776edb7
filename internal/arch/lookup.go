package arch

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// NoExpert is the Expert of a tensor that is not one slice of a stack.
const NoExpert = -1

// A Match is an entry that a stored tensor may hold, in whole or in part.
type Match struct {
	Entry
	Spelling Spelling
	Expert   int // the slice of the stack that the name stands for, or NoExpert
}

// An index finds a config's entries by any of their names.
type index struct {
	entries, run   []*Entry
	byPath         map[string]*Entry
	byName, byGGUF map[string][]*Entry // without a root, an expert's number or ".weight"
}

func newIndex(entries []*Entry) index {
	x := index{entries: entries, byPath: map[string]*Entry{}, byName: map[string][]*Entry{}, byGGUF: map[string][]*Entry{}}
	list := func(byName map[string][]*Entry, name string, e *Entry) {
		if name = strings.TrimSuffix(name, weightSuffix); name != "" && !slices.Contains(byName[name], e) {
			byName[name] = append(byName[name], e)
		}
	}
	for _, e := range entries {
		if x.byPath[e.Path] = e; e.Need == Run {
			x.run = append(x.run, e)
		}
		for _, s := range e.spellings() {
			_, name := cutRoot(s.Name)
			list(x.byName, name, e)
		}
		for _, s := range append(slices.Clip(e.alsoGGUF), e.GGUF) {
			list(x.byGGUF, s.Name, e)
		}
	}
	return x
}

// Tensors lists every tensor that a model of this config needs, layer by layer. They must not be changed.
func (x *index) Tensors() []*Entry { return x.run }

// Entry returns the first weight of a role, which must be there.
func (x *index) Entry(role Role) Entry {
	return *x.entries[slices.IndexFunc(x.entries, func(e *Entry) bool { return e.Role == role })]
}

// DraftTensors lists the tensors of the layers that predict further tokens, which a checkpoint has all or none of.
// Their copies of the embedding and the head are not among them.
func (c *Config) DraftTensors() []*Entry {
	return slices.DeleteFunc(slices.Clone(c.entries), func(e *Entry) bool { return e.Layer < c.Layers || e.Role == Other })
}

// roots are the prefixes under which checkpoints keep a language model, longest first.
var roots = []string{olderNesting, newerNesting, "language_model.", "model.text_model.", "transformer.", "backbone.", "model.", "bert.", "roberta.", "nomic_bert."}

func cutRoot(name string) (root, path string) {
	for _, root := range roots {
		if path, ok := strings.CutPrefix(name, root); ok {
			return root, path
		}
	}
	return "", name
}

func cutExpert(path string) (stack string, expert int) {
	before, rest, _ := strings.Cut(path, expertsWord)
	word, after, _ := strings.Cut(rest, ".")
	if number, err := strconv.Atoi(word); err == nil && number >= 0 && strconv.Itoa(number) == word {
		return before + expertsWord + after, number
	}
	return path, NoExpert
}

var unusedSuffixes = []string{".rotary_emb.inv_freq", "rotary_emb.original_inv_freq", ".attn.bias", ".attn.masked_bias"}

// isUnused tells what no runtime reads, and the family's table does not list.
func (c *Config) isUnused(name string) bool {
	_, path := cutRoot(name)
	isDraft := strings.HasPrefix(path, "mtp.") || layerOf(path) >= c.Layers && layerOf(path) < c.Layers+c.statedDrafts
	return isDraft && c.statedDrafts > 0 || slices.ContainsFunc(unusedSuffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

var olderNormNames = strings.NewReplacer("LayerNorm.gamma", "LayerNorm.weight", "LayerNorm.beta", "LayerNorm.bias")

func (c *Config) isSpare(path string) bool {
	return c.Family.encodes && slices.ContainsFunc(spareInEncoders, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
}

func unused(name string) []Match {
	e := Entry{Place: Place{Layer: layerOf(name)}, Name: name, Need: Unused}
	if strings.Contains(name, "mtp.") {
		e.Layer = NoLayer
	}
	e.Path = name
	return []Match{{Entry: e, Expert: NoExpert}}
}

// Matches lists what a Hugging Face or MLX name may stand for, the likeliest first. There is
// nothing for one outside the language model, such as a vision tower's.
// A Hugging Face name keeps the root that the checkpoint gives it.
func (c *Config) Matches(name string) (matches []Match) {
	root, path := cutRoot(name)
	if c.Family.encodes {
		path = olderNormNames.Replace(path)
	}
	path, expert := cutExpert(path)
	module, isBias := strings.CutSuffix(path, biasSuffix)
	entries := c.byName[strings.TrimSuffix(path, weightSuffix)]
	if c.byPath[path] == nil && c.isSpare(path) {
		return unused(name)
	}
	if entries == nil && isBias {
		entries = uncalledBiases(c.byName[module])
	}
	for _, e := range entries {
		for _, s := range e.spellings() {
			_, own := cutRoot(s.Name)
			if !sameModule(own, path) || s.Apart != (expert != NoExpert) || s.Apart && (expert >= e.Shape[0] || own != path) {
				continue
			}
			m := Match{*e, s, expert}
			if name != e.MLX.Name {
				m.Root, m.Name = root, root+e.Path
			}
			matches = append(matches, m)
		}
	}
	if matches == nil && c.isUnused(name) {
		return unused(name)
	}
	rank := func(m Match) Layout {
		if _, own := cutRoot(m.Spelling.Name); own != path {
			return inMLX + 1 + m.Spelling.Layout
		}
		if m.Spelling.Layout == inMLX && m.Spelling.Name == name && m.Name != name {
			return -1 // MLX's root is not Hugging Face's in every family
		}
		return m.Spelling.Layout
	}
	slices.SortStableFunc(matches, func(a, b Match) int { return cmp.Compare(rank(a), rank(b)) })
	return matches
}

// sameModule lets a stack of experts lack its suffix, or have one, as quantizers differ in that.
func sameModule(spelled, stored string) bool {
	return spelled == stored || strings.Contains(spelled, "experts.") && strings.TrimSuffix(spelled, weightSuffix) == strings.TrimSuffix(stored, weightSuffix)
}

func uncalledBiases(weights []*Entry) (biases []*Entry) {
	for _, e := range weights {
		bias := e.biasEntry()
		bias.Need, biases = Uncalled, append(biases, bias)
	}
	return biases
}

// Lookup returns the first of Matches.
func (c *Config) Lookup(name string) (Match, bool) {
	matches := c.Matches(name)
	if matches == nil {
		return Match{}, false
	}
	return matches[0], true
}

// MatchesInGGUF lists the entries that a GGUF tensor holds. The tables of GGUFTables have none.
func (c *Config) MatchesInGGUF(name string) (matches []Match) {
	entries := c.byGGUF[strings.TrimSuffix(name, weightSuffix)]
	if module, isBias := strings.CutSuffix(name, biasSuffix); entries == nil && isBias {
		entries = uncalledBiases(c.byGGUF[module])
	}
	for _, e := range entries {
		for _, s := range append([]Spelling{e.GGUF}, e.alsoGGUF...) {
			if s.Name == name {
				matches = append(matches, Match{*e, s, NoExpert})
			}
		}
	}
	if matches == nil && c.isUnused(name) {
		return unused(name)
	}
	return matches
}
