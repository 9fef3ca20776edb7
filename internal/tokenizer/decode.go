package tokenizer

import (
	"encoding/hex"
	"strings"
	"unicode/utf8"
)

// A Decoder turns a stream of tokens into text, holding bytes back until their
// character is whole. Its text may contain control characters.
type Decoder struct {
	tokenizer *Tokenizer
	held      []byte
}

// NewDecoder starts a stream. It continues a text, so a leading space is kept.
func (t *Tokenizer) NewDecoder() *Decoder { return &Decoder{tokenizer: t} }

// Add returns the text that a token completes. An id outside the vocabulary has none.
func (d *Decoder) Add(id int32) string {
	d.held = d.tokenizer.appendBytes(d.held, id)
	whole := 0
	for utf8.FullRune(d.held[whole:]) {
		_, size := utf8.DecodeRune(d.held[whole:])
		whole += size
	}
	return d.release(whole)
}

// Flush ends the stream, with U+FFFD for a character that was left unfinished.
func (d *Decoder) Flush() string { return d.release(len(d.held)) }

func (d *Decoder) release(count int) string {
	text := strings.ToValidUTF8(string(d.held[:count]), "\uFFFD")
	d.held = append(d.held[:0], d.held[count:]...)
	return text
}

// Decode returns the text of tokens, as a Decoder gives it.
func (t *Tokenizer) Decode(ids []int32) string {
	var text strings.Builder
	decoder := t.NewDecoder()
	for _, id := range ids {
		text.WriteString(decoder.Add(id))
	}
	return text.String() + decoder.Flush()
}

// Piece returns one token's text, with U+FFFD for a part of a character.
func (t *Tokenizer) Piece(id int32) string { return t.Decode([]int32{id}) }

func (t *Tokenizer) appendBytes(text []byte, id int32) []byte {
	if !t.has(id) {
		return text
	}
	token := t.tokens[id]
	if t.kind == WordPiece {
		rest, continues := strings.CutPrefix(token, continuing)
		if !continues {
			text = append(text, ' ')
		}
		return append(text, rest...)
	}
	if !t.pipeline.byteLevel {
		if value, ok := byteValue(token); ok {
			return append(text, value)
		}
		return append(text, strings.ReplaceAll(token, spaceMark, " ")...)
	}
	if t.isAdded[id] {
		return append(text, token...)
	}
	for _, r := range token {
		if value, ok := runeBytes[r]; ok {
			text = append(text, value)
		} else {
			text = utf8.AppendRune(text, r)
		}
	}
	return text
}

// byteValue reads a token of the form <0xFF>.
func byteValue(token string) (value byte, ok bool) {
	if len(token) != len("<0xFF>") || token[:3] != "<0x" || token[5] != '>' {
		return 0, false
	}
	decoded, err := hex.DecodeString(token[3:5])
	if err != nil {
		return 0, false
	}
	return decoded[0], true
}
