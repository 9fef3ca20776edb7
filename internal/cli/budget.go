package cli

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"

	"github.com/spf13/pflag"

	"gqtui/backend"
	"gqtui/internal/plan"
	"gqtui/ioformats"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/hub"
	"gqtui/ioformats/target"
)

const longestContext = 1 << 26

// budgetFlags are the ways to give a budget.
type budgetFlags struct {
	size      sizeOrModel
	memory    byteSize
	bits      float64
	context   int
	runOn     string
	processor target.Processor // runOn, once checked

	contextStandsAlone bool // the command has a use for it without --memory
}

func (b *budgetFlags) add(flags *pflag.FlagSet) {
	flags.Var(&b.size, "size", "the best mix whose files take at most this, as in 90MB, or as much as this model")
	flags.Float64Var(&b.bits, "bpw", 0, "the best mix with at most so many `bits` a weight")
	flags.Var(&b.memory, "memory", "as --size, but counting the KV cache too")
	flags.IntVar(&b.context, "context", 0, fmt.Sprintf("the `tokens` in --memory's KV cache (default %d, or the model's limit)", backend.UsualContext))
}

func (b *budgetFlags) given() bool { return b.size != sizeOrModel{} || b.memory > 0 || b.bits > 0 }

func (b *budgetFlags) check(flags *pflag.FlagSet) (err error) {
	switch {
	case flags.Changed("bpw") && (!(b.bits > 0) || math.IsInf(b.bits, 0)):
		return usage("--bpw takes a number above 0, such as 4.5, not %v", b.bits)
	case flags.Changed("context") && b.memory == 0 && !b.contextStandsAlone:
		return usage("--context sizes the KV cache, which only --memory counts")
	case flags.Changed("context") && (b.context < 1 || b.context > longestContext):
		return usage("--context takes 1 to %d tokens, not %d", longestContext, b.context)
	case b.runOn != "":
		b.processor, err = plan.ParseProcessor(b.runOn)
	}
	return err
}

func (b *budgetFlags) on(c *checkpoint.Checkpoint) plan.Budget {
	budget := plan.Budget{Bytes: int64(max(b.size.byteSize, b.memory)), BitsPerWeight: b.bits, RunOn: b.processor}
	if b.memory > 0 {
		budget.Context = cmp.Or(b.context, backend.UsualContextOf(c))
	}
	return budget
}

// A sizeOrModel is a size, or a model whose files give one.
type sizeOrModel struct {
	byteSize
	model string
}

func (s *sizeOrModel) Set(text string) error {
	err := s.byteSize.Set(text)
	if _, missing := os.Stat(text); err != nil && (missing == nil || hub.IsID(text)) {
		*s = sizeOrModel{model: text}
		return nil
	}
	s.model = ""
	return err
}

// measure returns the name of the target that the model is for, or "" for a size.
func (s *sizeOrModel) measure(ctx context.Context, a *app) (string, error) {
	if s.model == "" {
		return "", nil
	}
	c, err := a.open(ctx, s.model, ioformats.Options{})
	if err != nil {
		return "", fmt.Errorf("--size: %w", err)
	}
	s.byteSize = byteSize(c.Bytes)
	return plan.Stored(c).Target().Name, c.Close()
}
