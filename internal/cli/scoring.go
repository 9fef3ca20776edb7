package cli

import (
	"context"
	"fmt"

	"github.com/spf13/pflag"

	"gqtui/backend"
	"gqtui/internal/plan"
	"gqtui/ioformats"
	"gqtui/ioformats/checkpoint"
)

var errAgainstAndPlan = usage("--against takes a model as it is stored, so it goes with no plan")

// scoringFlags say what is scored, and on what.
type scoringFlags struct {
	text    string
	chunks  int
	against []string

	all    *pflag.FlagSet
	texts  plan.Texts
	opened []*checkpoint.Checkpoint
}

func addScoringFlags(all *pflag.FlagSet) *scoringFlags {
	f := &scoringFlags{all: all}
	all.StringVar(&f.text, "text", "", "score this `file` in place of the built-in text: text, JSON, JSON Lines or Parquet")
	all.IntVar(&f.chunks, "chunks", 0, "score only the first `N` chunks")
	all.StringArrayVar(&f.against, "against", nil, "score this quantized `model`; may repeat")
	return f
}

// read needs no model, so that a slip is caught before a download.
func (f *scoringFlags) read(ctx context.Context) (err error) {
	if f.all.Changed("chunks") && f.chunks < 1 {
		return usage("--chunks takes 1 or more, not %d", f.chunks)
	}
	if f.text != "" {
		f.texts, err = interruptible(ctx, func() (plan.Texts, error) { return plan.ReadTexts([]string{f.text}) })
	}
	if f.texts.HaveImages() {
		return usage("%s is a folder, and --text takes a file", f.text)
	}
	return err
}

// job opens the other models, which stay open until close.
func (f *scoringFlags) job(ctx context.Context, s *session) (job backend.Eval, err error) {
	for _, model := range f.against {
		c, err := s.open(ctx, model, ioformats.Options{})
		if err != nil {
			return job, err
		}
		f.opened = append(f.opened, c)
	}
	job = backend.Eval{Against: f.opened, Chunks: f.chunks}
	sets, err := f.texts.Sets()
	if err != nil || sets == nil {
		return job, err
	}
	t, err := s.checkpoint.Tokenizer()
	if err != nil {
		return job, err
	}
	const mostTokenBytes = 32
	if job.Text, err = sets[0].AsText(t, s.checkpoint.Retrieval() != nil, mostTokenBytes*f.chunks*max(s.flags.budget.context, backend.ChunkLength)); err != nil {
		return job, fmt.Errorf("%s: %w", f.text, err)
	}
	return job, nil
}

func (f *scoringFlags) close() {
	for _, c := range f.opened {
		c.Close()
	}
}
