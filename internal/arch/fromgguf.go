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
	// Metadata holds numbers of any Go type, strings and bools. Other values are ignored.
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

// number returns a key's value, or 0 if it is absent.
func (r *keyReader) number(key string) float64 {
	r.read = append(r.read, key)
	switch value := reflect.ValueOf(r.Metadata[r.prefix+key]); {
	case !value.IsValid():
	case value.CanInt():
		return float64(value.Int())
	case value.CanUint():
		return float64(value.Uint())
	case value.CanFloat():
		// The shortest decimal, so that 1e-05 returns to config.json as it left.
		number, _ := strconv.ParseFloat(strconv.FormatFloat(value.Float(), 'g', -1, 32), 64)
		return number
	default:
		r.err = fmt.Errorf("%s is not a single number, which is not implemented", r.prefix+key)
	}
	return 0
}

func (r *keyReader) count(key string) int { return int(min(r.number(key), math.MaxUint32)) }

func (r *keyReader) has(tensor string) bool { return r.Shapes[tensor] != nil }

// ConfigFromGGUF reads a config from a GGUF file's header.
func ConfigFromGGUF(header GGUFHeader) (*Config, error) {
	name, _ := header.Metadata["general.architecture"].(string)
	r := &keyReader{GGUFHeader: header, prefix: name + ".", read: []string{"rope.scaling.type"}}
	index := slices.IndexFunc(families, func(f *Family) bool {
		return f.GGUF == name && (r.count("expert_count") > 0) == slices.ContainsFunc(f.modules, func(m module) bool { return m.role == Router })
	})
	if index < 0 {
		return nil, fmt.Errorf("the architecture %q is not implemented (these families are: %s)", name, familyNames())
	}
	s := &settings{
		Layers: r.count("block_count"), Context: r.count("context_length"), Hidden: r.count("embedding_length"),
		FeedForward: r.count("feed_forward_length"), Heads: r.count("attention.head_count"),
		KVHeads: r.count("attention.head_count_kv"), HeadDim: r.count("attention.key_length"),
		Epsilon: r.number("attention.layer_norm_rms_epsilon"), Tied: !r.has("output.weight"),
		AttentionBias: r.has("blk.0.attn_output.bias"), FeedForwardBias: r.has("blk.0.ffn_gate.bias"),
		expertKeys: expertKeys{LocalExperts: r.count("expert_count"), ExpertsUsed: r.count("expert_used_count")},
	}
	if shape := header.Shapes["token_embd.weight"]; len(shape) == 2 {
		s.Vocab = shape[0]
	}
	r.readRope(s)
	if read := families[index].readGGUF; read != nil {
		read(r, s)
	}
	if r.err != nil {
		return nil, r.err
	}
	config, err := families[index].newConfig(s)
	if err == nil {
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
	}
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
