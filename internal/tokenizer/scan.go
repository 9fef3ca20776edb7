package tokenizer

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// The split patterns of most models.
const (
	digitPattern  = `\p{N}`
	gpt2Pattern   = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`
	llama3Pattern = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
	qwen2Pattern  = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
)

// scanners match those patterns in one pass, several times as fast as regexp2.
var scanners = map[string]finder{
	digitPattern:  findDigits,
	gpt2Pattern:   findWords(gpt2Word),
	llama3Pattern: findWords(func(text string) int { return llama3Word(text, 3) }),
	qwen2Pattern:  findWords(func(text string) int { return llama3Word(text, 1) }),
}

type class uint8

const (
	symbol class = iota
	letter
	number
	space
	endOfText
)

var asciiClasses = func() (classes [utf8.RuneSelf]class) {
	for r := range classes {
		classes[r] = classOf(rune(r))
	}
	return classes
}()

func classOf(r rune) class {
	switch {
	case unicode.IsLetter(r):
		return letter
	case unicode.IsNumber(r):
		return number
	case unicode.IsSpace(r):
		return space
	}
	return symbol
}

// classAt returns the class of the character at an offset, and the offset after it.
func classAt(text string, at int) (c class, next int) {
	if at == len(text) {
		return endOfText, at
	}
	if text[at] < utf8.RuneSelf {
		return asciiClasses[text[at]], at + 1
	}
	r, size := utf8.DecodeRuneInString(text[at:])
	return classOf(r), at + size
}

// skip returns the end of a run of one class.
func skip(text string, at int, run class) int {
	for {
		for at < len(text) && text[at] < utf8.RuneSelf && asciiClasses[text[at]] == run {
			at++
		}
		c, next := classAt(text, at)
		if c != run {
			return at
		}
		at = next
	}
}

func findDigits(_ *pass, text string, match func(start, end int)) {
	for at, r := range text {
		if r <= '9' && r >= '0' || r >= utf8.RuneSelf && unicode.IsNumber(r) {
			match(at, at+utf8.RuneLen(r))
		}
	}
}

func findWords(wordLength func(text string) int) finder {
	return func(_ *pass, text string, match func(start, end int)) {
		for at := 0; at < len(text); {
			end := at + wordLength(text[at:])
			match(at, end)
			at = end
		}
	}
}

func gpt2Word(text string) int {
	if length := contraction(text, func(a, b string) bool { return a == b }); length > 0 {
		return length
	}
	first, next := classAt(text, 0)
	if first != space {
		return skip(text, next, first)
	}
	if second, after := classAt(text, next); text[0] == ' ' && second != space && second != endOfText {
		return skip(text, after, second)
	}
	return spaceWord(text, skip(text, next, space))
}

func llama3Word(text string, maxDigits int) int {
	if length := contraction(text, strings.EqualFold); length > 0 {
		return length
	}
	first, next := classAt(text, 0)
	second, after := classAt(text, next)
	switch {
	case first == number:
		for digits := 1; digits < maxDigits && second == number; digits++ {
			next = after
			second, after = classAt(text, next)
		}
		return next
	case first == letter || second == letter && text[0] != '\r' && text[0] != '\n':
		return skip(text, next, letter)
	case first == symbol || text[0] == ' ' && second == symbol:
		return len(text) - len(strings.TrimLeft(text[skip(text, next, symbol):], "\r\n"))
	}
	end := skip(text, next, space)
	if newline := strings.LastIndexAny(text[:end], "\r\n"); newline >= 0 {
		return newline + 1
	}
	return spaceWord(text, end)
}

// spaceWord leaves the last of several spaces to the word that follows.
func spaceWord(text string, end int) int {
	if _, last := utf8.DecodeLastRuneInString(text[:end]); end < len(text) && last < end {
		return end - last
	}
	return end
}

func contraction(text string, equal func(a, b string) bool) int {
	if text[0] != '\'' {
		return 0
	}
	for _, ending := range []string{"s", "t", "re", "ve", "m", "ll", "d"} {
		// Counted in characters, since the long s folds to s.
		end := 1
		for range ending {
			_, end = classAt(text, end)
		}
		if equal(text[1:end], ending) {
			return end
		}
	}
	return 0
}
