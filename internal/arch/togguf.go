package arch

import (
	"cmp"
	"slices"
)

// A KeyValue is an item of GGUF metadata: a uint32, a float32, a bool or a string, or a list of int32, float32, bool or string.
type KeyValue struct {
	Key   string
	Value any
}

// A Table is a small F32 tensor in which GGUF holds part of a config.
type Table struct {
	Name   string
	Values []float32
}

const (
	frequencyTable = "rope_freqs.weight"
	longTable      = "rope_factors_long.weight"
	shortTable     = "rope_factors_short.weight"
)

// IsTable reports whether a GGUF tensor is a Table, and so no weight.
func IsTable(name string) bool {
	return name == frequencyTable || name == longTable || name == shortTable
}

// GGUFTables returns the tensors that a GGUF export needs besides the weights.
func (c *Config) GGUFTables() []Table {
	switch r := cmp.Or(c.Rope, &Rope{}); r.Kind {
	case ropeLlama3, ropeShare, ropeTable:
		divisors := make([]float32, r.dims/2)
		for i := range divisors {
			divisors[i] = float32(r.divisor(i, 0))
		}
		return []Table{{frequencyTable, divisors}}
	case ropeLong:
		return []Table{{longTable, r.Long}, {shortTable, r.Short}}
	default:
		return nil
	}
}

type keyWriter struct {
	prefix string
	keys   []KeyValue
}

func (w *keyWriter) put(key string, value any) {
	w.keys = append(w.keys, KeyValue{w.prefix + key, value})
}

func (w *keyWriter) count(key string, value int) { w.put(key, uint32(value)) }

// GGUFKeys returns general.architecture and the keys under it. It fails where
// llama.cpp would compute something other than the config says.
func (c *Config) GGUFKeys() ([]KeyValue, error) {
	if err := c.refuse("llama.cpp", slices.Concat(c.Family.ggufLacks, []option{otherActivation, tunedYaRN})...); err != nil {
		return nil, err
	}
	name := c.ggufName()
	w := &keyWriter{name + ".", []KeyValue{{"general.architecture", name}}}
	if w.count("block_count", c.Layers+c.Drafts); c.Drafts > 0 {
		w.count("nextn_predict_layers", c.Drafts)
	}
	w.count("context_length", c.RightContext(c.WindowsInGGUF()))
	w.count("embedding_length", c.Hidden)
	w.count("feed_forward_length", c.FeedForward)
	w.count("vocab_size", c.Vocab)
	w.count("attention.head_count", c.Heads)
	w.count("attention.head_count_kv", c.KVHeads)
	w.count("attention.key_length", c.HeadDim)
	w.count("attention.value_length", c.HeadDim)
	if c.centerNorms {
		w.put("attention.layer_norm_epsilon", c.epsilon)
	} else {
		w.put("attention.layer_norm_rms_epsilon", c.epsilon)
	}
	if c.Experts > 0 {
		w.count("expert_count", c.Experts)
		w.count("expert_used_count", c.ExpertsUsed)
	}
	if c.Rope != nil {
		c.Rope.writeGGUF(w)
	}
	if c.variant.writeGGUF(c, w); c.Retrieval == nil {
		return w.keys, nil
	}
	err := c.Retrieval.writeGGUF(c, w)
	return w.keys, err
}

func (c *Config) ggufName() string {
	switch f := c.Family; {
	case c.Experts > 0:
		return cmp.Or(f.ggufWithExperts, f.GGUF)
	case c.BothWays:
		return cmp.Or(f.ggufBothWays, f.GGUF)
	}
	return c.Family.GGUF
}

func (r *Rope) writeGGUF(w *keyWriter) {
	w.count("rope.dimension_count", r.dims)
	w.put("rope.freq_base", float32(r.Theta))
	switch r.Kind {
	case ropeLinear, ropeYaRN:
		w.put("rope.scaling.factor", float32(r.Factor))
	case ropeLong:
		w.put("rope.scaling.attn_factor", r.Scale())
	default:
		return
	}
	w.put("rope.scaling.type", r.Kind)
	w.count("rope.scaling.original_context_length", r.OriginalContext)
}

// writeYaRN adds the keys that llama.cpp's converter gives the families that were released with them.
func (r *Rope) writeYaRN(w *keyWriter) {
	if r.Kind == ropeYaRN && (r.BetaFast != 0 || r.BetaSlow != 0) {
		w.put("rope.scaling.yarn_beta_fast", float32(r.betaFast()))
		w.put("rope.scaling.yarn_beta_slow", float32(r.betaSlow()))
	}
	if r.Kind == ropeYaRN && r.Truncate != nil {
		w.put("rope.scaling.yarn_truncate", *r.Truncate)
	}
}

// writeSections gives llama.cpp the four numbers that it demands.
func (r *Rope) writeSections(w *keyWriter, usual ...int32) {
	sections := make([]int32, 4)
	if copy(sections, r.Sections); r.Sections == nil {
		copy(sections, usual)
	}
	w.put("rope.dimension_sections", sections)
}
