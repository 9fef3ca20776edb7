package tui

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"gqtui/internal/config"
	"gqtui/views"
)

// Settings are the user's keys and look, checked.
type Settings struct {
	config   config.Config
	sections []section
	own      views.Colors
	colors   colorprofile.Profile
	theme    views.Theme
}

// NewSettings checks a config.
func NewSettings(c config.Config) (s Settings, err error) {
	s = Settings{config: c, colors: detectColors()}
	if s.own, err = views.ParseColors(c.Colors); err != nil {
		return s, config.Fault(err)
	}
	s.useTheme(c.Theme)
	s.sections, err = rebound(actionTable(), c)
	return s, config.Fault(err)
}

func detectColors() colorprofile.Profile {
	profile := colorprofile.Detect(os.Stdout, os.Environ())
	if os.Getenv("NO_COLOR") != "" || profile < colorprofile.ASCII {
		return colorprofile.ASCII // which keeps bold and reverse, and so the cursor
	}
	return profile
}

func (s *Settings) useTheme(name string) {
	switch name {
	case config.Dark:
		s.theme = views.DarkTheme(s.own)
	case config.Light:
		s.theme = views.LightTheme(s.own)
	default:
		s.theme = views.BasicTheme(s.own)
	}
	s.theme.ASCII = s.config.ASCII
}

// askBackground leaves the answer to suitBackground.
func (s *Settings) askBackground() tea.Cmd {
	if s.config.Theme != config.Auto || s.colors < colorprofile.ANSI256 {
		return nil
	}
	return tea.RequestBackgroundColor
}

func (s *Settings) suitBackground(background tea.BackgroundColorMsg) {
	if background.IsDark() {
		s.useTheme(config.Dark)
	} else {
		s.useTheme(config.Light)
	}
}

func (s *Settings) view(screen views.Block) tea.View {
	view := tea.NewView(s.theme.Render(screen))
	if view.AltScreen = true; s.config.Mouse {
		view.MouseMode = tea.MouseModeCellMotion
	}
	return view
}

const (
	framesPerSecond = 120 // the most that Bubble Tea draws
	frame           = time.Second / framesPerSecond
)

func (s *Settings) options() []tea.ProgramOption {
	return []tea.ProgramOption{tea.WithFPS(framesPerSecond), tea.WithoutSignalHandler(), tea.WithColorProfile(s.colors)}
}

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
