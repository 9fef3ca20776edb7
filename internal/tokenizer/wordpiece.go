package tokenizer

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/text/unicode/norm"
)

const (
	wordPieceFile = "vocab.txt"
	continuing    = "##" // begins a piece that does not begin a word
	longestWord   = 100  // in characters, unless the definition says otherwise
)

// A wordPiece takes the longest piece that fits, again and again. A word that it cannot finish is unknown.
type wordPiece struct {
	index         map[string]int32
	unknown       int32
	longest, most int // the bytes of a piece, and the characters of a word
}

func newWordPiece(d *definition) (*wordPiece, error) {
	w := &wordPiece{index: indexTokens(d.tokens), longest: longestToken(d.tokens), most: d.longestWord}
	var known bool
	if w.unknown, known = w.index[d.options.UnknownToken]; !known {
		return nil, errors.New("the tokenizer's vocabulary lacks its unk_token")
	}
	return w, nil
}

// longestToken bounds the search for a piece. No real one comes near the limit.
func longestToken(tokens []string) (longest int) {
	for _, token := range tokens {
		longest = max(longest, len(token))
	}
	return min(longest, 256)
}

func (w *wordPiece) appendWord(ids []int32, word string) []int32 {
	if utf8.RuneCountInString(word) > w.most {
		return append(ids, w.unknown)
	}
	before, piece := len(ids), make([]byte, 0, 64)
	for rest := word; rest != ""; {
		if piece = piece[:0]; len(rest) < len(word) {
			piece = append(piece, continuing...)
		}
		prefix := len(piece)
		for piece = append(piece, rest[:min(len(rest), w.longest)]...); len(piece) > prefix; piece = piece[:len(piece)-1] {
			if id, ok := w.index[string(piece)]; ok {
				ids = append(ids, id)
				break
			}
		}
		if len(piece) == prefix {
			return append(ids[:before], w.unknown)
		}
		rest = rest[len(piece)-prefix:]
	}
	return ids
}

func (d *definition) readWordPiece(model map[string]gjson.Result) error {
	if prefix := model["continuing_subword_prefix"].Str; prefix != continuing {
		return notImplemented("continuing_subword_prefix", prefix)
	}
	d.kind, d.options.UnknownToken = WordPiece, model["unk_token"].Str
	d.longestWord = cmp.Or(int(model["max_input_chars_per_word"].Int()), longestWord)
	return d.readTokens(model["vocab"])
}

// parseWordPieces reads a vocab.txt, which has a token on each line.
func parseWordPieces(data []byte, settings gjson.Result) (d definition, err error) {
	flag := func(key string) *bool {
		if value := settings.Get(key); value.IsBool() {
			return new(value.Bool())
		}
		return nil
	}
	d.defineBERT(cmp.Or(tokenText(settings.Get("unk_token")), "[UNK]"))
	d.normalizer.Lowercase, d.normalizer.StripAccents, d.normalizer.PartsChinese = flag("do_lower_case"), flag("strip_accents"), flag("tokenize_chinese_chars")
	for line := range strings.Lines(string(data)) {
		id, token := len(d.tokens), strings.TrimRight(line, "\r\n")
		if err := d.setToken(int64(id), token); err != nil {
			return d, err
		}
		if slices.Contains([]string{"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"}, token) {
			d.added = append(d.added, addedToken{ID: int32(id), Content: token, Special: true})
		}
	}
	d.postProcessor = &component{Type: "BertProcessing", First: []any{"[CLS]"}, Separator: []any{"[SEP]"}}
	return d, nil
}

func (d *definition) defineBERT(unknown string) {
	d.kind, d.longestWord, d.options.UnknownToken = WordPiece, longestWord, unknown
	d.normalizer = &component{Type: bertNormalizer, CleansText: new(true), PartsChinese: new(true), Lowercase: new(true)}
	d.preTokenizer = &component{Type: bertPreTokenizer}
}

const bertNormalizer, bertPreTokenizer = "BertNormalizer", "BertPreTokenizer"

