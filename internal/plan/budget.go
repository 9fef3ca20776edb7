package plan

import (
	"errors"
	"fmt"
	"math"

	"github.com/dustin/go-humanize"

	"gqtui/ioformats/target"
)

// A Budget bounds a plan. Exactly one of Bytes and BitsPerWeight is set.
type Budget struct {
	// Bytes bounds all the files of the export, with the KV cache of Context tokens.
	Bytes   int64
	Context int
	// BitsPerWeight bounds the tensors alone.
	BitsPerWeight float64
	// RunOn, unless any, is where the plan must be about as fast as the usual preset of its size.
	RunOn target.Processor

	// Path, SplitBytes and Modelfile are the export's, where they are known.
	Path       string
	SplitBytes int64
	Modelfile  bool
}

// IsSet reports whether the budget bounds the size.
func (b Budget) IsSet() bool { return b.Bytes > 0 || b.BitsPerWeight > 0 }

// A BudgetError says that no plan is small enough.
type BudgetError struct {
	Asked Budget
	// Least is the smallest budget of the same kind that can be met.
	Least  Budget
	pinned bool
}

func (e *BudgetError) Error() string {
	exactly := func(bytes int64) string {
		return fmt.Sprintf("%s (%d bytes)", humanize.SIWithDigits(float64(bytes), 2, "B"), bytes)
	}
	asked, least := exactly(e.Asked.Bytes), exactly(e.Least.Bytes)
	if e.Asked.Bytes == 0 {
		asked, least = fmt.Sprint(e.Asked.BitsPerWeight, " bpw"), fmt.Sprint(e.Least.BitsPerWeight, " bpw")
	}
	if e.Asked.Context > 0 {
		least += fmt.Sprintf(" with the KV cache of %d tokens", e.Asked.Context)
	}
	if e.pinned {
		least += ", given what is pinned"
	}
	return fmt.Sprintf("nothing fits in %s: the smallest is %s", asked, least)
}

// CacheBytes returns the attention cache that the plan's runtime allocates for a context.
// It is 0 where CheckCache fails.
func (p Plan) CacheBytes(context int) int64 {
	bytes, _ := p.cacheBytes(context)
	return bytes
}

// TensorBytesWithin returns about what the tensors take once the plan is fitted, or as they are if the budget is not set.
func (p Plan) TensorBytesWithin(b Budget) int64 {
	totals := p.Totals()
	switch {
	case b.Bytes > 0:
		return min(b.Bytes-p.CacheBytes(b.Context), p.checkpoint.Bytes)
	case b.IsSet():
		return int64(min(float64(totals.TensorBytes)*b.BitsPerWeight/totals.BitsPerWeight(), float64(p.checkpoint.Bytes)))
	}
	return totals.TensorBytes
}

// CheckCache refuses a budget that counts a cache of unknown size.
func (p Plan) CheckCache(b Budget) error {
	if _, err := p.cacheBytes(b.Context); err != nil {
		return fmt.Errorf("the KV cache's size is not known: %w; take it from llama.cpp's log, and give what is left as the size", err)
	}
	return nil
}

func (p Plan) cacheBytes(context int) (int64, error) {
	if c := p.checkpoint; c.Config == nil && c.GGUF != nil && context > 0 {
		return target.CacheFromKeys(c, context)
	}
	return p.target.CacheBytes(p.checkpoint, context), nil
}

// check returns a *BudgetError if the smallest plan is over the budget.
func (b Budget) check(smallest Plan, pinned []int) (err error) {
	least := b
	if b.Bytes > 0 {
		least.Bytes, err = b.spent(smallest)
	} else if bits := smallest.Totals().BitsPerWeight(); bits > b.BitsPerWeight {
		least.BitsPerWeight = math.Floor(bits*1000+1) / 1000
	}
	if err == nil && (least.Bytes > b.Bytes || least.BitsPerWeight > b.BitsPerWeight) {
		return &BudgetError{b, least, len(pinned) > 0}
	}
	return err
}

// spent returns what a plan takes of the budget's bytes. The target's usual form
// always counts, so that where an export goes seldom changes its plan.
func (b Budget) spent(p Plan) (int64, error) {
	export := p.Export("")
	bytes, exact, err := export.Size()
	if err == nil && !exact {
		err = UsageError{errors.New("the size of a JSON export is not known beforehand: give --bpw")}
	}
	if err == nil && (b.Path != "" && target.ForPath(b.Path) == nil || b.SplitBytes > 0 || b.Modelfile) {
		usual := bytes
		export.Path, export.SplitBytes, export.Modelfile = b.Path, b.SplitBytes, b.Modelfile
		bytes, _, err = export.Size()
		bytes = max(bytes, usual)
	}
	return bytes + p.CacheBytes(b.Context), err
}
