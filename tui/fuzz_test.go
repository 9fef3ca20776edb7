package tui

import (
	"os"
	"path/filepath"
	"testing"

	"gqtui/internal/config"
	"gqtui/internal/plan"
	"gqtui/internal/testmodel"
	"gqtui/ioformats"
)

// FuzzTypedText gives one text to everything that reads what a user types: the config file, a budget, a filter and a rule.
func FuzzTypedText(f *testing.F) {
	for _, seed := range []string{
		"theme = 'light'\nmouse = false\n[colors]\naccent = '#d75f00'\n[keys]\nundo = 'z'\nfit = ['f', 'ctrl+f5']",
		"1.5 GiB", "4.5bpw", "role:query,norm layer:1-,3 2-4 mlp*down", "layers.[0-1].*_pro?=q4_k", "layers.9.mlp.*=keep",
	} {
		f.Add(seed)
	}
	f.Setenv("XDG_CONFIG_HOME", f.TempDir())
	checkpoint, err := ioformats.Open(f.Context(), testmodel.Tiny().Dir(f), ioformats.Options{})
	if err != nil {
		f.Fatal(err)
	}
	defer checkpoint.Close()
	if err := os.Mkdir(filepath.Dir(config.Path()), 0o700); err != nil {
		f.Fatal(err)
	}
	form := fitForm{budget: newField("", "", ""), context: newField("", "", "")}
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(config.Path(), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if c, err := config.Load(); err == nil {
			_, _ = NewSettings(c) // only a panic matters
		}
		form.budget.set(text)
		if b, err := form.parseBudget(); err == nil && form.budget.text() != "" && b.Bytes <= 0 && !(b.BitsPerWeight > 0) {
			t.Errorf("%q is the budget %+v", text, b)
		}
		parseFilter(text).words.pass(text)
		if rule, err := plan.ParseRule(text); err == nil {
			_, _ = plan.Resolve(checkpoint, plan.Recipe{Scheme: "q8_0", Rules: []plan.Rule{rule}})
		}
	})
}
