package tui

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/dustin/go-humanize"

	"gqtui/internal/saved"
	"gqtui/ioformats/folder"
	"gqtui/ioformats/hub"
	"gqtui/views"
)

// A starter is the screen that offers models to open.
type starter struct {
	Settings
	*finder
	size            views.Size
	known           []choice // the recent and the cached
	problem, chosen string
}

// Choose asks which model to open, and returns "" if the user quits. It shows the problem with the last choice, if any.
func Choose(ctx context.Context, settings Settings, problem error) (string, error) {
	s := newStarter(settings)
	if problem != nil {
		s.problem = problem.Error()
	}
	_, err := settings.program(s, tea.WithContext(ctx)).Run()
	return s.chosen, errors.Join(err, ctx.Err())
}

func newStarter(settings Settings) *starter {
	const mostRecents = 10
	s := &starter{Settings: settings}
	for _, recent := range saved.Recents() {
		if _, err := os.Stat(recent.Model); len(s.known) < mostRecents && (err == nil || hub.IsID(recent.Model)) {
			s.known = append(s.known, s.offer(abbreviated(recent.Model), "opened "+humanize.Time(recent.Opened)))
		}
	}
	for _, id := range hub.Cached() {
		if !slices.ContainsFunc(s.known, func(c choice) bool { return c.Name == id }) {
			s.known = append(s.known, s.offer(id, "in the hub cache"))
		}
	}
	s.finder = newFinder("a name, a path, or a hub id such as HuggingFaceTB/SmolLM2-135M-Instruct", s.offers)
	return s
}

func abbreviated(path string) string {
	if rest, ok := strings.CutPrefix(path, expanded("~/")); ok {
		return "~/" + rest
	}
	return path
}

func (s *starter) offer(model, about string) choice {
	return newChoice(model, about, func() tea.Cmd {
		s.chosen = filepath.Clean(expanded(model))
		return tea.Quit
	})
}

// offers lists the known models that match, and then the files that begin as the query does.
func (s *starter) offers(query string) []choice {
	var found []choice
	if !strings.HasSuffix(query, "/") {
		found = among(s.known)(query)
	}
	if strings.HasSuffix(query, "/") && isModelFolder(query) {
		found = append(found, s.offer(query, "the model in this folder"))
	}
	for _, path := range completions(query) {
		found = append(found, s.offerPath(path)...)
	}
	if query == "" || strings.HasSuffix(query, "/") {
		up := strings.TrimPrefix(strings.TrimSuffix(filepath.Join(expanded(query), ".."), "/")+"/", "./")
		found = append(found, doing(query+"../", "the folder above", func() { s.search(abbreviated(up)) }))
	}
	if hub.IsID(query) && !slices.ContainsFunc(found, func(c choice) bool { return c.Name == query }) {
		found = append(found, s.offer(query, "download from the hub"))
	}
	return found
}

func (s *starter) offerPath(path string) []choice {
	switch {
	case strings.HasSuffix(path, "/") && isModelFolder(path):
		return []choice{s.offer(path, "a model's folder")}
	case strings.HasSuffix(path, "/"):
		return []choice{doing(path, "", func() { s.search(path) })}
	case folder.IsWeights(strings.ToLower(path)):
		if info, err := os.Stat(expanded(path)); err == nil {
			return []choice{s.offer(path, views.Bytes(info.Size()))}
		}
	}
	return nil
}

func isModelFolder(dir string) bool {
	names, _ := folder.List(expanded(dir))
	return (slices.Contains(names, folder.Config) || slices.Contains(names, folder.AdapterConfig)) && slices.ContainsFunc(names, folder.IsWeights)
}

func (s *starter) Init() tea.Cmd { return s.askBackground() }

func (s *starter) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.KeyPressMsg:
		return s, s.press(msg)
	case tea.PasteMsg:
		s.edit(msg)
	case tea.MouseWheelMsg:
		s.move(wheelStep(msg))
	case tea.MouseClickMsg:
		return s, s.click(msg.Y)
	case tea.WindowSizeMsg:
		s.size = views.Size{W: msg.Width, H: msg.Height}
	case tea.BackgroundColorMsg:
		s.suitBackground(msg)
	}
	return s, nil
}

// press goes by the names of the finder's actions, so that the user's keys work here too.
func (s *starter) press(key tea.KeyPressMsg) tea.Cmd {
	s.problem = ""
	switch a, _ := s.actionFor(inFinder, key.String()); a.name {
	case "earlier":
		s.move(-1)
	case "later":
		s.move(1)
	case "complete":
		s.complete()
	case "submit":
		if len(s.found) > 0 {
			return s.found[s.cursor].take()
		}
	case "cancel", "interrupt":
		if a.name == "interrupt" || s.query.text() == "" {
			return tea.Quit
		}
		s.search("")
	case "suspend":
		return tea.Suspend
	default:
		s.edit(key)
	}
	return nil
}

func (s *starter) click(y int) tea.Cmd {
	top, room := s.screen().Room(s.size)
	row := s.first(room.H) + y - top - finderTop
	switch {
	case y < top+finderTop || y >= top+room.H || row >= len(s.found):
	case row == s.cursor:
		return s.found[row].take()
	default:
		s.cursor = row
	}
	return nil
}

func (s *starter) screen() views.Start {
	hint := func(keys, label string) views.Hint { return views.Hint{Key: s.naming(keys), Label: label} }
	leave := "quit"
	if s.query.text() != "" {
		leave = "clear"
	}
	return views.Start{Problem: s.problem, Hints: []views.Hint{
		hint("{earlier}{later}", "move"), hint("{submit}", "open"), hint("{complete}", "complete"), hint("{cancel}", leave),
	}}
}

func (s *starter) drawScreen() views.Block {
	if isTooSmall(s.size) {
		return views.TooSmall(s.size, smallestWindow, s.naming("{cancel}")).Fit(s.size)
	}
	screen := s.screen()
	_, room := screen.Room(s.size)
	return screen.Draw(s.draw(room), s.size)
}

func (s *starter) View() tea.View { return s.view(s.drawScreen()) }
