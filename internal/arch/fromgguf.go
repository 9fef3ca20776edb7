package arch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// A GGUFHeader is what a GGUF file says of its model.
type GGUFHeader struct {
	// Metadata holds numbers of any Go type, strings, bools and short lists. Other values are ignored.
	Metadata map[string]any
	// Shapes has every tensor's, by GGUF name, outermost dimension first.
	Shapes map[string][]int
	// Tables has the values of the tensors for which IsTable holds.
	Tables map[string][]float32
}

type keyReader struct {
	GGUFHeader
	prefix string
	read   []string
	err    error
}

// numbers returns a key's values, which are none if it is absent. A bool counts as 0 or 1.
func (r *keyReader) numbers(key string) (numbers []float64) {
	r.read = append(r.read, key)
	value := reflect.ValueOf(r.Metadata[r.prefix+key])
	switch {
	case !value.IsValid():
		return nil
	case value.Kind() != reflect.Slice:
		return []float64{r.numberOf(key, value)}
	}
	for i := range value.Len() {
		numbers = append(numbers, r.numberOf(key, value.Index(i)))
	}
	return numbers
}

func (r *keyReader) numberOf(key string, value reflect.Value) (number float64) {
	switch {
	case value.CanInt():
		return float64(value.Int())
	case value.CanUint():
		return float64(value.Uint())
	case value.CanFloat():
		// The shortest decimal, so that 1e-05 returns to config.json as it left.
		number, _ = strconv.ParseFloat(strconv.FormatFloat(value.Float(), 'g', -1, 32), 64)
	case value.Kind() != reflect.Bool:
		r.err = fmt.Errorf("%s is not a number, which is not implemented", r.prefix+key)
	case value.Bool():
		return 1
	}
	return number
}

// number returns a key's value, or 0 if it is absent.
func (r *keyReader) number(key string) float64 {
	numbers := r.numbers(key)
	if len(numbers) > 1 {
		r.err = fmt.Errorf("%s is not a single number, which is not implemented", r.prefix+key)
	}
	return append(numbers, 0)[0]
}

func (r *keyReader) count(key string) int { return int(min(r.number(key), math.MaxUint32)) }

// byLayer reads a key that has one value, or one for each layer.
func (r *keyReader) byLayer(key string) func(layer int) int {
	numbers := r.numbers(key)
	if numbers == nil {
		numbers = []float64{0}
	}
	return func(layer int) int { return int(min(numbers[max(layer, 0)%len(numbers)], math.MaxUint32)) }
}

// greatest is count for a key that may vary by layer. If it does so against the family's rule, the tensors' shapes will show it.
func (r *keyReader) greatest(key string) int {
	return int(min(slices.Max(append(r.numbers(key), 0)), math.MaxUint32))
}

func (r *keyReader) has(tensor string) bool { return r.Shapes[tensor] != nil }

// hasAny reports whether any layer has a tensor.
func (r *keyReader) hasAny(tensor string) bool {
	return slices.Contains(eachLayer(r.count("block_count"), r.layersWith(tensor)), true)
}

func (r *keyReader) layersWith(tensor string) func(layer int) bool {
	return func(layer int) bool { return r.has(fmt.Sprintf("blk.%d.%s", layer, tensor)) }
}

// ConfigFromGGUF reads a config from a GGUF file's header.
func ConfigFromGGUF(header GGUFHeader) (*Config, error) {
	name, _ := header.Metadata["general.architecture"].(string)
	r := &keyReader{GGUFHeader: header, prefix: name + ".", read: []string{"rope.scaling.type"}}
	index := slices.IndexFunc(families, func(f *Family) bool {
		return name != "" && slices.Contains([]string{f.GGUF, f.ggufWithExperts, f.ggufBothWays}, name) && (f.isInGGUF == nil || f.isInGGUF(r))
	})
	if index < 0 {
		return nil, fmt.Errorf("the architecture %q is not implemented (these families are: %s)", name, familyNames())
	}
	s := &settings{
		Layers: r.count("block_count") - r.count("nextn_predict_layers"), Context: r.count("context_length"), Hidden: r.count("embedding_length"),
		FeedForward: r.greatest("feed_forward_length"), Heads: r.greatest("attention.head_count"),
		KVHeads: r.greatest("attention.head_count_kv"), HeadDim: r.count("attention.key_length"),
		Epsilon: r.number("attention.layer_norm_rms_epsilon"), Tied: !r.has("output.weight"),
		AttentionBias: r.hasAny("attn_output.bias"), FeedForwardBias: r.has("blk.0.ffn_gate.bias"),
	}
	if shape := header.Shapes["token_embd.weight"]; len(shape) == 2 {
		s.Vocab = shape[0]
	}
	variant := families[index].newVariant()
	r.readRope(s)
	if variant.readGGUF(r, s); r.err != nil {
		return nil, r.err
	}
	config, err := families[index].newConfig(s, variant, nil)
	if err == nil {
		config.statedDrafts = r.count("nextn_predict_layers")
		err = r.readRetrieval(config)
		config.Unread = r.unread()
	}
	return config, err
}

