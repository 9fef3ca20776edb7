package plan

import (
	"fmt"
	"strconv"
	"strings"

	"gqtui/internal/shell"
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
	if b.RunOn != target.AnyProcessor {
		words = append(words, "--run-on", b.RunOn.String())
	}
	for _, pin := range pins {
		words = append(words, "--set", pin.Match+"="+pin.Scheme)
	}
	return p.commandLine(append(append(words, p.tuning.flags()...), "--target", p.target.Name), out)
}

func (p Plan) commandLine(words []string, out string) string {
	if p.noVision {
		words = append(words, "--no-vision")
	}
	if p.checkpoint.BaseGiven {
		words = append(words, "--base", p.checkpoint.Base)
	}
	return shell.Line(append(words, "-o", out)...)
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
