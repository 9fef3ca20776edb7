// Package lora merges a PEFT LoRA adapter into its base, row by row as the weights are read.
// The result is what the adapter computed in training, in F32.
package lora

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"gqtui/internal/tokenizer"
	"gqtui/ioformats/folder"
)

// A Config is an adapter_config.json.
type Config struct {
	Base     string `json:"base_model_name_or_path"`
	Revision string `json:"revision"`

	Rank    int      `json:"r"`
	Alpha   float64  `json:"lora_alpha"`
	RsLoRA  bool     `json:"use_rslora"`
	DoRA    bool     `json:"use_dora"`
	Flipped bool     `json:"fan_in_fan_out"` // the base stores its matrices as [in, out]
	Saved   []string `json:"modules_to_save"`

	ranks, alphas []pattern
	tokens        gjson.Result // the rows that were trained: a list, or one for each module
}

// A pattern gives some modules a value of their own.
type pattern struct {
	*regexp.Regexp
	value float64
}

// understoodKeys are read, or say only how the adapter was trained and which tensors it has.
var understoodKeys = strings.Fields(`base_model_name_or_path revision r lora_alpha use_rslora use_dora fan_in_fan_out modules_to_save
	rank_pattern alpha_pattern trainable_token_indices peft_type peft_version task_type init_lora_weights auto_mapping inference_mode
	target_modules target_parameters exclude_modules layers_pattern layers_to_transform ensure_weight_tying bias lora_bias lora_dropout
	eva_config loftq_config corda_config megatron_core qalora_group_size merge_weights runtime_config velora_config`)

// plainStarts are the values of init_lora_weights that leave the base as it was.
var plainStarts = []string{"", "gaussian", "eva", "orthogonal"}

const mergeYourself = "merge it with the library that trained it, and open the result"

// parseConfig reads an adapter's config, and refuses one that is not only a sum of low-rank products.
func parseConfig(text []byte) (*Config, error) {
	c, config := &Config{Rank: 8, Alpha: 8}, gjson.ParseBytes(text)
	if err := tokenizer.CheckFile(folder.AdapterConfig, text); err != nil {
		return nil, err
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](json.Unmarshal(text, c)); ok {
		return nil, fmt.Errorf("%s has the wrong type: %s; correct it", wrong.Field, wrong.Value)
	}
	switch kind, start := config.Get("peft_type").Str, config.Get("init_lora_weights").Str; {
	case kind == "" && config.Get("lora_parameters").Exists():
		return nil, errors.New("mlx-lm's adapters are not implemented; merge it with mlx_lm.fuse, and open the result")
	case !strings.EqualFold(kind, "LORA"):
		return nil, fmt.Errorf("the peft_type %.40q is not implemented, only LORA; "+mergeYourself, kind)
	case !slices.Contains(plainStarts, strings.ToLower(start)):
		return nil, fmt.Errorf("init_lora_weights = %.40q changes the base, which is not implemented; "+mergeYourself, start)
	}
	for key, value := range config.ForEach {
		isSet := value.Bool() || value.Str != "" || len(value.Map()) > 0 || value.IsArray() && len(value.Array()) > 0
		if isSet && !strings.HasPrefix(key.Str, "unsloth") && !slices.Contains(understoodKeys, key.Str) {
			return nil, fmt.Errorf("%.80s is not implemented; remove that key if it changes nothing, or else "+mergeYourself, key.Str)
		}
	}
	var rankErr, alphaErr error
	c.ranks, rankErr = parsePatterns(config, "rank_pattern")
	c.alphas, alphaErr = parsePatterns(config, "alpha_pattern")
	c.tokens = config.Get("trainable_token_indices")
	return c, cmp.Or(rankErr, alphaErr)
}

func parsePatterns(config gjson.Result, name string) (patterns []pattern, err error) {
	const most = 1 << 16
	if !config.Get(name).IsObject() {
		return nil, nil
	}
	for key, value := range config.Get(name).ForEach {
		expression, err := regexp.Compile(`^(?:.*\.)?(?:` + key.Str + `)$`)
		if err != nil || value.Type != gjson.Number || len(patterns) == most {
			return nil, fmt.Errorf("%s: %.100q is not a plain pattern with a number, among at most %d; "+mergeYourself, name, key.Str, most)
		}
		patterns = append(patterns, pattern{expression, value.Num})
	}
	return patterns, nil
}

// valueFor takes the first pattern that matches a module, as PEFT does.
func valueFor(module string, patterns []pattern, usual float64) float64 {
	if i := slices.IndexFunc(patterns, func(p pattern) bool { return p.MatchString(module) }); i >= 0 {
		return patterns[i].value
	}
	return usual
}

// rankAndScale returns a module's rank, and the factor of its product.
func (c *Config) rankAndScale(module string) (int, float32) {
	rank, alpha := valueFor(module, c.ranks, float64(c.Rank)), valueFor(module, c.alphas, c.Alpha)
	if c.RsLoRA {
		return int(rank), float32(alpha / math.Sqrt(rank))
	}
	return int(rank), float32(alpha / rank)
}

// saves reports whether a module was trained as a copy of its own.
func (c *Config) saves(module string) bool {
	return slices.ContainsFunc(c.Saved, func(ending string) bool { return strings.HasSuffix(module, ending) })
}

// tokensOf lists the rows of a module that were trained.
func (c *Config) tokensOf(module string) []gjson.Result {
	if !c.tokens.IsObject() {
		return c.tokens.Array()
	}
	for ending, list := range c.tokens.ForEach {
		if strings.HasSuffix(module, ending.Str) {
			return list.Array()
		}
	}
	return nil
}
