// Package tomlfile decodes the TOML that people edit, and words its faults for them.
package tomlfile

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// An Error is a mistake in a file.
type Error struct {
	Line    int
	Key     []string // with its tables first; it may be empty
	Unknown bool     // no such key is expected
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

// Text returns a file's text, however it was saved.
func Text(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	return lineEnd.ReplaceAll(text, []byte("\n")), err
}

var (
	lineEnd = regexp.MustCompile("\r\n?")
	// The decoder names a character by its first byte, which is wrong for any beyond ASCII.
	misnamed = regexp.MustCompile(`:? U\+00[89A-F][0-9A-F]( '.')?`)
)

// Decode fills in a struct, which must have a field for every key. A mistake in the text is a *Error.
func Decode(text []byte, into any) error {
	err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(into)
	mistake, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return err
	}
	e := &Error{Key: mistake.Key(), Message: misnamed.ReplaceAllString(strings.TrimPrefix(mistake.Error(), "toml: "), "")}
	e.Line, _ = mistake.Position()
	_, e.Unknown = errors.AsType[*toml.StrictMissingError](err)
	if lines := bytes.Split(text, []byte("\n")); e.Line >= 1 && e.Line <= len(lines) {
		// Quoted, to expose what looks like a space or a quotation mark and is not.
		e.Message += fmt.Sprintf(" in %+.80q", bytes.Trim(lines[e.Line-1], " \t"))
	}
	return e
}
