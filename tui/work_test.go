package tui

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gqtui/internal/testmodel"
)

// restart ends the explorer as a kill would, and opens its model again.
func (d *driver) restart() *driver {
	d.t.Helper()
	d.work.Close()
	return reopen(d.t, d.Model)
}

func stateFiles(t *testing.T, pattern string) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(os.Getenv("XDG_STATE_HOME"), "gqtui", "*", pattern))
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func (d *driver) set(filter, scheme string) {
	d.t.Helper()
	d.filterBy(filter)
	d.keys("enter")
	d.choose(scheme)
}

func TestReopeningRestoresThePlanItsHistoryAndThePrompts(t *testing.T) {
	d := exploreTiny(t)
	d.set("up_proj", "q8_0")
	d.keys("t")
	d.choose("mlx")
	d.keys("u")
	d.ask("remember me")
	want := d.plan.Recipe().TOML()

	d = d.restart()
	d.see("Restored your work")
	if got := d.plan.Recipe().TOML(); got != want {
		t.Errorf("restored\n%s\nwant\n%s", got, want)
	}
	d.keys("U")
	d.see("Redid target mlx")
	d.keys("u u")
	d.wantScheme(up0, "q4_k")
	d.keys("p up")
	d.see("remember me")
	wantFiles(t)
}

func TestTwoExplorersKeepTheirOwnWork(t *testing.T) {
	first := exploreTiny(t)
	first.set("gate_proj", "q5_k")
	second := reopen(t, first.Model)
	second.wantScheme(gate0, "q5_k")
	first.set("up_proj", "q8_0")
	second.set("up_proj", "q2_k")
	first.work.Close()

	one := second.restart()
	one.keys("S")
	one.see("another explorer")
	up := []int{one.Checkpoint.Tensor(up0).Index}
	latest := schemeOf(one.plan, up)
	reopen(t, one.Model).wantScheme(up0, latest)
	one.keys("down enter")
	one.choose("Restore")
	if got := latest + schemeOf(one.plan, up); got != "q2_kq8_0" && got != "q8_0q2_k" {
		t.Errorf("the two came back with %s", got)
	}
}

func TestBadSavesAreSaidAndSetAside(t *testing.T) {
	for name, c := range map[string]struct {
		spoil     func(saved string) string
		said, up0 string
		aside     int
	}{
		"cut short": {func(s string) string { return s[:len(s)-9] }, "came before the", "q8_0", 1},
		"garbage":   {func(string) string { return "\x00\x1b[2J" }, "could not be restored", "q4_k", 1},
		"empty":     {func(string) string { return "" }, "could not be restored", "q4_k", 1},
		"a scheme":  {func(s string) string { return strings.ReplaceAll(s, `"q2_k"`, `"q9"`) }, "could not be restored", "q4_k", 1},
		"newer":     {func(s string) string { return strings.Replace(s, `"version":1`, `"version":99`, 1) }, "later version", "q4_k", 0},
	} {
		t.Run(name, func(t *testing.T) {
			d := exploreTiny(t)
			d.set("up_proj", "q8_0")
			d.set("up_proj", "q2_k")
			file := stateFiles(t, "work-*")[0]
			write(t, file, c.spoil(read(t, file)))
			d = d.restart()
			d.see(c.said)
			d.wantScheme(up0, c.up0)
			d.restart().wantScheme(up0, c.up0)
			if aside := stateFiles(t, "*.aside"); len(aside) != c.aside {
				t.Errorf("set aside: %v", aside)
			}
		})
	}
}

func TestAChangedModelStartsAfreshAndOffersTheOldPlan(t *testing.T) {
	d := exploreTiny(t)
	d.set("up_proj", "q8_0")
	d.Worker.Close()
	changed := testmodel.Tiny()
	changed.Tensor(up0).Values[0] = 1
	if err := changed.Write(d.Model); err != nil {
		t.Fatal(err)
	}
	d = d.restart()
	d.see("files have changed")
	d.wantScheme(up0, "q4_k")
	d.keys("esc S")
	d.choose("before the model changed")
	d.choose("Restore")
	d.wantScheme(up0, "q8_0")
}

func TestWorkThatCannotBeSavedIsSaid(t *testing.T) {
	isolate(t)
	write(t, filepath.Join(os.Getenv("XDG_STATE_HOME"), "gqtui"), "a file in the folder's place")
	d := reopen(t, testmodel.Tiny().Dir(t))
	d.keys("-")
	d.see("not being saved")
	d.keys("esc q")
	d.see("could not be saved")
}

func TestAnExportOutlivesItsTerminalAndIsReportedOnce(t *testing.T) {
	d := exploreTiny(t)
	d.keys("e")
	d.fill("out.gguf")
	d.keys("enter")
	next := d.restart()
	next.see("Still running")
	d.finishAlone(d.Worker.Events())
	wantFiles(t, "out.gguf")
	next.send(timeToLook{})
	next.see("finished")
	if next = next.restart(); next.dialog != nil {
		t.Errorf("told again:\n%s", next.screen())
	}
}
