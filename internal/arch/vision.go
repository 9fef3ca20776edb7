package arch

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"gqtui/internal/nn"
)

// A Sight says how a vision tower is given an image.
type Sight struct {
	Cut   Cut
	Patch int // the pixels along a patch
	Side  int // the patches along a tile, or along the table of positions
	Merge int // the patches along a token
	// Frames is how many times each pixel is given, to a tower that also takes video.
	Frames int
	// Token stands for each of the tower's outputs in the language model's text.
	Token int32
	// Break, unless empty, is the token whose embedding llama.cpp puts between rows.
	Break string
	Processor
}

// A Cut is a way to bring an image to a tower's size.
type Cut int

// The cuts.
const (
	ExportOnly Cut = iota // gqtui converts the tower, and does not run it
	Tiled                 // into squares, and then the whole as one more
	Squeezed              // into one square
	Whole                 // at about its own size and shape
)

// A Processor has the settings of a model's image processor.
type Processor struct {
	Mean     [3]float32 `json:"image_mean"`
	Std      [3]float32 `json:"image_std"`
	Resample int        `json:"resample"` // as Pillow numbers them
	Splits   bool       `json:"do_image_splitting"`
	// Size bounds an edge of a tiled image, or else the pixels of a whole one.
	Size struct {
		Least int `json:"shortest_edge"`
		Most  int `json:"longest_edge"`
	} `json:"size"`
}

// ReadProcessor takes the settings of preprocessor_config.json or processor_config.json.
func (s *Sight) ReadProcessor(text []byte) error {
	settings := gjson.ParseBytes(text)
	if inner := settings.Get("image_processor"); inner.IsObject() {
		settings = inner
	}
	if err := json.Unmarshal([]byte(settings.Raw), &s.Processor); err != nil {
		return describeJSONError(err)
	}
	s.Size.Least, s.Size.Most = cmp.Or(int(settings.Get("min_pixels").Int()), s.Size.Least), cmp.Or(int(settings.Get("max_pixels").Int()), s.Size.Most)
	if settings.Get("do_normalize").Type == gjson.False {
		s.Mean, s.Std = [3]float32{}, [3]float32{1, 1, 1}
	}
	if min(s.Std[0], s.Std[1], s.Std[2]) <= 0 {
		return errors.New("image_std is not three positive numbers")
	}
	return nil
}

// An eye is a kind of vision tower.
type eye struct {
	projector string // as llama.cpp names it
	cut       Cut
	// These are what transformers assumes for vision_config, and for the image processor.
	defaults, processor string
	activations         []nn.Activation // that llama.cpp has for it
	root, layers        string          // what begins Hugging Face's names, and then those of the layers
	naming
	// alsoNames are pairs of a word of Hugging Face's names and what later releases save in its place.
	alsoNames []string

	configure func(c *Config, k *visionKeys) error
	layer     func(b *builder) nn.Layer
	ends      func(b *builder, k *visionKeys) (*nn.Embedding, *nn.Projector)
	writeGGUF func(c *Config, k *visionKeys, w *keyWriter)
}

// visionKeys are those of vision_config, in any tower.
type visionKeys struct {
	decoder
	*eye
	Layers       int     `json:"num_hidden_layers"`
	Depth        int     `json:"depth"`
	Hidden       int     `json:"hidden_size"`
	FeedForward  int     `json:"intermediate_size"`
	Heads        int     `json:"num_attention_heads"`
	QwenHeads    int     `json:"num_heads"`
	KVHeads      int     `json:"num_key_value_heads"`
	HeadDim      int     `json:"head_dim"`
	Activation   string  `json:"hidden_act"`
	GemmaAct     string  `json:"hidden_activation"`
	Epsilon      float32 `json:"layer_norm_eps"`
	GemmaEpsilon float32 `json:"rms_norm_eps"`
	Image        int     `json:"image_size"`
	Patch        int     `json:"patch_size"`
	Frames       int     `json:"temporal_patch_size"`
	Merge        int     `json:"spatial_merge_size"`
	Pooling      int     `json:"pooling_kernel_size"`
	Positions    int     `json:"num_position_embeddings"`
	AxisLength   int     `json:"position_embedding_size"`
	Window       int     `json:"window_size"`
	Full         []int   `json:"fullatt_block_indexes"`
	Deep         []int   `json:"deepstack_visual_indexes"`
	Clipped      bool    `json:"use_clipped_linears"`
	Standardize  bool    `json:"standardize"`

	outputs int // the language model's width
}

