package tokenizer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"
)

// A definition is what tokenizer.json holds.
type definition struct {
	kind   string   // WordPiece, Unigram, or empty for BPE
	tokens []string // by id; empty where an id is unused
	merges [][2]string
	scores []float32 // in BPE, they stand for the merges if set
	added  []addedToken

	normalizer, preTokenizer, postProcessor *component
	options                                 modelOptions
	longestWord                             int

	impliedTemplate string // the chat template that the format stands for, if a folder has none
	restoredPattern bool   // the pre-tokenizer is not the file's

	// unusable says why a vocabulary that can be copied cannot encode text.
	unusable error
}

type modelOptions struct {
	UnknownToken string `json:"unk_token,omitempty"`
	FuseUnknown  bool   `json:"fuse_unk"`
	ByteFallback bool   `json:"byte_fallback"`
	IgnoreMerges bool   `json:"ignore_merges"`
}

// A component is a normalizer, pre-tokenizer or post-processor. Each type uses
// a few of the fields.
type component struct {
	Type string `json:"type"`

	Normalizers   []*component `json:"normalizers,omitempty"`
	PreTokenizers []*component `json:"pretokenizers,omitempty"`
	Processors    []*component `json:"processors,omitempty"`

	Pattern struct {
		String string `json:",omitempty"`
		Regex  string `json:",omitempty"`
	} `json:"pattern,omitzero"`
	Content  string `json:"content,omitempty"`
	Prepend  string `json:"prepend,omitempty"`
	Behavior string `json:"behavior,omitempty"`
	Invert   bool   `json:"invert"`

	AddPrefixSpace   *bool  `json:"add_prefix_space,omitempty"`
	UseRegex         *bool  `json:"use_regex,omitempty"`
	TrimOffsets      bool   `json:"trim_offsets"`
	IndividualDigits bool   `json:"individual_digits,omitempty"`
	Replacement      string `json:"replacement,omitempty"`
	PrependScheme    string `json:"prepend_scheme,omitempty"`
	Split            *bool  `json:"split,omitempty"`

	CleansText   *bool  `json:"clean_text,omitempty"`
	PartsChinese *bool  `json:"handle_chinese_chars,omitempty"`
	StripAccents *bool  `json:"strip_accents,omitempty"`
	Lowercase    *bool  `json:"lowercase,omitempty"`
	StripLeft    bool   `json:"strip_left,omitempty"`
	StripRight   bool   `json:"strip_right,omitempty"`
	CharacterMap []byte `json:"precompiled_charsmap,omitempty"`

	First         []any                            `json:"cls,omitempty"` // a token and its id
	Separator     []any                            `json:"sep,omitempty"`
	Single        []templatePart                   `json:"single,omitempty"`
	Pair          []templatePart                   `json:"pair,omitempty"`
	SpecialTokens map[string]struct{ IDs []int32 } `json:"special_tokens,omitempty"`
}

// steps flattens sequences.
func (c *component) steps() []*component {
	if c == nil {
		return nil
	}
	if c.Type != "Sequence" {
		return []*component{c}
	}
	var steps []*component
	for _, list := range [][]*component{c.Normalizers, c.PreTokenizers, c.Processors} {
		for _, member := range list {
			steps = append(steps, member.steps()...)
		}
	}
	return steps
}

func onByDefault(flag *bool) bool { return flag == nil || *flag }

func notImplemented(kind, name string) error {
	return fmt.Errorf("the %s %q is not implemented", kind, name)
}

// parseDefinition walks the large members with gjson, which returns substrings
// where encoding/json would allocate for each token.
func parseDefinition(data []byte) (definition, error) {
	var d definition
	var group errgroup.Group
	group.Go(func() error { return d.read(gjson.Parse(string(data)).Map()) })
	syntax := checkJSON(data)
	err := group.Wait()
	if syntax != nil {
		return d, syntax
	}
	return d, err
}

