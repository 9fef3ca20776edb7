package arch

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"
)

// A Config is the shape and arithmetic of one model.
type Config struct {
	Family *Family

	Layers, Hidden, Vocab, Context int
	FeedForward                    int // of each expert, where there are experts
	Heads, KVHeads, HeadDim        int
	TiedHead                       bool // the embedding is also the head

	Experts, ExpertsUsed int
	NormalizeExperts     bool // the chosen experts' probabilities are rescaled to sum to 1

	Epsilon     float32
	CenterNorms bool    // layer normalization in place of RMS
	GainOffset  float32 // added to every norm's gain
	GELU        bool    // in place of SiLU

	EmbeddingScale   float32
	AttentionScale   float32
	AttentionSoftcap float32 // 0 for none
	LogitSoftcap     float32 // 0 for none

	// Unread are the keys, with their values, that seem to change the arithmetic and are not implemented.
	Unread []string
	// OtherClass is the model's class, if that does not generate text, and BodyOnly says that its class has no head.
	OtherClass string
	BodyOnly   bool

	Rope      *Rope // nil where positions are learned
	LocalRope *Rope // for the layers with a window, if it differs
	window    int
	windowed  []bool // by layer

	attentionBias, feedForwardBias bool
	wrapper                        string // the prefix of a multimodal model's language part
	settings                       *settings
}

// Window returns how many positions a token sees in a layer, or 0 for all.
func (c *Config) Window(layer int) int {
	if c.windowed[layer] {
		return c.window
	}
	return 0
}

// windowPeriod returns how many layers there are up to the first that has no window.
func (c *Config) windowPeriod() int {
	return slices.Index(append(slices.Clip(c.windowed), false), false) + 1
}

// settings are the keys of config.json that we read, in every family.
type settings struct {
	ModelType     string   `json:"model_type"`
	Architectures []string `json:"architectures,omitempty"`

	Layers      int     `json:"num_hidden_layers,omitempty"`
	Hidden      int     `json:"hidden_size,omitempty"`
	FeedForward int     `json:"intermediate_size,omitempty"`
	Heads       int     `json:"num_attention_heads,omitempty"`
	KVHeads     int     `json:"num_key_value_heads,omitempty"`
	HeadDim     int     `json:"head_dim,omitempty"`
	Vocab       int     `json:"vocab_size,omitempty"`
	Context     int     `json:"max_position_embeddings,omitempty"`
	Epsilon     float64 `json:"rms_norm_eps,omitempty"`
	Activation  string  `json:"hidden_act,omitempty"`
	Tied        bool    `json:"tie_word_embeddings"`

	AttentionBias   bool `json:"attention_bias,omitempty"`
	FeedForwardBias bool `json:"mlp_bias,omitempty"`

	Window     *int     `json:"sliding_window"`
	LayerTypes []string `json:"layer_types,omitempty"`

	ropeKeys
	expertKeys
	qwenKeys
	gemmaKeys
	gpt2Keys
}

func unsupported(key string, value any) error {
	return fmt.Errorf("%s = %#v is not implemented", key, value)
}

// ErrUnknownFamily is why a config of another model_type is not read.
var ErrUnknownFamily = errors.New("is not implemented")

// An InvalidError is a config that describes no model, as opposed to one that is not implemented.
type InvalidError struct{ error }

func invalid(format string, args ...any) error { return InvalidError{fmt.Errorf(format, args...)} }

// ParseConfig reads the text of a config.json.
func ParseConfig(text []byte) (*Config, error) {
	var outer struct {
		ModelType  string          `json:"model_type"`
		TextConfig json.RawMessage `json:"text_config"`
	}
	if err := json.Unmarshal(text, &outer); err != nil {
		return nil, describeJSONError(err)
	}
	name, wrapper, whole := outer.ModelType, "", gjson.ParseBytes(text)
	if inner, ok := multimodal[name]; ok && outer.TextConfig != nil {
		name, wrapper, text = inner, "language_model.", outer.TextConfig
	}
	index := slices.IndexFunc(families, func(f *Family) bool { return f.Name == name })
	if index < 0 {
		return nil, fmt.Errorf("the family %q %w (these are: %s)", name, ErrUnknownFamily, familyNames())
	}
	s := new(settings)
	text, unread, err := families[index].sortKeys(text)
	if err := errors.Join(err, json.Unmarshal([]byte(families[index].defaults), s), json.Unmarshal(text, s)); err != nil {
		return nil, describeJSONError(err)
	}
	config, err := families[index].newConfig(s)
	if err != nil {
		return nil, err
	}
	config.wrapper, config.Unread = wrapper, unread
	config.readClasses(whole)
	slices.Sort(config.Unread)
	return config, nil
}

func describeJSONError(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return invalid("%s has the wrong type: %s", wrong.Field, wrong.Value)
	}
	return fmt.Errorf("not a JSON object: %w", err)
}

