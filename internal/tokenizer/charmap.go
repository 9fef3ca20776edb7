package tokenizer

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"

	"github.com/clipperhouse/uax29/v2/graphemes"
)

// A characterMap is SentencePiece's compiled normalization: a double-array trie of
// what is replaced, whose values are offsets of replacements that each end in a zero.
type characterMap struct{ trie, replacements []byte }

// longestReplacement is above that of ﷺ, the longest in Unicode.
const longestReplacement = 48

func parseCharacterMap(data []byte) (characterMap, error) {
	if len(data) == 0 {
		return characterMap{}, nil
	}
	if len(data) < 4 || uint64(binary.LittleEndian.Uint32(data)) > uint64(len(data)-4) {
		return characterMap{}, errors.New("its precompiled_charsmap is cut short")
	}
	end := 4 + int(binary.LittleEndian.Uint32(data))
	return characterMap{data[4:end], data[end:]}, nil
}

// unit is 0 outside the trie, which matches nothing.
func (m characterMap) unit(index uint32) uint32 {
	if int(index) >= len(m.trie)/4 {
		return 0
	}
	return binary.LittleEndian.Uint32(m.trie[4*index:])
}

// lookUp returns the replacement of the shortest start of a text that has one.
func (m characterMap) lookUp(text string) (replacement []byte, found bool) {
	const isValue, hasLeaf, isFar = 1 << 31, 1 << 8, 1 << 9
	offset := func(unit uint32) uint32 { return unit >> 10 << (unit & isFar >> 6) }
	at := offset(m.unit(0))
	for _, label := range []byte(text) {
		unit := m.unit(at ^ uint32(label))
		if label == 0 || unit&(isValue|0xFF) != uint32(label) {
			break
		}
		if at ^= uint32(label) ^ offset(unit); unit&hasLeaf != 0 {
			rest := m.replacements[min(int(m.unit(at)&^isValue), len(m.replacements)):]
			replacement, _, _ = bytes.Cut(rest[:min(len(rest), longestReplacement)], []byte{0})
			return replacement, true
		}
	}
	return nil, false
}

// normalize replaces a short grapheme whole if it can, and else each of its characters, as tokenizers does.
func (m characterMap) normalize(text string) string {
	const longestWhole = 5
	var out strings.Builder
	for clusters := graphemes.FromString(text); clusters.Next(); {
		cluster := clusters.Value()
		if replacement, found := m.lookUp(cluster); found && len(cluster) <= longestWhole {
			out.Write(replacement)
			continue
		}
		for _, r := range cluster {
			if replacement, found := m.lookUp(string(r)); found {
				out.Write(replacement)
			} else {
				out.WriteRune(r)
			}
		}
	}
	return strings.ToValidUTF8(out.String(), "\uFFFD")
}