func checkJSON(data []byte) error {
	// gjson checks several times as fast, but recurses without a limit.
	shallow := bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) < maxTokens/2
	if shallow && gjson.ValidBytes(data) || json.Valid(data) {
		return nil
	}
	err, line := json.Unmarshal(data, new(struct{})), 1
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line += bytes.Count(data[:max(syntax.Offset-1, 0)], []byte("\n"))
	}
	return fmt.Errorf("it is not JSON (line %d: %w); correct it, or download it again", line, err)
}

func (d *definition) read(members map[string]gjson.Result) error {
	for name, field := range map[string]any{
		"added_tokens": &d.added, "normalizer": &d.normalizer, "pre_tokenizer": &d.preTokenizer, "post_processor": &d.postProcessor,
	} {
		if member, ok := members[name]; ok {
			err := json.Unmarshal([]byte(member.Raw), field)
			if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
				return fmt.Errorf("%s has the wrong type: %s", strings.TrimSuffix(name+"."+wrong.Field, "."), wrong.Value)
			} else if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return d.readModel(members["model"].Map())
}

func (d *definition) readModel(model map[string]gjson.Result) error {
	switch kind := model["type"].Str; { // early files do not say
	case kind == "WordPiece", kind == "" && model["max_input_chars_per_word"].Exists():
		return d.readWordPiece(model)
	case kind == "Unigram", kind == "" && model["vocab"].IsArray():
		return d.readUnigram(model)
	case kind != "" && kind != "BPE":
		return notImplemented("model", kind)
	}
	if !model["vocab"].IsObject() || !model["merges"].IsArray() {
		return errors.New("it has no BPE vocabulary and merges")
	}
	for _, option := range []string{"continuing_subword_prefix", "end_of_word_suffix", "dropout"} {
		if model[option].Str != "" || model[option].Num != 0 {
			return notImplemented("BPE option", option)
		}
	}
	d.options = modelOptions{
		UnknownToken: model["unk_token"].Str,
		FuseUnknown:  model["fuse_unk"].Bool(),
		ByteFallback: model["byte_fallback"].Bool(),
		IgnoreMerges: model["ignore_merges"].Bool(),
	}
	var group errgroup.Group
	group.Go(func() error { return d.readTokens(model["vocab"]) })
	group.Go(func() error { return d.readMerges(model["merges"]) })
	return group.Wait()
}

func (d *definition) readTokens(vocab gjson.Result) (err error) {
	d.tokens = make([]string, 0, min(strings.Count(vocab.Raw, ":"), maxTokens))
	vocab.ForEach(func(token, id gjson.Result) bool {
		if id.Type != gjson.Number {
			err = fmt.Errorf("token %.40q has no id", token.Str)
		} else {
			err = d.setToken(id.Int(), token.Str)
		}
		return err == nil
	})
	return err
}

// addedScore is below that of any piece that SentencePiece trains.
const addedScore = -1e9

func (d *definition) setToken(id int64, token string) error {
	if id < 0 || id >= maxTokens {
		return fmt.Errorf("token %.40q has id %d, outside 0 to %d", token, id, maxTokens-1)
	}
	for int(id) >= len(d.tokens) {
		d.tokens = append(d.tokens, "")
	}
	for d.scores != nil && int(id) >= len(d.scores) {
		d.scores = append(d.scores, addedScore)
	}
	d.tokens[id] = token
	return nil
}

// readMerges takes both spellings: "a b" and ["a", "b"].
func (d *definition) readMerges(merges gjson.Result) (err error) {
	d.merges = make([][2]string, 0, min(strings.Count(merges.Raw, `"`)/2, maxTokens))
	merges.ForEach(func(_, merge gjson.Result) bool {
		var pair [2]string
		if merge.IsArray() {
			side := 0
			merge.ForEach(func(_, half gjson.Result) bool {
				pair[side] = half.Str
				side++
				return side < len(pair)
			})
		} else {
			pair = splitMerge(merge.Str)
		}
		if pair[0] == "" || pair[1] == "" {
			err = fmt.Errorf("merge %d is not a pair of tokens", len(d.merges))
		}
		d.merges = append(d.merges, pair)
		return err == nil
	})
	return err
}

func splitMerge(merge string) [2]string {
	left, right, _ := strings.Cut(merge, " ")
	return [2]string{left, right}
}
