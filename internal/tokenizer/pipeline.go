package tokenizer

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

const (
	// spaceMark is SentencePiece's visible space.
	spaceMark = "▁"

	// A component's output feeds the next, so these two bound how far a
	// definition can inflate a text.
	maxSteps  = 16
	maxGrowth = 64
)

// A pipeline cuts text into added tokens and words.
type pipeline struct {
	rawAdded, normalizedAdded addedSet

	normalizers []func(string) string
	splitters   []splitter
	growth      int

	byteLevel   bool
	spacePrefix bool // a space goes before the text
}

// A splitter passes the words of a piece of text to emit. first says that the
// piece begins the whole text.
type splitter func(p *pass, text string, first bool, emit func(word string, first bool))

// A pass is one text's way through the pipeline.
type pass struct {
	deadline time.Time
	err      error
}

func newPipeline(d *definition) (pipeline, error) {
	p := pipeline{growth: 1}
	for _, step := range d.normalizer.steps() {
		if err := p.addNormalizer(step); err != nil {
			return p, err
		}
	}
	for _, step := range d.preTokenizer.steps() {
		if err := p.addPreTokenizer(step); err != nil {
			return p, err
		}
	}
	if len(p.normalizers)+len(p.splitters) > maxSteps || p.growth > maxGrowth {
		return p, errors.New("its normalizers and pre-tokenizers are too many, or lengthen the text too much")
	}
	for _, token := range d.added {
		if token.Normalized {
			p.normalizedAdded.add(p.normalize(token.Content), token)
		} else {
			p.rawAdded.add(token.Content, token)
		}
	}
	return p, nil
}

func (p *pipeline) grow(factor int) { p.growth = min(p.growth*max(factor, 1), maxGrowth+1) }

var unicodeForms = map[string]norm.Form{"NFC": norm.NFC, "NFD": norm.NFD, "NFKC": norm.NFKC, "NFKD": norm.NFKD}

func (p *pipeline) addNormalizer(c *component) error {
	var normalize func(string) string
	switch form, isForm := unicodeForms[c.Type]; {
	case isForm:
		normalize = form.String
	case c.Type == "Prepend":
		p.spacePrefix = p.spacePrefix || c.Prepend == spaceMark
		p.grow(len(c.Prepend))
		normalize = func(text string) string { return c.Prepend + text }
	case c.Type == "Replace" && c.Pattern.String != "":
		p.grow(len(c.Content))
		normalize = func(text string) string { return strings.ReplaceAll(text, c.Pattern.String, c.Content) }
	case c.Type == "Replace" && c.Pattern.Regex == manySpaces:
		p.grow(len(c.Content))
		normalize = func(text string) string { return runsOfSpaces.ReplaceAllLiteralString(text, c.Content) }
	case c.Type == bertNormalizer:
		p.grow(2)
		normalize = c.normalizeAsBERT
	case c.Type == "Lowercase":
		normalize = lowercase
	case c.Type == "StripAccents":
		normalize = func(text string) string { return without(unicode.M, text) }
	case c.Type == "Strip":
		normalize = c.strip
	case c.Type == "Precompiled":
		characters, err := parseCharacterMap(c.CharacterMap)
		if err != nil {
			return err
		}
		if len(p.normalizers) > 1 { // several in a row could lengthen a text without bound
			return notImplemented("normalizer", "Precompiled after two others")
		}
		normalize = characters.normalize
	case c.Type == "Replace":
		return notImplemented("normalizer", "Replace with a regular expression")
	default:
		return notImplemented("normalizer", c.Type)
	}
	p.normalizers = append(p.normalizers, normalize)
	return nil
}

var runsOfSpaces = regexp.MustCompile(manySpaces)

func (c *component) strip(text string) string {
	if c.StripLeft {
		text = strings.TrimLeftFunc(text, unicode.IsSpace)
	}
	if c.StripRight {
		text = strings.TrimRightFunc(text, unicode.IsSpace)
	}
	return text
}

func (p *pipeline) addPreTokenizer(c *component) error {
	if p.byteLevel {
		return notImplemented("pre-tokenizer", c.Type+" after ByteLevel")
	}
	switch c.Type {
	case "ByteLevel":
		p.byteLevel = true
		if onByDefault(c.AddPrefixSpace) {
			p.spacePrefix = true
			p.splitters = append(p.splitters, prefixSpace)
		}
	case "Metaspace":
		p.addMetaspace(c)
	case "WhitespaceSplit":
		p.splitters = append(p.splitters, splitAtSpaces)
		return nil
	case bertPreTokenizer:
		p.splitters = append(p.splitters, splitAtSpaces, splitAtPunctuation)
		return nil
	case "Split", "Digits":
	default:
		return notImplemented("pre-tokenizer", c.Type)
	}
	if rule, splits := c.splitRule(); splits {
		split, err := rule.compile()
		p.splitters = append(p.splitters, split)
		return err
	}
	return nil
}

func prefixSpace(_ *pass, text string, first bool, emit func(string, bool)) {
	if !strings.HasPrefix(text, " ") {
		text = " " + text
	}
	emit(text, first)
}

func (p *pipeline) addMetaspace(c *component) {
	mark, scheme := cmp.Or(c.Replacement, spaceMark), cmp.Or(c.PrependScheme, "always")
	if !onByDefault(c.AddPrefixSpace) {
		scheme = "never"
	}
	p.spacePrefix = p.spacePrefix || scheme != "never"
	p.grow(len(mark))
	p.splitters = append(p.splitters, func(_ *pass, text string, first bool, emit func(string, bool)) {
		text = strings.ReplaceAll(text, " ", mark)
		if (scheme == "always" || scheme == "first" && first) && !strings.HasPrefix(text, mark) {
			text = mark + text
		}
		emit(text, first)
	})
}

func (p *pipeline) normalize(text string) string {
	for _, normalize := range p.normalizers {
		text = normalize(text)
	}
	return text
}

func (p *pipeline) run(text string, word func(string), token func(int32)) error {
	state := &pass{deadline: time.Now().Add(patternTime + time.Duration(len(text))*patternTimePerByte)}
	split := func(text string, _ bool) { word(text) }
	for _, step := range slices.Backward(p.splitters) {
		emit := split
		split = func(text string, first bool) { step(state, text, first, emit) }
	}
	p.rawAdded.cut(text, func(raw string, rawFirst bool) {
		p.normalizedAdded.cut(p.normalize(raw), func(piece string, first bool) { split(piece, rawFirst && first) }, token)
	}, token)
	return state.err
}
