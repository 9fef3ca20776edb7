package tokenizer

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// An addedToken is cut out of the text whole, before it is split into words.
type addedToken struct {
	ID         int32  `json:"id"`
	Content    string `json:"content"`
	SingleWord bool   `json:"single_word"`
	StripLeft  bool   `json:"lstrip"`
	StripRight bool   `json:"rstrip"`
	Normalized bool   `json:"normalized"`
	Special    bool   `json:"special"`
}

// An addedSet finds the leftmost, longest added tokens in a text.
type addedSet struct {
	tokens  map[string]addedToken
	lengths [256][]int // by first byte, ascending
}

func (s *addedSet) add(spelling string, token addedToken) {
	if spelling == "" {
		return
	}
	if s.tokens == nil {
		s.tokens = map[string]addedToken{}
	}
	s.tokens[spelling] = token
	lengths := &s.lengths[spelling[0]]
	if at, found := slices.BinarySearch(*lengths, len(spelling)); !found {
		*lengths = slices.Insert(*lengths, at, len(spelling))
	}
}

// cut reports the added tokens and the text between them, in order.
func (s *addedSet) cut(text string, between func(text string, first bool), token func(int32)) {
	done := 0
	for at := 0; at < len(text); {
		if len(s.lengths[text[at]]) == 0 {
			at++
			continue
		}
		found, length := s.longest(text[at:])
		start, end := at, at+length
		at += max(length, 1)
		if length == 0 || found.SingleWord && !standsAlone(text[:start], text[end:]) {
			continue
		}
		if found.StripLeft {
			start = len(strings.TrimRightFunc(text[:start], unicode.IsSpace))
		}
		if found.StripRight {
			end = len(text) - len(strings.TrimLeftFunc(text[end:], unicode.IsSpace))
		}
		if done < start {
			between(text[done:start], done == 0)
		}
		token(found.ID)
		done = end
	}
	if done < len(text) {
		between(text[done:], done == 0)
	}
}

func (s *addedSet) longest(text string) (addedToken, int) {
	for _, length := range slices.Backward(s.lengths[text[0]]) {
		if length <= len(text) {
			if token, ok := s.tokens[text[:length]]; ok {
				return token, length
			}
		}
	}
	return addedToken{}, 0
}

func standsAlone(before, after string) bool {
	last, _ := utf8.DecodeLastRuneInString(before)
	next, _ := utf8.DecodeRuneInString(after)
	inWord := func(r rune) bool { return unicode.In(r, unicode.L, unicode.M, unicode.Nd, unicode.Pc) }
	return !inWord(last) && !inWord(next)
}
