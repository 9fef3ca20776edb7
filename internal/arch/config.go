package arch

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"

	"gqtui/internal/nn"
)

// A Config is the shape and arithmetic of one model.
type Config struct {
	Family *Family
	// Tower is the arithmetic. The other fields describe it in the words of configs.
	Tower *nn.Tower

	Layers, Hidden, Vocab, Context int
	FeedForward                    int
	Heads, KVHeads, HeadDim        int
	TiedHead                       bool // the embedding is also the head

	// Retrieval is nil for a model that generates text. BothWays says that its tokens see later ones too.
	Retrieval *Retrieval
	BothWays  bool
	// Vision describes a multimodal model's vision tower, and has a Sight. If there is one that it cannot describe, VisionErr says why.
	Vision    *Config
	VisionErr error
	Sight     *Sight

	Experts, ExpertsUsed, ExpertWidth int
	// Drafts is how many further layers the checkpoint holds, which predict later tokens and are not run.
	Drafts int

	// Unread are the keys, with their values, that seem to change the arithmetic and are not implemented.
	Unread []string
	// OtherClass is the model's class, if that does not generate text, and BodyOnly says that its class has no head.
	OtherClass string
	BodyOnly   bool

	Rope      *Rope // nil where positions are learned
	LocalRope *Rope // for the layers with a window, if it differs
	window    int
	windowed  []bool // by layer

	attentionBias, feedForwardBias                            bool
	centerNorms                                               bool // layer normalization in place of RMS
	gainOffset, epsilon                                       float32
	activation                                                nn.Activation
	embeddingScale, attentionScale, residualScale, logitScale float32
	attentionSoftcap, logitSoftcap                            float32 // 0 for none
	localHeadDim                                              int     // in the layers with a window, if it differs

	firstPlace   int // the row of the table of positions that a text begins at
	statedDrafts int // by the config
	routers      []*nn.Router
	wrapper      *wrapper // nil unless it is a multimodal model's language part
	settings     *settings
	whole        gjson.Result // config.json, if there is one
	variant      variant
	index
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

	Window *int `json:"sliding_window"`

	ropeKeys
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
	whole := gjson.ParseBytes(text)
	family, wrapper := findFamily(outer.ModelType, whole.Get("text_config.model_type").Str)
	if family == nil {
		return nil, fmt.Errorf("the family %q %w (these are: %s)", outer.ModelType, ErrUnknownFamily, familyNames())
	}
	if wrapper != nil && whole.Get("text_config").IsObject() {
		text = outer.TextConfig
	} else if outer.ModelType == family.mlxType {
		wrapper = nil
	}
	s, variant := new(settings), family.newVariant()
	text, unread, err := family.sortKeys(text)
	for _, text := range [][]byte{[]byte(family.defaults), []byte(cmp.Or(orZero(wrapper).defaults, "{}")), text} {
		err = errors.Join(err, json.Unmarshal(text, s), json.Unmarshal(text, variant))
	}
	if err != nil {
		return nil, describeJSONError(err)
	}
	if wrapper != nil {
		s.Tied = wrapper.ties(whole)
	}
	config, err := family.newConfig(s, variant, wrapper)
	if err != nil {
		return nil, err
	}
	config.Unread, config.whole = unread, whole
	config.readClasses(whole)
	config.readVision()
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
	maxHeads = 1 << 18 // in all layers
)