func (c *component) stripsAccents() bool { return *cmp.Or(c.StripAccents, c.Lowercase, new(true)) }

func (c *component) normalizeAsBERT(text string) string {
	cleans, parts := onByDefault(c.CleansText), onByDefault(c.PartsChinese)
	var out strings.Builder
	for _, r := range text {
		switch {
		case cleans && (r == '\t' || r == '\n' || r == '\r'):
			out.WriteByte(' ')
		case cleans && (r == utf8.RuneError || (r < ' ' || r > '~') && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co)):
		case cleans && unicode.IsSpace(r):
			out.WriteByte(' ')
		case parts && r > unicode.MaxLatin1 && unicode.Is(chinese, r):
			out.WriteString(" " + string(r) + " ")
		default:
			out.WriteRune(r)
		}
	}
	if text = out.String(); c.stripsAccents() {
		text = without(unicode.Mn, norm.NFD.String(text))
	}
	if onByDefault(c.Lowercase) {
		return lowercase(text)
	}
	return text
}

func without(class *unicode.RangeTable, text string) string {
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxLatin1 && unicode.Is(class, r) {
			return -1
		}
		return r
	}, text)
}

// lowercase goes by the character, and keeps the dot of a Turkish İ.
func lowercase(text string) string { return strings.ToLower(strings.ReplaceAll(text, "İ", "i̇")) }

var chinese = &unicode.RangeTable{
	R16: []unicode.Range16{{0x3400, 0x4DBF, 1}, {0x4E00, 0x9FFF, 1}, {0xF900, 0xFAFF, 1}},
	R32: []unicode.Range32{{0x20000, 0x2A6DF, 1}, {0x2A700, 0x2B81F, 1}, {0x2B920, 0x2CEAF, 1}, {0x2F800, 0x2FA1F, 1}},
}

func splitAtSpaces(_ *pass, text string, first bool, emit func(string, bool)) {
	for word := range strings.FieldsSeq(text) {
		emit(word, first && strings.HasPrefix(text, word))
		first = false
	}
}

// splitAtPunctuation makes a word of each mark, and of each ASCII symbol.
func splitAtPunctuation(_ *pass, text string, _ bool, emit func(string, bool)) {
	for text != "" {
		end := strings.IndexFunc(text, func(r rune) bool { return unicode.IsPunct(r) || r < utf8.RuneSelf && unicode.IsSymbol(r) })
		if end < 0 {
			end = len(text)
		} else if end == 0 {
			_, end = utf8.DecodeRuneInString(text)
		}
		emit(text[:end], false)
		text = text[end:]
	}
}

// describeWordPiece marks the pieces that begin a word, in place of the others.
func (t *Tokenizer) describeWordPiece(v *Vocabulary) error {
	n, splits := t.normalizer.steps(), t.preTokenizer.steps()
	if len(n) != 1 || n[0].Type != bertNormalizer || !onByDefault(n[0].Lowercase) || !n[0].stripsAccents() || !onByDefault(n[0].PartsChinese) ||
		len(splits) != 1 || splits[0].Type != bertPreTokenizer {
		return errors.New("llama.cpp lowers the case of all WordPiece text and strips its accents, which this tokenizer does not; choose another target")
	}
	v.Model, v.Tokens, v.Unknown = WordPiece, make([]string, t.Len()), t.Find(t.options.UnknownToken)
	for id, token := range t.tokens {
		if rest, continues := strings.CutPrefix(token, continuing); continues && rest != "" && v.Types[id] == Normal {
			token = rest
		} else if token != "" && v.Types[id] == Normal {
			token = spaceMark + token
		}
		v.Tokens[id] = token
	}
	return nil
}

func (v *Vocabulary) defineWordPiece(d *definition) {
	for id, token := range d.tokens {
		if rest, begins := strings.CutPrefix(token, spaceMark); begins {
			d.tokens[id] = rest
		} else if token != "" && (id >= len(v.Types) || v.Types[id] == Normal) {
			d.tokens[id] = continuing + token
		}
	}
	d.defineBERT(v.unknownText())
}