// unread lists the architecture's keys that were not asked for and may matter.
func (r *keyReader) unread() (unread []string) {
	for _, key := range slices.Sorted(maps.Keys(r.Metadata)) {
		if own, ok := strings.CutPrefix(key, r.prefix); ok && !slices.Contains(r.read, own) {
			text, _ := json.Marshal(r.Metadata[key])
			unread = appendIfMatters(unread, key, gjson.ParseBytes(text))
		}
	}
	return unread
}

func (r *keyReader) readRope(s *settings) {
	s.Theta = cmp.Or(r.number("rope.freq_base"), 10000)
	headDim, dims := cmp.Or(s.HeadDim, s.Hidden/max(s.Heads, 1)), r.count("rope.dimension_count")
	if dims != 0 && dims != headDim {
		s.Partial = float64(dims) / float64(headDim)
	}
	kind, _ := r.Metadata[r.prefix+"rope.scaling.type"].(string)
	factor := cmp.Or(r.number("rope.scaling.factor"), r.number("rope.scale_linear"))
	original := r.count("rope.scaling.original_context_length")
	switch scale := cmp.Or(r.number("rope.scaling.attn_factor"), 1); {
	case r.Tables[longTable] != nil:
		s.OriginalContext = cmp.Or(original, s.Context)
		s.Scaling = &Rope{OlderKind: ropeLong, Long: r.Tables[longTable], Short: r.Tables[shortTable]}
		implied := Rope{Kind: ropeLong, Factor: float64(s.Context) / float64(s.OriginalContext), OriginalContext: s.OriginalContext}
		if math.Abs(float64(implied.Scale())-scale) > 1e-6 {
			s.Scaling.AttentionFactor = scale
		}
	case scale != 1:
		r.err = unsupported(r.prefix+"rope.scaling.attn_factor", scale)
	case r.Tables[frequencyTable] != nil:
		s.Scaling = ropeOfTable(r.Tables[frequencyTable], s.Theta)
	case kind != "none" && factor != 0:
		s.Scaling = &Rope{Kind: cmp.Or(kind, ropeLinear), Factor: factor, OriginalContext: original}
		s.Scaling.BetaFast, s.Scaling.BetaSlow = r.number("rope.scaling.yarn_beta_fast"), r.number("rope.scaling.yarn_beta_slow")
	}
	r.numbers("rope.dimension_sections") // for images alone
	r.numbers("rope.scaling.yarn_truncate")
}

// ropeOfTable recognizes the divisors of Llama 3's scaling, which a config.json can state.
func ropeOfTable(divisors []float32, theta float64) *Rope {
	table := &Rope{Kind: ropeTable, Short: divisors}
	if len(divisors) == 0 {
		return table
	}
	// Only the ratios of the original context to the two bounds matter, so any context will do.
	guess := Rope{
		Kind: ropeLlama3, Theta: theta, Factor: float64(divisors[len(divisors)-1]),
		Low: 1, High: 4, OriginalContext: 8192, dims: 2 * len(divisors),
	}
	for _, candidate := range []Rope{guess, guess.fitted(divisors)} {
		isClose := candidate.validate() == nil
		for i, divisor := range divisors {
			isClose = isClose && math.Abs(candidate.divisor(i, 0)/float64(divisor)-1) <= 1e-5
		}
		if isClose {
			return &candidate
		}
	}
	return table
}

// fitted finds the bounds from the ramp, along which the share that a frequency keeps is linear in its turns.
func (r Rope) fitted(divisors []float32) Rope {
	turns := func(i int) float64 { return float64(r.OriginalContext) * r.base(i) / (2 * math.Pi) }
	kept := func(i int) float64 { return (r.Factor/float64(divisors[i]) - 1) / (r.Factor - 1) }
	first := slices.IndexFunc(divisors, func(divisor float32) bool { return divisor != 1 })
	last := slices.Index(divisors, divisors[len(divisors)-1]) - 1
	if first < 0 || last < 0 {
		return r
	}
	if first >= last { // too short a ramp has many lines through it: take the one from the next point
		first, last = last, last+1
	}
	width := (turns(first) - turns(last)) / (kept(first) - kept(last))
	r.Low = turns(last) - kept(last)*width
	r.High = r.Low + width
	return r
}