func (f *Family) newConfig(s *settings, v variant, w *wrapper) (*Config, error) {
	s.ModelType, s.Architectures = cmp.Or(f.alone, f).Name, []string{cmp.Or(f.alone, f).Class}
	sizes := *s
	v.rename(&sizes)
	c := &Config{
		Family: f, settings: s, variant: v, wrapper: w,
		Layers: sizes.Layers, Hidden: sizes.Hidden, Heads: sizes.Heads, Context: sizes.Context, FeedForward: sizes.FeedForward,
		Vocab: s.Vocab, TiedHead: s.Tied, epsilon: float32(sizes.Epsilon), attentionBias: s.AttentionBias,
		embeddingScale: 1, residualScale: 1, logitScale: 1,
	}
	if err := cmp.Or(inRange("num_hidden_layers", c.Layers, maxCount), inRange("num_attention_heads", c.Heads, min(maxCount, maxHeads/max(c.Layers, 1)))); err != nil {
		return nil, err
	}
	c.KVHeads, c.HeadDim = cmp.Or(sizes.KVHeads, c.Heads), cmp.Or(sizes.HeadDim, c.Hidden/c.Heads)
	c.attentionScale, c.windowed = nn.InverseRoot(c.HeadDim), make([]bool, c.Layers)
	var known bool
	if c.activation, known = activations[sizes.Activation]; !known {
		return nil, unsupported("hidden_act", sizes.Activation)
	}
	if err := v.configure(c, s); err != nil {
		return nil, err
	}
	if err := c.validate(); err != nil {
		return nil, err
	}
	if !f.learnsPositions {
		if err := c.readRope(s); err != nil {
			return nil, err
		}
	}
	c.build()
	return c, nil
}

// Reshape follows a checkpoint whose vocabulary has grown, or whose head is not tied as its config says.
func (c *Config) Reshape(vocab int, tiedHead bool) {
	c.Vocab, c.TiedHead = vocab, tiedHead
	c.build()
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

// inRanges checks sizes, by their keys.
func inRanges(most int, sizes map[string]int) (err error) {
	for _, key := range slices.Sorted(maps.Keys(sizes)) {
		err = cmp.Or(err, inRange(key, sizes[key], most))
	}
	return err
}

var activations = map[string]nn.Activation{
	"": nn.SiLU, "silu": nn.SiLU, "swish": nn.SiLU, "gelu_pytorch_tanh": nn.GELU, "gelu_new": nn.GELU, "relu2": nn.SquaredReLU,
	"gelu": nn.ExactGELU,
}

// JSON returns a config.json for a model that came without one.
func (c *Config) JSON() ([]byte, error) {
	if c.Rope != nil && c.Rope.Kind == ropeTable {
		return nil, errors.New("config.json has no way to state this model's rope_freqs table")
	}
	keys := objectOf(c.settings, c.variant)
	if k, ok := c.variant.(*bert); ok && c.Retrieval.Ranks() && !k.lacksPooler {
		keys["architectures"] = []string{"Bert" + classifying}
	} else if c.Retrieval.Ranks() || c.Retrieval != nil && c.Retrieval.Dense != nil {
		return nil, errors.New("a folder has no place for what this GGUF has after its pooling; open the model that it was made from")
	}
	return json.MarshalIndent(keys, "", "  ")
}

// objectOf gathers the keys of some structs.
func objectOf(structs ...any) (keys object) {
	for _, value := range structs {
		text, _ := json.Marshal(value) // they hold only what was read from JSON or GGUF
		decoder := json.NewDecoder(bytes.NewReader(wholeFloat.ReplaceAll(text, []byte("${1}.0${2}"))))
		decoder.UseNumber()
		_ = decoder.Decode(&keys)
	}
	return keys
}

// wholeFloat finds the floats that Go writes as integers, which transformers refuses.
var wholeFloat = regexp.MustCompile(`((?:softcapping|factor|theta|freq|multiplier|scaling|limit|beta\w*|mscale\w*)":\d+)([,}])`)

// AttendsLike reports whether two configs turn and window their attention alike.
func (c *Config) AttendsLike(other *Config) bool {
	if c.Rope == nil || other.Rope == nil {
		return c.Rope == other.Rope
	}
	return slices.Equal(c.Rope.Frequencies(1), other.Rope.Frequencies(1)) && c.Rope.Scale() == other.Rope.Scale() && c.window == other.window
}
