package tui

import (
	"os"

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

// framesPerSecond is how often Bubble Tea looks for a frame to draw, until the screen has been still for a moment.
const framesPerSecond = 500

func (s *Settings) program(model tea.Model, options ...tea.ProgramOption) *tea.Program {
	program := tea.NewProgram(model, append(options, tea.WithoutSignalHandler(), tea.WithColorProfile(s.colors))...)
	tea.WithFPS(framesPerSecond)(program) // NewProgram would cut it to 120, and a key just after a frame would wait 8 ms
	return program
}
