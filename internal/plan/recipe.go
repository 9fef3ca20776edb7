package plan

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"gqtui/internal/atomicfile"
	"gqtui/quant"
)

// recipeVersion is the newest version of the recipe format.
const recipeVersion = 1

// A Recipe says how to quantize a model without being tied to one. It starts
// from a preset, or from one scheme, or with neither from the stored schemes.
type Recipe struct {
	Version  int    `toml:"version"`
	Target   string `toml:"target,omitempty"`
	Method   string `toml:"method,omitempty"`
	Effort   string `toml:"effort,omitempty"`
	Seed     uint32 `toml:"seed,omitempty"`
	Rescale  bool   `toml:"rescale,omitempty"`
	NoVision bool   `toml:"no_vision,omitempty"`
	Preset   string `toml:"preset,omitempty"`
	Scheme   string `toml:"scheme,omitempty"`
	Keep     *Keep  `toml:"keep,omitempty"`
	// Calibration and Imatrix imply the method calibrated.
	Calibration Texts `toml:"calibration,omitempty"`
	Imatrix     *File `toml:"imatrix,omitempty"`
	// Rules apply in order, so a later one wins.
	Rules []Rule `toml:"rule,omitempty"`

	source source
	inputs []string
}

// Keep lists the tensors that the preset or scheme leaves as they are. A field
// that is nil has the preset's value.
type Keep struct {
	// Below keeps tensors with fewer weights than this.
	Below *int64 `toml:"below"`
	// Names keeps tensors whose name contains any of these, in any case.
	Names *[]string `toml:"names"`
}

// A Rule gives a scheme to the tensors whose name matches a glob.
type Rule struct {
	Match string `toml:"match"`
	// Layers limits the rule to these layers. The last is also -1.
	Layers []int  `toml:"layers,omitempty"`
	Scheme string `toml:"scheme"`

	source source
}

func (r Rule) String() string {
	if r.Layers == nil {
		return strconv.Quote(r.Match)
	}
	return fmt.Sprintf("%q in layers %v", r.Match, r.Layers)
}

// source is where the keys of a table were written. It is zero for what was
// given on the command line.
type source struct {
	file  string
	lines map[string]int // by key; the table's own line is under ""
}

// A UsageError is a request that cannot apply, such as an unknown scheme, as
// opposed to a file that cannot be read.
type UsageError struct{ error }

// fault places an error at a key of the table.
func (s source) fault(key string, err error) error {
	if s.file == "" {
		return UsageError{err}
	}
	return UsageError{fmt.Errorf("%s: %w", s.place(key), err)}
}

func (s source) place(key string) string {
	if line := cmp.Or(s.lines[key], s.lines[""]); line > 0 {
		return fmt.Sprintf("%s: line %d", s.file, line)
	}
	return s.file
}

// Overridden returns the recipe with another's target, method, effort, rescaling and files, where it has them.
func (r Recipe) Overridden(by Recipe) (Recipe, error) {
	// Checked apart, so that a fault in these is not laid at a line of the file.
	if err := by.Check(""); err != nil {
		return r, err
	}
	if method, _ := by.method(); by.Method != "" || method == quant.Calibrated {
		if r.Method = method.String(); method != quant.Calibrated {
			r.Calibration, r.Imatrix, r.Rescale = nil, nil, false
		}
	}
	r.Target, r.Effort, r.Rescale = cmp.Or(by.Target, r.Target), cmp.Or(by.Effort, r.Effort), by.Rescale || r.Rescale
	if r.Imatrix = cmp.Or(by.Imatrix, r.Imatrix); len(by.Calibration) > 0 {
		r.Calibration = by.Calibration
	}
	return r, nil
}

// ParseRule reads a rule written as GLOB=SCHEME.
func ParseRule(text string) (Rule, error) {
	at := strings.LastIndexByte(text, '=')
	rule := Rule{Match: strings.TrimSpace(text[:max(at, 0)]), Scheme: fold(text[at+1:])}
	if rule.Match == "" || rule.Scheme == "" {
		return Rule{}, UsageError{fmt.Errorf("%q is not GLOB=SCHEME, as in '*.down_proj=q6_k'", text)}
	}
	return rule, nil
}

// TOML returns the recipe as a file holds it.
func (r Recipe) TOML() string {
	r.Version = recipeVersion
	text, err := toml.Marshal(r)
	if err != nil {
		panic(err) // strings and integers always encode
	}
	if len(r.Calibration) == 1 { // as every release reads it
		text = bytes.Replace(text, []byte("\n[[calibration]]\n"), []byte("\n[calibration]\n"), 1)
	}
	return "# A gqtui recipe. Rules apply in order, so a later one wins.\n" + string(text)
}

// Save writes the recipe to a file, whole or not at all.
func (r Recipe) Save(path string) error {
	return atomicfile.Write(path, []byte(r.relativeTo(folderOf(path)).TOML()))
}
