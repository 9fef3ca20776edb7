// Package checks reads prompts with expectations, and judges answers by them.
package checks

import (
	_ "embed" // for the built-in checks
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gqtui/internal/tomlfile"
)

// Most bounds a file's checks.
const Most = 1000

// A Check with no expectation expects the original's answer.
type Check struct {
	Name   string `toml:"name"`
	Prompt string `toml:"prompt"`
	System string `toml:"system"`
	// Contains is a text or a list of them.
	Contains any    `toml:"contains"`
	Matches  string `toml:"matches"`
	JSON     bool   `toml:"json"`

	parts   []string
	pattern *regexp.Regexp
}

//go:embed builtin.toml
var builtin string

// Builtin returns the checks that any chat model can be given.
func Builtin() []Check {
	checks, err := Parse(builtin)
	if err != nil {
		panic(err)
	}
	return checks
}

// Parse reads a file's text.
func Parse(text string) ([]Check, error) {
	var file struct {
		Check []Check `toml:"check"`
	}
	if err := tomlfile.Decode([]byte(text), &file); err != nil {
		return nil, fmt.Errorf("%w; each [[check]] has prompt, and any of name, system, contains, matches and json", err)
	}
	if len(file.Check) == 0 || len(file.Check) > Most {
		return nil, fmt.Errorf("it has %d checks; give 1 to %d, each as a [[check]] table with a prompt", len(file.Check), Most)
	}
	for i := range file.Check {
		if err := file.Check[i].prepare(); err != nil {
			return nil, fmt.Errorf("check %d: %w", i+1, err)
		}
	}
	return file.Check, nil
}

func (c *Check) prepare() (err error) {
	if strings.TrimSpace(c.Prompt) == "" {
		return errors.New("it needs a prompt")
	}
	if c.Name == "" {
		c.Name = strings.Join(strings.Fields(c.Prompt), " ")
	}
	items, isList := c.Contains.([]any)
	if !isList && c.Contains != nil {
		items = []any{c.Contains}
	}
	for _, item := range items {
		part, isText := item.(string)
		if !isText || part == "" {
			return errors.New("contains takes a text in quotes, or a list of them")
		}
		c.parts = append(c.parts, part)
	}
	if strings.Contains(c.Matches, "\b") {
		return errors.New(`between double quotes \b is a backspace; put the pattern in single quotes`)
	}
	if c.Matches != "" {
		c.pattern, err = regexp.Compile(c.Matches)
	}
	return err
}

// HasExpectation is false for a check that only compares.
func (c Check) HasExpectation() bool { return c.parts != nil || c.pattern != nil || c.JSON }

var (
	thinking = regexp.MustCompile(`(?s)^.*(</think>|<channel\|>|<\|channel\|>final<\|message\|>)`)
	fence    = regexp.MustCompile("(?s)^```\\w*\\s(.*)```$")
)

// Failure says why an answer fails, or is empty. Any thinking before it is passed over.
func (c Check) Failure(answer, original string) string {
	said := func(text string) string { return strings.TrimSpace(thinking.ReplaceAllString(text, "")) }
	answer = said(answer)
	for _, part := range c.parts {
		if !strings.Contains(strings.ToLower(answer), strings.ToLower(part)) {
			return fmt.Sprintf("lacks %q", part)
		}
	}
	switch {
	case c.pattern != nil && !c.pattern.MatchString(answer):
		return "does not match the pattern"
	case c.JSON && !json.Valid([]byte(fence.ReplaceAllString(answer, "$1"))):
		return "is not valid JSON"
	case !c.HasExpectation() && answer != said(original):
		return "differs from the original's"
	}
	return ""
}

// Repeats reports whether an answer ends in a loop: a run of tokens three times over, and a dozen tokens at least.
func Repeats(tokens []int32) bool {
	for period := 1; 3*period <= len(tokens); period++ {
		if length := max(3*period, 12); length <= len(tokens) {
			if tail := tokens[len(tokens)-length:]; slices.Equal(tail[period:], tail[:length-period]) {
				return true
			}
		}
	}
	return false
}
