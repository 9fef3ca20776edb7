package plan

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"gqtui/internal/tomlfile"
)

// The keys of each table of a recipe, and what each takes.
var recipeKeys = map[string]map[string]string{
	"": {
		"version": "a whole number", "target": "a name in quotes", "method": "a name in quotes",
		"preset": "a name in quotes", "scheme": "a name in quotes",
		"keep": "a table, [keep]", "rule": "tables, each under [[rule]]",
		"effort": "a name in quotes", "seed": "a whole number from 0 to 4294967295", "rescale": "true or false", "no_vision": "true or false",
		"calibration": "a table, [calibration], or several, each under [[calibration]]", "imatrix": "a table, [imatrix]",
	},
	"calibration": {"path": "a path in quotes", "sha256": "a hash in quotes"},
	"imatrix":     {"path": "a path in quotes", "sha256": "a hash in quotes"},
	"keep":        {"below": "a whole number", "names": `a list such as ["embed", "norm"]`},
	"rule":        {"match": "a glob in quotes", "layers": "a list such as [0, 1, -1]", "scheme": "a name in quotes"},
}

// Parse reads a recipe's text. Errors name the file and the line.
func Parse(file string, data []byte) (Recipe, error) {
	text, err := tomlfile.Text(data)
	if err != nil {
		return Recipe{}, fmt.Errorf("%s: %w", file, err)
	}
	r, err := decode(text)
	r.locate(file, text)
	// The version comes first: a later one may have keys that are unknown here.
	if r.Version > recipeVersion || r.Version < 0 {
		return Recipe{}, r.source.fault("version",
			fmt.Errorf("this gqtui reads recipes up to version %d, not %d: upgrade it", recipeVersion, r.Version))
	}
	if err != nil {
		return Recipe{}, syntaxFault(file, err)
	}
	return r, r.checkForm()
}

// decode takes one calibration file or a list of them. Only under a header does the decoder read a table as a list.
func decode(text []byte) (r Recipe, err error) {
	err = tomlfile.Decode(text, &r)
	if fault, ok := errors.AsType[*tomlfile.Error](err); !ok || fault.Unknown || !slices.Contains(fault.Key, "calibration") {
		return r, err
	}
	var single struct {
		Calibration File `toml:"calibration"`
		Recipe
	}
	if tomlfile.Decode(text, &single) != nil {
		return r, err
	}
	single.Recipe.Calibration = Texts{single.Calibration}
	return single.Recipe, nil
}

func syntaxFault(file string, err error) error {
	if fault, ok := errors.AsType[*tomlfile.Error](err); ok && len(fault.Key) > 0 {
		last := len(fault.Key) - 1
		name, keys := fault.Key[last], recipeKeys[strings.Join(fault.Key[:last], ".")]
		if fault.Unknown {
			fault.Message = unknown("key", name, sortedKeys(keys)).Error()
		} else if keys[name] != "" && strings.HasPrefix(fault.Message, "cannot ") {
			fault.Message = name + " takes " + keys[name]
		}
	}
	return source{file: file}.fault("", err)
}

// locate notes the line of each key, which the decoder does not keep.
func (r *Recipe) locate(file string, text []byte) {
	r.source = source{file, map[string]int{}}
	var parser unstable.Parser
	parser.Reset(text)
	lines, rules, line, offset := r.source.lines, 0, 1, 0
	for parser.NextExpression() {
		expression := parser.Expression()
		parts := expression.Key()
		parts.Next()
		key := parts.Node()
		line += bytes.Count(text[offset:key.Raw.Offset], []byte("\n"))
		offset = int(key.Raw.Offset)
		name := fold(string(key.Data))
		switch {
		case expression.Kind == unstable.KeyValue:
			lines[name] = line
		case name == "rule" && rules < len(r.Rules):
			lines = map[string]int{"": line}
			r.Rules[rules].source = source{file, lines}
			rules++
		default:
			r.source.lines[name] = line
			lines = map[string]int{}
		}
	}
	for i := rules; i < len(r.Rules); i++ { // written inline, as rule = [{...}]
		r.Rules[i].source = source{file, map[string]int{"": r.source.lines["rule"]}}
	}
}

// checkForm finds the faults that depend on neither a model nor a target.
func (r Recipe) checkForm() error {
	switch {
	case r.Preset != "" && r.Scheme != "":
		return r.source.fault("scheme", errors.New("a recipe starts from a preset or from a scheme, not both"))
	case r.Preset == "" && r.Scheme == "" && len(r.Rules) == 0:
		return r.source.fault("", errors.New(`the recipe chooses nothing: give a preset, a scheme or a [[rule]]`))
	case r.Keep != nil && r.Keep.Below != nil && *r.Keep.Below < 0:
		return r.source.fault("keep", errors.New("below is a number of weights and cannot be negative"))
	}
	for _, rule := range r.Rules {
		if rule.Match == "" || rule.Scheme == "" {
			return rule.source.fault("", errors.New("a rule needs both match and scheme"))
		}
		if rule.Layers != nil && len(rule.Layers) == 0 {
			return rule.source.fault("layers", errors.New("layers is empty: leave it out to mean every layer"))
		}
	}
	return r.checkFiles()
}
