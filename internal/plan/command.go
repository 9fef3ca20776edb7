package plan

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"gqtui/internal/shell"
	"gqtui/ioformats/files"
	"gqtui/ioformats/target"
	"gqtui/quant"
)

// Command returns a shell command that exports the plan, and needs no recipe file.
func (p Plan) Command(model, out string) string {
	if p.start.Keep != nil { // no flag stands for it, so it is spelt out as rules
		p = p.countedFrom(Recipe{Preset: p.start.Preset, Scheme: p.start.Scheme})
	}
	r := p.Recipe()
	words := []string{"gqtui", "quantize", model, "--scheme", r.Scheme}
	if r.Preset != "" {
		words[3], words[4] = "--preset", r.Preset
	}
	for _, rule := range r.Rules {
		for _, glob := range rule.globs() {
			words = append(words, "--set", glob+"="+rule.Scheme)
		}
	}
	if p.method != quant.Search {
		words = append(words, "--method", r.Method)
	}
	if p.method == quant.Calibrated {
		words = append(words, p.tuning.flags()...)
	}
	r.Target = ""
	if implied, _ := r.TargetFor(p.checkpoint, out); implied != p.target {
		words = append(words, "--target", p.target.Name)
	}
	return p.commandLine(words, out)
}

// FitCommand returns the shell command that fits the plan to a budget and exports it.
func (p Plan) FitCommand(model, out string, b Budget, pins []Rule) string {
	words := []string{"gqtui", "quantize", model}
	switch {
	case b.Context > 0:
		words = append(words, "--memory", fmt.Sprint(b.Bytes), "--context", fmt.Sprint(b.Context))
	case b.Bytes > 0:
		words = append(words, "--size", fmt.Sprint(b.Bytes))
	default:
		words = append(words, "--bpw", fmt.Sprint(b.BitsPerWeight))
	}
	return p.commandLine(append(append(words, p.fitFlags(pins, b.RunOn)...), "--target", p.target.Name), out)
}

func (p Plan) fitFlags(pins []Rule, runOn target.Processor) (words []string) {
	if runOn != target.AnyProcessor {
		words = append(words, "--run-on", runOn.String())
	}
	for _, pin := range pins {
		words = append(words, "--set", pin.Match+"="+pin.Scheme)
	}
	return append(words, p.tuning.flags()...)
}

// PublicFlags are those of a fit but for its budget and its target, without the folders of local files.
func (p Plan) PublicFlags(pins []Rule, runOn target.Processor) []string {
	words := append(p.fitFlags(pins, runOn), p.modelFlags()...)
	for i, word := range words[:max(len(words)-1, 0)] {
		if word == "--calibration" || word == "--imatrix" || word == "--base" && files.IsLocal(words[i+1]) {
			words[i+1] = filepath.Base(Absolute(words[i+1]))
		}
	}
	return words
}

// SharedRecipe has how the plan is calibrated, and none of its schemes.
func (p Plan) SharedRecipe() Recipe {
	r := p.WithMethod(quant.Calibrated).Recipe()
	r.Preset, r.Scheme, r.Rules, r.Keep = "", "", nil, nil
	return r
}

func (p Plan) commandLine(words []string, out string) string {
	return shell.Line(append(append(words, p.modelFlags()...), "-o", out)...)
}

func (p Plan) modelFlags() (words []string) {
	if p.noVision {
		words = append(words, "--no-vision")
	}
	if p.checkpoint.BaseGiven {
		words = append(words, "--base", p.checkpoint.Base)
	}
	for _, field := range p.checkpoint.Overrides.Metadata {
		words = append(words, "--metadata", field.Key+"="+field.Value)
	}
	return words
}

// globs spells a recorded rule's layers as globs, one for each run of ten.
func (r Rule) globs() []string {
	if r.Layers == nil {
		return []string{r.Match}
	}
	var globs []string
	for rest := r.Layers; len(rest) > 0; {
		tens, units := rest[0]/10, ""
		for ; len(rest) > 0 && rest[0]/10 == tens; rest = rest[1:] {
			units += strconv.Itoa(rest[0] % 10)
		}
		if len(units) > 1 {
			units = "[" + units + "]"
		}
		layer := strings.TrimPrefix(strconv.Itoa(tens), "0") + units
		globs = append(globs, strings.Replace(r.Match, ".*.", "."+layer+".", 1))
	}
	return globs
}
