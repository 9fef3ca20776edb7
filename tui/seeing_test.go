package tui

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"

	"gqtui/internal/config"
	"gqtui/internal/testmodel"
)

func TestEditingOnTheMap(t *testing.T) {
	d := exploreTiny(t)
	d.filterBy("0.mlp.gate")
	d.keys("M down right +")
	d.see("by bits")
	d.wantScheme(up1, "q4_1")
	d.wantScheme(up0, "q4_k")
	d.keys("a enter")
	d.choose("q8_0")
	d.wantScheme(up0, "q8_0")
	d.keys("v")
	d.see("by error")
}

func TestTheDetailShowsOutliersAndTrueCodes(t *testing.T) {
	model := testmodel.Tiny()
	for row, up := 0, model.Tensor(up0); row < up.Shape[0]; row++ {
		up.Values[row*up.Shape[1]+77] = 2
	}
	d := explore(t, model.Dir(t))
	d.filterBy("0.mlp.up")
	d.keys("d")
	d.see("outliers 77")
	d.keys("o ]")
	d.see("row 1, columns 64–95")
	c := d.closeup.shown
	for i, code := range c.Levels {
		if code < 0 || code > 15 || math.Abs(float64(code*c.Scale+c.Bias-c.Decoded[i])) > 1e-5 {
			t.Errorf("code %g × %g + %g is stored as %g", code, c.Scale, c.Bias, c.Decoded[i])
		}
	}
}

func TestSnapshotsAreKeptAndCompared(t *testing.T) {
	d := exploreTiny(t)
	d.keys("S enter")
	d.fill("usual")
	d.keys("enter")
	d.set("up_proj", "q2_k")
	d = d.restart()
	d.keys("S")
	d.choose("usual")
	d.choose("Compare with the present plan")
	d.see("mlp.up_proj ×2")
	d.until("both scores", func() bool { return d.comparison.scored == 2 })
	if a, b := d.comparison.sides[0], d.comparison.sides[1]; b.Bytes >= a.Bytes || b.Damage.KL <= a.Damage.KL {
		t.Errorf("fewer bits did not trade size for KL:\n%s", d.screen())
	}
}

func TestSearchingActionsAndMetadata(t *testing.T) {
	d := exploreTiny(t)
	d.keys(":")
	d.fill("undo")
	d.keys("enter")
	d.see("Nothing to undo")
	d.keys(":")
	d.fill("metadata")
	d.keys("enter")
	d.fill("hidden_size")
	d.see("256")
}

func TestFilteringByRoleAndLayers(t *testing.T) {
	dims := testmodel.Small()
	dims.Layers = 4
	d := explore(t, testmodel.Llama(dims).Dir(t))
	for text, want := range map[string]int{
		"role:down": 4, "role:query,key 1-2": 4, "mlp 2-": 6, "layers:0,3 up_proj": 2, "role:norm layer:1": 2, "role:nothing": 0, "3-1": 0,
	} {
		if d.filterBy(text); len(d.list.listed()) != want {
			t.Errorf("%q lists %d tensors, want %d", text, len(d.list.listed()), want)
		}
	}
}

func TestPathsComplete(t *testing.T) {
	d := exploreTiny(t)
	write(t, "recipes/small-a.toml", "preset = 'q2_k'")
	write(t, "recipes/small-b.toml", "preset = 'q8_0'")
	d.keys("o r tab tab")
	d.see("small-a.toml  small-b.toml")
	d.keys("b tab enter")
	d.see("recipe recipes/small-b.toml")
}

