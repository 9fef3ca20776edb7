package checkpoint

import (
	"fmt"
	"slices"
	"strings"
)

// A Ledger accounts for what a model's files hold beyond what gqtui understands. Each such tensor, file or
// key is either left out for a listed reason or is a doubt, which stops every export that would lose it.
type Ledger struct {
	doubts []doubt
	// LeftOutFiles are the files beside the weights that no export holds.
	LeftOutFiles []LeftOut
}

// LeftOut is a tensor or a file that an export does without.
type LeftOut struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// A Reach says how much a doubt rules out. Each includes those before it.
type Reach int

// The reaches.
const (
	// Beside is around the language model. Only an export that copies names, config and files can carry it.
	Beside Reach = iota
	// Within changes the language model's arithmetic, so gqtui cannot run it either.
	Within
	// Broken leaves no export right.
	Broken
)

type doubt struct {
	reach Reach
	text  string
}

// Doubt records something that is not understood. The text names it, and the way out.
func (l *Ledger) Doubt(reach Reach, format string, args ...any) {
	l.doubts = append(l.doubts, doubt{reach, fmt.Sprintf(format, args...)})
}

// Doubts returns the doubts of at least some reach as an error, the gravest first, or nil.
func (c *Checkpoint) Doubts(least Reach) error {
	const mostNamed = 4
	doubts := slices.DeleteFunc(slices.Clone(c.doubts), func(d doubt) bool { return d.reach < least })
	if len(doubts) == 0 {
		return nil
	}
	slices.SortStableFunc(doubts, func(a, b doubt) int { return int(b.reach - a.reach) })
	var texts []string
	for _, d := range doubts[:min(len(doubts), mostNamed)] {
		texts = append(texts, d.text)
	}
	if len(doubts) > mostNamed {
		texts = append(texts, fmt.Sprintf("there are %d more", len(doubts)-mostNamed))
	}
	return fmt.Errorf("%s: %s", c.Path, strings.Join(texts, ". Also, "))
}

// Runnable returns why gqtui cannot compute the model's answers, or nil.
func (c *Checkpoint) Runnable() error {
	if c.Config == nil {
		return c.ConfigErr
	}
	return c.Doubts(Within)
}

// Some quotes the first few of a list of names, and counts the rest.
func Some(names []string) string {
	const mostNamed = 3
	text := strings.Trim(fmt.Sprintf("%q", names[:min(len(names), mostNamed)]), "[]")
	if text = strings.ReplaceAll(text, `" "`, `", "`); len(names) > mostNamed {
		return fmt.Sprintf("%s and %d more", text, len(names)-mostNamed)
	}
	return text
}
