package backend

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gqtui/internal/plan"
	"gqtui/internal/publish"
	"gqtui/internal/shell"
	"gqtui/internal/tokenizer"
	"gqtui/ioformats"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/files"
	"gqtui/ioformats/hub"
	"gqtui/ioformats/target"
)

// score measures the written files that have no score on this text, and other people's, which it returns.
func (r *releaser) score(ctx context.Context) (others []*publish.Model, err error) {
	if err := r.checkpoint.Runnable(); err != nil {
		r.report(Notice{fmt.Sprintf("Nothing is scored, as %v.", err)})
		return nil, nil
	}
	job, on := r.Scoring, publish.Digest(fmt.Sprint(r.Scoring.Chunks, " ", r.Scoring.Text))
	for i, c := range job.Against {
		facts := publish.Facts{Bytes: c.Bytes, BitsPerWeight: plan.Stored(c).Totals().BitsPerWeight(), Speeds: speedsOf(plan.Stored(c))}
		others = append(others, &publish.Model{Target: targetOf(c), Path: publicName(r.OtherNames[i]), Facts: facts})
	}
	models := slices.Clone(others)
	for _, m := range r.folder.Written() {
		if m.Score != nil && m.Score.On == on {
			continue
		}
		var c *checkpoint.Checkpoint
		if c, err = ioformats.Open(ctx, r.folder.Place(m.Opened()), ioformats.Options{}); err != nil {
			return nil, err
		}
		defer c.Close()
		job.Against, models = append(slices.Clip(job.Against), c), append(models, m)
	}
	if models == nil {
		return nil, nil
	}
	r.report(Releasing{"scoring", len(r.ahead), len(r.ahead) + 1})
	var unsaved error
	err = job.run(ctx, r.Worker, func(report Report) {
		switch s := report.(type) {
		case Scored:
			models[0].Score = &publish.Score{On: on, Damage: s.KL.Value, StdErr: s.KL.StdErr, Top1: s.Top1.Value, Count: s.Tokens}
		case Agreed:
			models[0].Score = &publish.Score{On: on, Damage: s.Damage.Value, StdErr: s.Damage.StdErr, Top1: s.Best.Value, Count: s.Texts}
		default:
			r.pass(report)
			return
		}
		models, unsaved = models[1:], r.folder.Save()
	})
	return others, cmp.Or(err, unsaved)
}

func speedsOf(p plan.Plan) (speeds []publish.Speed) {
	for _, s := range p.Speeds() {
		speeds = append(speeds, publish.Speed{Processor: s.Processor.String(), Ratio: s.Decoding, Basis: s.Source})
	}
	return speeds
}

// publicName leaves out where a local file lies.
func publicName(model string) string {
	if files.IsLocal(model) {
		return filepath.Base(plan.Absolute(model))
	}
	return model
}

func (r *releaser) about(shared plan.Plan, others []*publish.Model) publish.About {
	c, tuning := r.checkpoint, shared.Tuning()
	a := publish.About{
		Name: plan.Stem(c), Inherited: target.InheritedCard(c), Measure: c.Measure(), Prompt: promptFormat(c), Context: r.Context, Others: others,
		CacheBytes: map[string]int64{}, Yardsticks: map[string]string{}, Effort: tuning.Effort.String(), Rescaled: tuning.Rescale, Command: r.command(shared),
		CalibratedOn: "gqtui's built-in text", ScoredOn: "gqtui's built-in held-out text",
	}
	if !files.IsLocal(r.Model) {
		a.ID = hub.Repository(r.Model)
	}
	for _, g := range target.All() {
		if g.Ladder != nil {
			p := shared.WithTarget(g)
			a.CacheBytes[g.Name], a.Yardsticks[g.Name] = p.CacheBytes(r.Context), p.Yardstick()
		}
	}
	if inputs := r.Recipe.Inputs(); len(inputs) > 0 {
		for i := range inputs {
			inputs[i] = filepath.Base(inputs[i])
		}
		a.CalibratedOn = strings.Join(inputs, ", ")
	}
	if r.TextName != "" {
		a.ScoredOn = filepath.Base(r.TextName)
	}
	return a
}

// promptFormat is empty for a model with no template.
func promptFormat(c *checkpoint.Checkpoint) string {
	t, err := c.ExportedTokenizer()
	if err != nil || !t.HasTemplate() || c.Retrieval() != nil {
		return ""
	}
	turns := []tokenizer.Message{{Role: "system", Content: "{system_prompt}"}, {Role: "user", Content: "{prompt}"}}
	text, err := t.Render(turns, tokenizer.DefaultThinking, 0)
	if err != nil { // some take no system turn
		text, _ = t.Render(turns[1:], tokenizer.DefaultThinking, 0)
	}
	return text
}

// sharedFlags are those that every model's bytes depend on.
func (r *releaser) sharedFlags(shared plan.Plan) []string {
	words := shared.PublicFlags(r.Recipe.Rules, r.RunOn)
	if r.SplitBytes > 0 {
		words = append(words, "--split", fmt.Sprint(r.SplitBytes))
	}
	return words
}

// command makes the release again, with the sizes of earlier runs too.
func (r *releaser) command(shared plan.Plan) string {
	var targets []string
	sizes := map[string][]string{}
	for _, m := range r.folder.Written() {
		if sizes[m.Target] == nil {
			targets = append(targets, m.Target)
		}
		sizes[m.Target] = append(sizes[m.Target], m.Size)
	}
	rest := append(r.sharedFlags(shared), "--context", fmt.Sprint(r.Context))
	if r.TextName != "" {
		rest = append(rest, "--text", filepath.Base(r.TextName))
	}
	if r.Scoring.Chunks > 0 {
		rest = append(rest, "--chunks", fmt.Sprint(r.Scoring.Chunks))
	}
	for _, other := range r.OtherNames {
		rest = append(rest, "--against", publicName(other))
	}
	var lines []string
	for _, name := range targets {
		words := []string{"gqtui", "release", publicName(r.Model), "-o", plan.Stem(r.checkpoint) + "-release", "--target", name, "--sizes", strings.Join(sizes[name], ",")}
		lines = append(lines, shell.Line(append(words, rest...)...))
	}
	return strings.Join(lines, "\n")
}
