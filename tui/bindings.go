package tui

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"gqtui/internal/config"
	"gqtui/views"
)

var keyForm = regexp.MustCompile(`^((ctrl\+|alt\+|ctrl\+alt\+)?[^\s\pC]|(ctrl\+)?(alt\+)?(shift\+)?` +
	`(up|down|left|right|home|end|pgup|pgdown|insert|delete|backspace|enter|tab|esc|space|f\d\d?))$`)

// rebound gives actions the user's keys, which other actions in the same places give up.
func rebound(sections []section, c config.Config) ([]section, error) {
	for _, name := range slices.Sorted(maps.Keys(c.Keys)) {
		keys, err := c.KeysOf(name)
		if err != nil {
			return nil, err
		}
		if bad := slices.IndexFunc(keys, func(key string) bool { return !keyForm.MatchString(key) }); bad >= 0 {
			return nil, fmt.Errorf("%s: %q is not a key; write one as x, X, ctrl+x, alt+x, enter, pgup or f5", name, keys[bad])
		}
		places := bind(sections, name, keys)
		if places == 0 {
			return nil, fmt.Errorf("no action is named %q; the key reference and the palette list the names", name)
		}
		if err := release(sections, places, name, keys, c); err != nil {
			return nil, err
		}
	}
	return sections, nil
}

func bind(sections []section, name string, keys []string) (places scope) {
	for _, s := range sections {
		for i, a := range s.actions {
			if a.name == name {
				s.actions[i].keys, places = slices.Clone(keys), places|s.scope
			}
		}
	}
	return places
}

func release(sections []section, places scope, name string, keys []string, c config.Config) error {
	taken := func(key string) bool { return slices.Contains(keys, key) }
	for _, s := range sections {
		for i, a := range s.actions {
			if s.scope&places == 0 || a.name == name {
				continue
			}
			own, _ := c.KeysOf(a.name)
			if clash := slices.IndexFunc(own, taken); clash >= 0 {
				return fmt.Errorf("%s and %s both have the key %s", name, a.name, own[clash])
			}
			s.actions[i].keys = slices.DeleteFunc(slices.Clone(a.keys), taken)
		}
	}
	return nil
}

var keySymbols = map[string]string{"up": "↑", "down": "↓", "left": "←", "right": "→"}

// keyNames returns the action's keys as people know them.
func (a action) keyNames() []string {
	names := slices.Clone(a.keys)
	for i, name := range names {
		if symbol, ok := keySymbols[name]; ok {
			names[i] = symbol
		}
	}
	return names
}

// hint returns the footer's entry for an action, which has no key if there is none to show.
func (s section) hint(i int) views.Hint {
	a := s.actions[i]
	if a.hint.Label == "" || len(a.keys) == 0 {
		return views.Hint{}
	}
	if a.hint.Key = a.keyNames()[0]; a.paired && len(s.actions[i+1].keys) > 0 {
		next := s.actions[i+1].keyNames()[0]
		a.hint.Key += when(next[0] < utf8.RuneSelf, "/") + next
	}
	return a.hint
}

var actionInText = regexp.MustCompile(`\{[a-z-]+\}`)

// naming puts the key of each {action} into a text of ours.
func (s *Settings) naming(text string) string {
	return actionInText.ReplaceAllStringFunc(text, func(braced string) string {
		name := strings.Trim(braced, "{}")
		for _, section := range s.sections {
			if i := slices.IndexFunc(section.actions, func(a action) bool { return a.name == name && len(a.keys) > 0 }); i >= 0 {
				return section.actions[i].keyNames()[0]
			}
		}
		return ":" + name
	})
}
