package publish

import (
	"cmp"
	_ "embed" // for the card's template
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"go.yaml.in/yaml/v3"

	"gqtui/views"
)

// About is what every card of a release says.
type About struct {
	Name      string         // fit for a file's name
	ID        string         // the original's on the hub, if it is known
	Inherited map[string]any // of the original's front matter
	Measure   string         // KL, or what stands for it
	Prompt    string         // the format, or empty
	Context   int
	// CacheBytes and Yardsticks are by target.
	CacheBytes map[string]int64
	Yardsticks map[string]string

	CalibratedOn, ScoredOn, Effort string
	Rescaled                       bool
	Command                        string
	Others                         []*Model
}

// closeEnough is the top-1 agreement from which a model is recommended.
const closeEnough = 0.9

//go:embed card.md
var cardTemplate string

// A card is that of one repository, or of the whole release.
type card struct {
	About
	Rows        []row
	Own         []row
	Recommended row
	IsClose     bool
	HasPlot     bool
	FrontMatter string
	Bases       []string // of the speeds
}

type row struct {
	*Model
	Name, Link, Folder string
	IsOwn              bool
	Memory             int64
	BeatenBy           string
}

func newCard(f *Folder, dir string, about About) *card {
	c := &card{About: about}
	for _, m := range slices.Concat(f.Written(), about.Others) {
		r := row{Model: m, Name: m.Path, Memory: m.Bytes + about.CacheBytes[m.Target]}
		if r.IsOwn = len(m.Files) > 0 && within(dir, m.Path) != ""; r.IsOwn {
			r.Link, r.Folder = (&url.URL{Path: within(dir, m.Opened())}).String(), within(dir, m.Repository())
		}
		if len(m.Files) > 0 {
			r.Name = m.Opened()[strings.LastIndexByte(m.Opened(), '/')+1:]
		}
		c.Rows = append(c.Rows, r)
		for _, speed := range m.Speeds {
			c.Bases = append(c.Bases, fmt.Sprintf("%s on a %s, over %s: %s", m.Target, speed.Processor, about.Yardsticks[m.Target], speed.Basis))
		}
	}
	slices.SortStableFunc(c.Rows, func(a, b row) int { return cmp.Compare(a.Bytes, b.Bytes) })
	c.Bases = slices.Compact(slices.Sorted(slices.Values(c.Bases)))
	c.recommend()
	return c
}

// recommend takes the smallest of its own that is close enough, or else the closest.
func (c *card) recommend() {
	for i, r := range c.Rows {
		for _, smaller := range c.Rows[:i] {
			if r.Score != nil && smaller.Score != nil && smaller.Target == r.Target && smaller.Score.Damage < r.Score.Damage {
				c.Rows[i].BeatenBy = smaller.Name
			}
		}
		if !r.IsOwn {
			continue
		}
		c.Own = append(c.Own, r)
		if best := c.Recommended; best.Model == nil || r.Score != nil && !c.IsClose && (best.Score == nil || r.Score.Damage < best.Score.Damage) {
			c.Recommended, c.IsClose = r, r.Score != nil && r.Score.Top1 >= closeEnough
		}
	}
}

// Examples has one model for each target: the recommended one, or that nearest to it in size.
func (c *card) Examples() (examples []row) {
	gap := func(r row) int64 { return max(r.Bytes-c.Recommended.Bytes, c.Recommended.Bytes-r.Bytes) }
	for _, r := range slices.SortedStableFunc(slices.Values(c.Own), func(a, b row) int { return cmp.Compare(gap(a), gap(b)) }) {
		if !slices.ContainsFunc(examples, func(other row) bool { return other.Target == r.Target }) {
			examples = append(examples, r)
		}
	}
	return examples
}

func (c *card) frontMatter() ([]byte, error) {
	fields := map[string]any{}
	maps.Copy(fields, c.Inherited)
	if c.ID != "" {
		fields["base_model"], fields["base_model_relation"] = c.ID, "quantized"
	}
	tags, _ := fields["tags"].([]string)
	for _, r := range c.Examples() {
		tags = append(slices.Clip(tags), r.Target)
	}
	fields["tags"] = slices.Compact(slices.Sorted(slices.Values(append(slices.Clip(tags), "gqtui"))))
	return yaml.Marshal(fields)
}

func (c *card) markdown(hasPlot bool) (string, error) {
	front, err := c.frontMatter()
	if err != nil {
		return "", err
	}
	c.FrontMatter, c.HasPlot = string(front), hasPlot
	var text strings.Builder
	err = template.Must(template.New("card").Funcs(template.FuncMap{
		"text": escaped, "fenced": fenced, "bytes": views.Bytes, "bits": views.Bits, "damage": views.KL, "percent": views.Percent, "times": views.Speedup,
		"unbroken": strings.NewReplacer(" ", "&nbsp;").Replace,
		"integer":  func(n int) string { return views.Integer(int64(n)) }, "closeEnough": func() float64 { return closeEnough },
	}).Parse(cardTemplate)).Execute(&text, c)
	return text.String(), err
}

var (
	markup    = regexp.MustCompile("[\\\\`*_\\[\\]<>|&!#~$:@]")
	backticks = regexp.MustCompile("`+")
)

// escaped keeps a text from being markup, a link or a second line.
func escaped(text string) string { return markup.ReplaceAllString(views.Safe(text), `\$0`) }

func fenced(language, text string) string {
	fence := "```"
	for _, run := range backticks.FindAllString(text, -1) {
		fence = max(fence, run+"`")
	}
	return fence + language + "\n" + strings.TrimSuffix(views.SafeText(text), "\n") + "\n" + fence
}
