package target

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"gqtui/internal/tokenizer"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/dialect"
	"gqtui/ioformats/gguf"
	"gqtui/quant"
)

func (ggufRules) metadata(e Contents) (gguf.Metadata, error) {
	model, err := checkpoint.Derive(e.Checkpoint, "gguf metadata", func() (gguf.Metadata, error) { return describeModel(e.Checkpoint) })
	if err != nil {
		return nil, err
	}
	metadata := slices.Clone(model)
	unchanged := e.Checkpoint.GGUF != nil
	for t, scheme := range e.written() {
		unchanged = unchanged && scheme == t.Stored()
	}
	if !unchanged {
		metadata.Set("general.file_type", fileTypes[e.typeName()])
		metadata.Set("general.quantization_version", uint32(2))
	}
	record := e.record()
	for _, key := range slices.Sorted(maps.Keys(record)) {
		metadata.Set(key, record[key])
	}
	err = override(&metadata, e.Checkpoint.Overrides)
	return metadata, err
}

// describeModel returns the GGUF keys that do not depend on the schemes.
func describeModel(c *checkpoint.Checkpoint) (gguf.Metadata, error) {
	var metadata gguf.Metadata
	switch {
	case c.GGUF != nil:
		metadata = slices.DeleteFunc(slices.Clone(c.GGUF.Metadata), func(entry gguf.Entry) bool {
			return strings.HasPrefix(entry.Key, "split.") || strings.HasPrefix(entry.Key, checkpoint.RecordPrefix)
		})
		const turnEnd = dialect.VocabularyPrefix + "eot_token_id"
		if parsed, err := c.Tokenizer(); err == nil && parsed.UnlistedStop() != tokenizer.NoToken && metadata.Get(turnEnd) == nil {
			metadata.Set(turnEnd, uint32(parsed.UnlistedStop()))
		}
		return metadata, nil
	case c.Lone:
		metadata.Set(dialect.ArchitectureKey, dialect.NoArchitecture)
		return metadata, nil
	case c.Config == nil:
		return nil, fmt.Errorf("cannot write a GGUF that llama.cpp would run: %w; use a safetensors target", c.ConfigErr)
	}
	keys, err := c.Config.GGUFKeys()
	if err != nil {
		return nil, fmt.Errorf("%s: %w; use a safetensors target", c.Path, err)
	}
	for _, key := range keys {
		metadata.Set(key.Key, key.Value)
	}
	metadata.Set("general.type", "model")
	metadata.Set(dialect.NameKey, c.Name)
	describeOrigin(c, &metadata)
	err = cmp.Or(describeSampling(c, &metadata), describeTokenizer(c, &metadata))
	return metadata, err
}

func describeTokenizer(c *checkpoint.Checkpoint, metadata *gguf.Metadata) error {
	parsed, err := c.Tokenizer()
	if errors.Is(err, tokenizer.ErrMissing) {
		return fmt.Errorf("%w, and llama.cpp runs no model without one; copy the tokenizer's files there from the model that it was trained from", err)
	}
	if err != nil {
		return err
	}
	vocabulary, err := parsed.Vocabulary(c.Config.Family.GGUF, c.Config.Vocab)
	if err != nil {
		return fmt.Errorf("the tokenizer of %s: %w", c.Path, err)
	}
	metadata.Set(dialect.NameKey, nameForLlamaCpp(c, vocabulary))
	dialect.WriteVocabulary(metadata, vocabulary)
	return nil
}

// fileTypes are the values of general.file_type, by preset or by scheme.
var fileTypes = map[string]uint32{
	"f32": 0, "f16": 1, "q4_0": 2, "q4_1": 3, "q8_0": 7, "q5_0": 8, "q5_1": 9, "q2_k": 10,
	"q3_k_s": 11, "q3_k_m": 12, "q3_k": 12, "q3_k_l": 13, "q4_k_s": 14, "q4_k_m": 15, "q4_k": 15,
	"q5_k_s": 16, "q5_k_m": 17, "q5_k": 17, "q6_k": 18, "iq2_xxs": 19, "iq2_xs": 20, "q2_k_s": 21,
	"iq3_xs": 22, "iq3_xxs": 23, "iq1_s": 24, "iq4_nl": 25, "iq3_s": 26, "iq3_m": 27, "iq2_s": 28, "iq2_m": 29, "iq4_xs": 30,
	"iq1_m": 31, "bf16": 32, "tq1_0": 36, "tq2_0": 37, "mxfp4_moe": 38, "mxfp4": 38, "nvfp4": 39, "q1_0": 40, "q2_0": 41,
}

// typeName names the preset, or the one that the mix is like, or else the scheme with the most weights.
func (e Contents) typeName() string {
	name := e.Preset
	if name == "" && e.Likeness != nil {
		name = e.Likeness()
	}
	if _, ok := fileTypes[name]; ok && e.Target == GGUF {
		return name
	}
	return e.commonestOf(func(t *checkpoint.Tensor, _ *quant.Scheme) bool { return !t.Sees() }).Name
}

// Tag is what a file's name says of its type, in the words that the hub and Ollama look for.
func (e Contents) Tag() string {
	if e.Target != MLX {
		return strings.ToUpper(e.typeName())
	}
	var bytes, weights int64
	for t, scheme := range e.written() {
		bytes, weights = bytes+e.Target.TensorBytes(t, scheme), weights+t.Count()
	}
	return fmt.Sprintf("MLX-%.1fbpw", 8*float64(bytes)/float64(max(weights, 1)))
}

var phi3Mark = regexp.MustCompile(`(?i)(phi)-?3`)

// nameForLlamaCpp marks a name as Phi-3's exactly when its tokenizer is. That
// is how llama.cpp knows its rules for white space, and it cannot load any
// other tokenizer under such a name.
func nameForLlamaCpp(c *checkpoint.Checkpoint, v *tokenizer.Vocabulary) string {
	isPhi3 := c.Config.Family.GGUF == "phi3"
	for _, token := range []string{"<unk>", "<s>", "</s>", "<|endoftext|>"} {
		isPhi3 = isPhi3 && slices.Contains(v.Tokens, token)
	}
	switch {
	case !isPhi3:
		return phi3Mark.ReplaceAllString(c.Name, "$1 3")
	case phi3Mark.MatchString(c.Name):
		return c.Name
	}
	return c.Name + " (Phi-3)"
}