func (*visionKeys) configure(*Config, *settings) error  { return nil }
func (k *visionKeys) layer(b *builder) nn.Layer         { return k.eye.layer(b) }
func (k *visionKeys) writeGGUF(c *Config, w *keyWriter) { k.eye.writeGGUF(c, k, w) }

// readVision describes a multimodal model's vision tower, or says why it cannot.
func (c *Config) readVision() {
	if given := c.whole.Get("vision_config"); c.wrapper != nil && given.IsObject() {
		if c.Vision, c.VisionErr = c.wrapper.eye.read(c, given); c.VisionErr != nil {
			c.Vision = nil
		}
	}
}

var visionNamesInGGUF = []string{
	"blk.", "v.blk.", "attn_output", "attn_out", "attn_norm", "ln1", "ffn_norm", "ln2", "post_attention_norm", "attn_post_norm", "post_ffw_norm", "ffn_post_norm",
}

func (e *eye) read(language *Config, given gjson.Result) (*Config, error) {
	if e == nil {
		return nil, errors.New("this kind of vision tower is not implemented")
	}
	k := &visionKeys{eye: e, Frames: 1, outputs: language.Hidden}
	if err := errors.Join(json.Unmarshal([]byte(e.defaults), k), json.Unmarshal([]byte(given.Raw), k)); err != nil {
		return nil, describeJSONError(err)
	}
	family := &Family{Name: e.projector, naming: e.naming}
	family.ggufNames = visionNamesInGGUF
	c := &Config{
		Family: family, variant: k, whole: language.whole, BothWays: true, Vocab: 1, residualScale: 1,
		Layers: cmp.Or(k.Depth, k.Layers), Hidden: k.Hidden, FeedForward: k.FeedForward, Heads: cmp.Or(k.QwenHeads, k.Heads), epsilon: cmp.Or(k.GemmaEpsilon, k.Epsilon),
		Sight: &Sight{Cut: e.cut, Patch: k.Patch, Frames: k.Frames, Merge: k.Merge},
	}
	if token := c.whole.Get(`[image_token_id,image_token_index].0`); token.Exists() {
		c.Sight.Token = int32(min(max(token.Int(), 0), maxWidth))
	} else {
		c.Sight.Token = int32(gjson.Get(e.defaults, "image_token").Int())
	}
	const widestPatch = 256
	err := cmp.Or(
		inRanges(maxCount, map[string]int{"its depth": c.Layers, "its heads": c.Heads}), inRanges(widestPatch, map[string]int{"patch_size": k.Patch, "temporal_patch_size": k.Frames}),
		inRanges(maxWidth, map[string]int{"hidden_size": c.Hidden, "intermediate_size": c.FeedForward}), c.Sight.ReadProcessor([]byte(e.processor)), k.check(c, given),
	)
	if err != nil {
		return nil, err
	}
	c.attentionScale, c.windowed = nn.InverseRoot(c.HeadDim), make([]bool, c.Layers)
	if err := cmp.Or(e.configure(c, k), inRange("the patches along a token", c.Sight.Merge, widestPatch)); err != nil {
		return nil, err
	}
	k.build(c)
	return c, nil
}

// check refuses what llama.cpp would compute otherwise, since it has no key for it.
func (k *visionKeys) check(c *Config, given gjson.Result) error {
	c.KVHeads, c.HeadDim = c.Heads, c.Hidden/max(c.Heads, 1)
	name := cmp.Or(k.GemmaAct, k.Activation)
	activation, known := activations[name]
	c.activation = activation
	theta, usual := given.Get(`[rope_theta,rope_parameters.rope_theta].0`), gjson.Get(k.defaults, "rope_theta")
	switch channels := given.Get(`[num_channels,in_channels,in_chans].0`); {
	case !known || !slices.Contains(k.activations, activation):
		return unsupported("hidden_act", name)
	case channels.Exists() && channels.Int() != 3:
		return unsupported("num_channels", channels.Int())
	case cmp.Or(k.KVHeads, c.Heads) != c.Heads || cmp.Or(k.HeadDim, c.HeadDim)*c.Heads != c.Hidden:
		return errors.New("heads that are shared, or do not add up to hidden_size, are not implemented")
	case theta.Exists() && usual.Exists() && theta.Num != usual.Num:
		return unsupported("rope_theta", theta.Num)
	}
	return nil
}

