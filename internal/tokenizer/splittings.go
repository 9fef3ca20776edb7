package tokenizer

import "slices"

// A splitting is one of llama.cpp's named ways to cut text into words.
type splitting struct {
	names        []string // values of tokenizer.ggml.pre; exports use the first
	patterns     []string
	ignoreMerges bool
	addBOS       bool // unless the file says otherwise
}

const (
	capitals   = `[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]`
	smalls     = `[\p{Ll}\p{Lm}\p{Lo}\p{M}]`
	lowerWord  = `[^\r\n\p{L}\p{N}]?` + capitals + `*` + smalls + `+`
	upperWord  = `[^\r\n\p{L}\p{N}]?` + capitals + `+` + smalls + `*`
	apostrophe = `(?i:'s|'t|'re|'ve|'m|'ll|'d)`
	spaces     = `\s*[\r\n]+|\s+(?!\S)|\s+`
	nonWords   = ` ?[^\s\p{L}\p{N}]+[\r\n/]*|` + spaces

	tekkenPattern = lowerWord + `|` + upperWord + `|\p{N}|` + nonWords
	gpt4oPattern  = lowerWord + apostrophe + `?|` + upperWord + apostrophe + `?|\p{N}{1,3}|` + nonWords
	qwen35Pattern = apostrophe + `|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|` + spaces
)

var splittings = []splitting{
	{names: []string{"gpt-2", "phi-2", "mpt", "olmo"}, patterns: []string{gpt2Pattern}},
	{names: []string{"smollm", "starcoder", "refact", "command-r", "codeshell", "exaone"}, patterns: []string{digitPattern, gpt2Pattern}},
	{names: []string{"llama-bpe", "llama3", "llama-v3", "falcon3", "pixtral"}, patterns: []string{llama3Pattern}, ignoreMerges: true, addBOS: true},
	{names: []string{"dbrx", "smaug-bpe"}, patterns: []string{llama3Pattern}},
	{names: []string{"qwen2", "deepseek-r1-qwen", "stablelm2"}, patterns: []string{qwen2Pattern}},
	{names: []string{"qwen35"}, patterns: []string{qwen35Pattern}},
	{names: []string{"tekken"}, patterns: []string{tekkenPattern}, ignoreMerges: true, addBOS: true},
	{names: []string{"gpt-4o", "llama4"}, patterns: []string{gpt4oPattern}},
	{names: []string{"default", ""}, patterns: []string{`[\p{P}\$\+<=>\^~\|]+`, gpt2Pattern, `\p{N}+`, `[0-9][0-9][0-9]`}},
}

func splittingNamed(name string) *splitting {
	for i := range splittings {
		if slices.Contains(splittings[i].names, name) {
			return &splittings[i]
		}
	}
	return nil
}

// splittingName returns llama.cpp's name for a byte-level pre-tokenizer, or "".
func (d *definition) splittingName() string {
	var patterns []string
	for _, step := range d.preTokenizer.steps() {
		rule, splits := step.splitRule()
		// These patterns match everything, so keeping only the matches isolates them too.
		if splits && rule.behavior != isolated && (rule.behavior != removed || !rule.invert) {
			return ""
		}
		if splits {
			patterns = append(patterns, rule.pattern)
		}
	}
	name := ""
	for _, known := range splittings {
		if slices.Equal(known.patterns, patterns) && (name == "" || known.ignoreMerges == d.options.IgnoreMerges) {
			name = known.names[0]
		}
	}
	return name
}

func (s *splitting) preTokenizer() *component {
	sequence := &component{Type: "Sequence"}
	for _, pattern := range s.patterns {
		split := &component{Type: "Split", Behavior: isolated}
		split.Pattern.Regex = pattern
		sequence.PreTokenizers = append(sequence.PreTokenizers, split)
	}
	sequence.PreTokenizers = append(sequence.PreTokenizers, plainByteLevel())
	return sequence
}

func plainByteLevel() *component {
	return &component{Type: "ByteLevel", AddPrefixSpace: new(false), UseRegex: new(false)}
}
