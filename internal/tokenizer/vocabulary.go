package tokenizer

// NoToken stands for a special token that a vocabulary lacks.
const NoToken int32 = -1

// A TokenType is a token's role, numbered as in tokenizer.ggml.token_type.
type TokenType = int32

// The token types.
const (
	Normal TokenType = iota + 1
	Unknown
	Control
	UserDefined
	Unused
	Byte
)

// The kinds of vocabulary, named as in tokenizer.ggml.model.
const (
	ByteLevel     = "gpt2"
	SentencePiece = "llama"
	Gemma4        = "gemma4" // SentencePiece's tokens, with merges
	WordPiece     = "bert"
	Unigram       = "t5"
)

// A Vocabulary is a tokenizer as GGUF stores it. The comments name the keys
// under tokenizer.ggml.
type Vocabulary struct {
	Model  string      // model: one of the kinds
	Pre    string      // pre: llama.cpp's name for the way text is split into words
	Tokens []string    // tokens
	Types  []TokenType // token_type
	Scores []float32   // scores, which only SentencePiece and Unigram go by
	Merges []string    // merges, as "a b"; not for SentencePiece

	// GGUF's ids of special tokens, or NoToken.
	BOS, EOS, EOT, EOM, Unknown, Padding, Mask, Separator int32

	AddBOS, AddEOS bool   // add_bos_token, add_eos_token
	AddSpacePrefix bool   // add_space_prefix
	AddSeparator   bool   // add_sep_token
	SqueezesSpaces bool   // remove_extra_whitespaces
	CharacterMap   []byte // precompiled_charsmap
	NFC            bool   // normalizer.nfc
	CleanSpaces    *bool  // clean_spaces; only written

	Template       string            // tokenizer.chat_template
	NamedTemplates map[string]string // tokenizer.chat_template.NAME
	ModelName      string            // general.name, by which llama.cpp knows Phi-3's tokenizer; only read
}

// NewVocabulary returns an empty vocabulary with the values that llama.cpp
// assumes for the keys that a file leaves out.
func NewVocabulary(model, pre string) *Vocabulary {
	v := &Vocabulary{
		Model: model, Pre: pre,
		BOS: NoToken, EOS: NoToken, EOT: NoToken, EOM: NoToken, Unknown: NoToken, Padding: NoToken, Mask: NoToken, Separator: NoToken,
	}
	switch splitting := splittingNamed(pre); {
	case model == SentencePiece:
		v.Unknown, v.BOS, v.EOS = 0, 1, 2
		v.AddBOS, v.AddSpacePrefix = true, true
	case model == WordPiece:
		v.Padding, v.Unknown, v.BOS, v.Separator, v.Mask, v.AddBOS = 0, 100, 101, 102, 103, true
	case model == Unigram:
		v.Padding, v.EOS, v.Unknown, v.AddEOS = 0, 1, 2, true
	case splitting != nil:
		v.AddBOS = splitting.addBOS
	}
	return v
}

func (v *Vocabulary) unknownText() string {
	if v.Unknown < 0 || int(v.Unknown) >= len(v.Tokens) {
		return ""
	}
	return v.Tokens[v.Unknown]
}
