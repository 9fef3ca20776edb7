package tui

import (
	"os"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"

	"gqtui/backend"
	"gqtui/backend/cpu"
	"gqtui/internal/config"
	"gqtui/ioformats"
	"gqtui/views"
)

// A driver runs the explorer on a real worker, with no terminal.
type driver struct {
	*model
	t        *testing.T
	messages chan tea.Msg
	quit     bool
}

// isolate gives a test folders of its own for work, saves, caches and settings.
func isolate(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	for _, variable := range []string{"XDG_STATE_HOME", "XDG_CONFIG_HOME", "GQTUI_CACHE_HOME", "HF_HUB_CACHE"} {
		t.Setenv(variable, t.TempDir())
	}
}

// explore opens a model at 80×24, with no saved work.
func explore(t *testing.T, path string) *driver {
	t.Helper()
	isolate(t)
	return reopen(t, path)
}

func settingsOf(t *testing.T) Settings {
	t.Helper()
	c, err := config.Load()
	if err != nil {
		t.Fatal(err)
	}
	settings, err := NewSettings(c)
	if err != nil {
		t.Fatal(err)
	}
	return settings
}

// reopen opens a model with whatever the test has saved so far.
func reopen(t *testing.T, path string) *driver {
	t.Helper()
	checkpoint, err := ioformats.Open(t.Context(), path, ioformats.Options{})
	if err != nil {
		t.Fatal(err)
	}
	worker := backend.New(checkpoint, cpu.New(2), cpu.New(1), 2)
	t.Cleanup(func() {
		worker.Close()
		checkpoint.Close()
	})
	session := Session{Settings: settingsOf(t), Model: path, Checkpoint: checkpoint, Worker: worker, Device: "cpu"}
	d := &driver{model: newModel(t.Context(), session), t: t, messages: make(chan tea.Msg)}
	t.Cleanup(d.work.Close)
	d.send(tea.WindowSizeMsg{Width: 80, Height: 24})
	return d
}

func (d *driver) start(cmd tea.Cmd) {
	if cmd == nil {
		return
	}
	go func() {
		select {
		case d.messages <- cmd():
		case <-d.t.Context().Done():
		}
	}()
}

func (d *driver) send(msg tea.Msg) {
	switch msg := msg.(type) {
	case tea.BatchMsg:
		for _, cmd := range msg {
			d.start(cmd)
		}
	case tea.QuitMsg:
		d.quit = true
	default:
		_, cmd := d.Update(msg)
		d.start(cmd)
	}
}

// keys presses keys by the names that the table of actions uses.
func (d *driver) keys(names string) {
	for name := range strings.FieldsSeq(names) {
		d.send(tea.KeyPressMsg{Code: tea.KeyExtended, Text: name})
	}
}

// fill replaces the text of the field that has the caret.
func (d *driver) fill(text string) {
	d.send(tea.KeyPressMsg{Code: 'u', Mod: tea.ModCtrl})
	d.send(tea.PasteMsg{Content: text})
}

func (d *driver) screen() string { return text(d.draw()) }

func text(block views.Block) string {
	var lines []string
	for _, line := range block {
		lines = append(lines, line.String())
	}
	return strings.Join(lines, "\n")
}

func (d *driver) until(what string, met func() bool) {
	d.t.Helper()
	for timeout := time.After(time.Minute); !met(); {
		select {
		case msg := <-d.messages:
			d.send(msg)
		case events := <-d.Worker.Events():
			d.send(events)
		case <-timeout:
			d.t.Fatalf("waited in vain for %s:\n%s", what, d.screen())
		}
	}
}

func (d *driver) see(text string) {
	d.t.Helper()
	d.until(text, func() bool { return strings.Contains(d.screen(), text) })
}

func (d *driver) measureAll() {
	d.t.Helper()
	d.until("every figure", func() bool { return d.figures.exact == d.figures.wanted })
}

func (d *driver) wantScheme(tensor, want string) {
	d.t.Helper()
	if got := schemeOf(d.plan, []int{d.Checkpoint.Tensor(tensor).Index}); got != want {
		d.t.Errorf("%s is %s, want %s:\n%s", tensor, got, want, d.screen())
	}
}

// choose takes an entry of the menu or the picker by name.
func (d *driver) choose(name string) {
	d.t.Helper()
	d.keys("home")
	for range 100 {
		if d.dialog != nil && d.dialog.choices[d.dialog.cursor].Name == name || d.dialog == nil && d.picker.options[d.picker.cursor].Name == name {
			d.keys("enter")
			return
		}
		d.keys("down")
	}
	d.t.Fatalf("there is no %s to choose:\n%s", name, d.screen())
}

func (d *driver) filterBy(text string) {
	d.keys("/")
	d.fill(text)
	d.keys("enter")
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