func TestTheMouseSelectsAndScrolls(t *testing.T) {
	d := exploreTiny(t)
	click := func(text string) {
		for y, line := range strings.Split(d.screen(), "\n") {
			if before, _, found := strings.Cut(line, text); found {
				d.send(tea.MouseClickMsg{X: len([]rune(before)), Y: y, Button: tea.MouseLeft})
				return
			}
		}
		t.Fatalf("there is no %s to click:\n%s", text, d.screen())
	}
	click("gate_proj")
	d.send(tea.MouseWheelMsg{X: 5, Y: 5, Button: tea.MouseWheelDown})
	click("q5_k")
	click("q5_k")
	d.wantScheme(up0, "q5_k")
	d.keys("t")
	click("mlx-lm")
	click("mlx-lm")
	d.see("→ mlx")
}

func TestKeysFromTheConfigFile(t *testing.T) {
	isolate(t)
	write(t, config.Path(), "\ufefftheme = 'Light'\r\n[keys]\r\nundo = 'z'\r\nfewer = ['<', 'f5']\r\n[colors]\r\naccent = '#f80'\r\n")
	d := reopen(t, testmodel.Tiny().Dir(t))
	d.see("+/< bits")
	d.keys("- f5 u z")
	d.see("Undid")
	if d.zoomed || len(d.work.Steps) != 2 {
		t.Errorf("the old keys still work:\n%s", d.screen())
	}
}

func TestABadConfigFileIsNamed(t *testing.T) {
	isolate(t)
	for text, want := range map[string]string{
		"\nthem = 'dark'": "line 2: unknown setting", "theme = 'blue'": "auto, dark", "ascii = 'yes'": "line 1",
		"keys.undoo = 'z'": `"undoo"`, "keys.undo = 'Ctrl-Z'": "is not a key", "keys.undo = 3": "in quotes",
		"keys = {undo = 'z', redo = 'z'}": "both have", "colors.accent = 'red'": "#7ab0ff", "colors.axcent = '1'": "unknown colour",
	} {
		write(t, config.Path(), text)
		c, err := config.Load()
		if err == nil {
			_, err = NewSettings(c)
		}
		if message := fmt.Sprint(err); !strings.Contains(message, want) || !strings.Contains(message, config.Path()) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestTheStartScreenOffersRecentsTheCacheAndFiles(t *testing.T) {
	d := exploreTiny(t)
	const commit = "0123456789012345678901234567890123456789"
	repo := filepath.Join(os.Getenv("HF_HUB_CACHE"), "models--some--model")
	write(t, filepath.Join(repo, "refs", "main"), commit)
	write(t, filepath.Join(repo, "snapshots", commit, "model.safetensors"), "weights")
	write(t, "模型\x1b/a.gguf", "weights")

	s := newStarter(d.Settings)
	for _, width := range []int{20, 40, 300, 160} {
		for _, height := range []int{5, 10, 80} {
			s.Update(tea.WindowSizeMsg{Width: width, Height: height})
			wantFullScreen(t, "starting", text(s.drawScreen()), s.size)
		}
	}
	for _, want := range []string{d.Model, "some/model", "模型␛/"} {
		if screen := text(s.drawScreen()); !strings.Contains(screen, want) {
			t.Errorf("%s is not offered:\n%s", want, screen)
		}
	}
	write(t, "folder/b.gguf", "weights")
	for key := range strings.FieldsSeq("f o l d e enter enter") {
		s.Update(tea.KeyPressMsg{Code: tea.KeyExtended, Text: key})
	}
	if s.chosen != "folder/b.gguf" {
		t.Errorf("chose %q", s.chosen)
	}
}

func TestThePickerSumsALargeSelection(t *testing.T) {
	var tensors []testmodel.Tensor
	for i := range 600 {
		tensors = append(tensors, testmodel.Tensor{Name: fmt.Sprintf("layers.%d.%s.weight", i/2, []string{"a", "b"}[i%2]), Shape: []int{1 + i%2, 256}})
	}
	d := explore(t, testmodel.File(t, nil, tensors...))
	d.keys("down")
	if got := d.picker.options[0].Bytes; got != 300*2*256*2 {
		t.Errorf("keeping the second group takes %d bytes", got)
	}
}