func (k *visionKeys) build(c *Config) {
	b := newBuilder(c)
	layers := make([]nn.Layer, c.Layers)
	for layer := range layers {
		b.enter(layer, fmt.Sprintf("%s%d.", k.layers, layer))
		layers[layer] = k.layer(b)
	}
	b.enter(NoLayer, "")
	embedding, projector := k.ends(b, k)
	later := strings.NewReplacer(k.alsoNames...)
	for _, e := range b.listed {
		inMLXAs := e.HF
		if e.MLX.Columns != nil {
			inMLXAs = e.MLX
		}
		e.Root, e.Sees, e.MLX = k.root, true, inMLXAs
		e.MLX.Name, e.MLX.Layout = b.mlxNames.Replace(e.Path), inMLX
		if name := later.Replace(e.Path); name != e.Path {
			*alsoInHF(e) = e.HF
			e.alsoHF[0].Name, e.alsoHF[0].Layout = name, inMemory
		}
	}
	c.Tower, c.index = nn.NewTower(c.Hidden, embedding, layers, nil, projector), newIndex(b.ordered())
}

// patches is the convolution that reads an image, as a matrix over each patch's channels, frames, rows and columns.
func (b *builder) patches(module string, bias bool) *nn.Param {
	s := b.Sight
	area, shape := s.Frames*s.Patch*s.Patch, []int{s.Frames, s.Patch, s.Patch}
	w := b.add(Embedding, nn.Small, module, "v.patch_embd", b.Hidden, 3*area)
	e := b.entryOf[w]
	if e.GGUF.Shape = []int{b.Hidden, 3, s.Patch, s.Patch}; s.Frames == 1 {
		shape = shape[1:]
	} else { // GGUF has a convolution for each frame
		e.GGUF.Columns, e.GGUF.Pieces, e.GGUF.SideBySide = transposition(3, s.Frames), []string{e.GGUF.Name, e.GGUF.Name + ".1"}, true
	}
	e.HF.Shape = slices.Concat([]int{b.Hidden, 3}, shape)
	e.MLX.Shape, e.MLX.Columns = slices.Concat([]int{b.Hidden}, shape, []int{3}), transposition(3, area)
	biasIf(bias, w)
	return w
}

// transposition returns the place of each item of a matrix in its transpose.
func transposition(rows, cols int) []int {
	places := make([]int, rows*cols)
	for i := range places {
		places[i] = i%cols*rows + i/cols
	}
	return places
}

// perceptron gives the two steps that most projectors end in.
func (b *builder) perceptron(modules, gguf [2]string, inputs, inner, outputs int, bias bool) []nn.Step {
	first, second := b.matrix(Pooler, modules[0], gguf[0], inner, inputs), b.matrix(Pooler, modules[1], gguf[1], outputs, inner)
	biasIf(bias, first, second)
	return []nn.Step{{Weight: first, Activation: new(nn.ExactGELU)}, {Weight: second}}
}

// ProjectorKeys returns the metadata of a vision tower's file, as llama.cpp's mtmd reads it.
func (c *Config) ProjectorKeys() []KeyValue {
	k, s := c.variant.(*visionKeys), c.Sight
	w := &keyWriter{"clip.", []KeyValue{{"general.architecture", "clip"}, {"general.type", "mmproj"}}}
	w.put("has_vision_encoder", true)
	w.put("projector_type", k.projector)
	if c.activation == nn.SiLU {
		w.put("use_silu", true)
	} else {
		w.put("use_gelu", true)
	}
	w.prefix += "vision."
	w.count("projection_dim", k.outputs)
	w.count("image_size", cmp.Or(s.Side*s.Patch, k.Image))
	w.count("patch_size", s.Patch)
	w.count("embedding_length", c.Hidden)
	w.count("feed_forward_length", c.FeedForward)
	w.count("block_count", c.Layers)
	w.count("attention.head_count", c.Heads)
	w.put("attention.layer_norm_epsilon", c.epsilon)
	w.put("image_mean", s.Mean[:])
	w.put("image_std", s.Std[:])
	k.writeGGUF(c, w)
	return w.keys
}
