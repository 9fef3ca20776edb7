// Package dataset reads calibration sets: plain text, and records of text or
// of conversations in JSON, JSON Lines and Parquet.
package dataset

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"gqtui/internal/tokenizer"
)

const (
	// MaxBytes bounds a file, and what a Parquet file expands to. It is many times what anybody has time to run a model on.
	MaxBytes   = 64 << 20
	maxRecords = 1 << 20

	// Smaller is the way out of either limit.
	Smaller = "keep a part of it, as a few thousand records or pages are plenty"
)

var errTooMany = fmt.Errorf("a set has at most %d records; %s", maxRecords, Smaller)

// A Set is one file: a plain text, or else records. Or it is a folder of images.
type Set struct {
	Path    string
	Text    string
	Records []Record
	Images  []string // their paths
}

// Size returns about how many bytes the set holds.
func (s Set) Size() int {
	size := len(s.Text)
	for _, record := range s.Records {
		size += record.Size()
	}
	return size
}

// A Record is a text, or else a conversation. It is never empty.
type Record struct {
	Place Place
	Text  string
	tokenizer.Dialogue
}

// Size returns about how many bytes the record holds.
func (r Record) Size() int { return len(r.Text) + r.Dialogue.Size() }

// A Place is where a record begins, counted from 1. Parquet has no lines.
type Place struct{ Line, Record int }

func (p Place) String() string {
	if p.Line == 0 {
		return fmt.Sprintf("row %d", p.Record)
	}
	return fmt.Sprintf("line %d (record %d)", p.Line, p.Record)
}

// A Format is how a file's name says to read it.
type Format string

// The formats.
const (
	Text    Format = "text"
	JSON    Format = "json" // also JSON Lines, since people name either as the other
	Parquet Format = "parquet"
	Unnamed Format = "unnamed" // such as a pipe, whose content decides
)

// FormatOf goes by the suffix, so that a text may begin with anything.
func FormatOf(path string) Format {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".json", ".jsonl", ".ndjson":
		return JSON
	case ".parquet", ".parq", ".pq":
		return Parquet
	case "":
		return Unnamed
	}
	return Text
}

// IsParquet reports whether a file's bytes are for FromParquet, and are not to be decoded as text.
func IsParquet(path, content string) bool {
	format := FormatOf(path)
	return format == Parquet || format == Unnamed && strings.HasPrefix(content, parquetMagic) && strings.HasSuffix(content, parquetMagic)
}

// FromText reads a set from a file's decoded text, whose lines end in LF.
func FromText(path, text string) (Set, error) {
	if format := FormatOf(path); format == Text || format == Unnamed && !beginsWithJSON(text) {
		return Set{Path: path, Text: text}, nil
	}
	records, err := parseJSON(text)
	return newSet(path, records, err)
}

func newSet(path string, records []Record, err error) (Set, error) {
	if err == nil && len(records) == 0 {
		err = errors.New("no record has any text; give another file")
	}
	if err != nil {
		return Set{}, fmt.Errorf("%s: %w", path, err)
	}
	return Set{Path: path, Records: records}, nil
}