// Limits far above any real model's, which keep products of sizes from overflowing.
const (
	maxCount = 1 << 12
	maxWidth = 1 << 24
)

func (f *Family) newConfig(s *settings) (*Config, error) {
	s.ModelType, s.Architectures = f.Name, []string{f.Class}
	c := &Config{
		Family: f, settings: s,
		Layers: cmp.Or(s.Layers, s.NLayer), Hidden: cmp.Or(s.Hidden, s.NEmbd), Heads: cmp.Or(s.Heads, s.NHead),
		Context: cmp.Or(s.Context, s.NPositions), FeedForward: s.FeedForward, Vocab: s.Vocab, TiedHead: s.Tied,
		Epsilon: float32(s.Epsilon), EmbeddingScale: 1, attentionBias: s.AttentionBias,
	}
	if err := errors.Join(inRange("num_hidden_layers", c.Layers, maxCount), inRange("num_attention_heads", c.Heads, maxCount)); err != nil {
		return nil, err
	}
	c.KVHeads, c.HeadDim = cmp.Or(s.KVHeads, c.Heads), cmp.Or(s.HeadDim, c.Hidden/c.Heads)
	c.AttentionScale = inverseRoot(float64(c.HeadDim))
	c.windowed = make([]bool, c.Layers)
	if f.configure != nil {
		if err := f.configure(c, s); err != nil {
			return nil, err
		}
	}
	if err := c.validate(); err != nil {
		return nil, err
	}
	if err := c.readActivation(s); err != nil {
		return nil, err
	}
	if c.module(Positions).role == Positions {
		return c, nil
	}
	return c, c.readRope(s)
}

func (c *Config) validate() error {
	err := errors.Join(
		inRange("hidden_size", c.Hidden, maxWidth), inRange("intermediate_size", c.FeedForward, maxWidth),
		inRange("vocab_size", c.Vocab, maxWidth), inRange("max_position_embeddings", c.Context, math.MaxInt32),
		inRange("num_key_value_heads", c.KVHeads, c.Heads), inRange("head_dim", c.HeadDim, maxCount),
	)
	if err == nil && c.Heads%c.KVHeads != 0 {
		return invalid("num_attention_heads = %d is not a multiple of num_key_value_heads = %d", c.Heads, c.KVHeads)
	}
	return err
}

func inRange(key string, value, most int) error {
	if value < 1 || value > most {
		return invalid("%s = %d is missing or outside 1 to %d", key, value, most)
	}
	return nil
}

func (c *Config) readActivation(s *settings) error {
	switch name := cmp.Or(s.GemmaActivation, s.GPT2Activation, s.Activation); name {
	case "", "silu", "swish":
	case "gelu_pytorch_tanh", "gelu_new":
		c.GELU = true
	default:
		return unsupported("hidden_act", name)
	}
	return nil
}

// setWindow gives the sliding window to the layers that layer_types names, or else to those that the family picks.
func (c *Config) setWindow(s *settings, byDefault func(layer int) bool) error {
	if s.Window == nil || *s.Window <= 0 {
		return nil
	}
	if s.LayerTypes != nil && len(s.LayerTypes) != c.Layers {
		return invalid("layer_types has %d entries for %d layers", len(s.LayerTypes), c.Layers)
	}
	c.window = *s.Window
	for layer := range c.windowed {
		switch {
		case s.LayerTypes == nil:
			c.windowed[layer] = byDefault(layer)
		case s.LayerTypes[layer] == "sliding_attention":
			c.windowed[layer] = true
		case s.LayerTypes[layer] != "full_attention":
			return unsupported("layer_types", s.LayerTypes[layer])
		}
	}
	return nil
}

func windowEverywhere(c *Config, s *settings) error {
	return c.setWindow(s, func(int) bool { return true })
}

// JSON returns a config.json for a model that came without one.
func (c *Config) JSON() ([]byte, error) {
	if c.Rope != nil && c.Rope.Kind == ropeTable {
		return nil, errors.New("config.json has no way to state this model's rope_freqs table")
	}
	text, err := json.MarshalIndent(c.settings, "", "  ")
	return wholeFloat.ReplaceAll(text, []byte("${1}.0${2}")), err
}

// wholeFloat finds the floats that Go writes as integers, which transformers refuses.
var wholeFloat = regexp.MustCompile(`(?m)((?:softcapping|factor|theta|freq)": \d+)(,?)$`)

func inverseRoot(x float64) float32 { return float32(1 / math.Sqrt(x)) }

// AttendsLike reports whether two configs turn and window their attention alike.
func (c *Config) AttendsLike(other *Config) bool {
	if c.Rope == nil || other.Rope == nil {
		return c.Rope == other.Rope
	}
	return slices.Equal(c.Rope.Frequencies(1), other.Rope.Frequencies(1)) && c.Rope.Scale() == other.Rope.Scale() && c.window == other.window
}
