package backend

import (
	"context"

	"gqtui/internal/llm"
	"gqtui/internal/plan"
	"gqtui/internal/tokenizer"
	"gqtui/ioformats/checkpoint"
)

// A JobID names a submitted job. None is 0.
type JobID uint64

// A Job is work for a Worker. Tensors are named by their index in its
// checkpoint. The caller must not change a job's slices once it is submitted.
type Job interface {
	run(ctx context.Context, w *Worker, report func(Report)) error
}

// Measure finds the error of every tensor of a plan. It reports Measured,
// Detail and Progress. Submitting one cancels the last, whose work is kept.
type Measure struct {
	Plan plan.Plan
	// Selection comes first, with estimates. Its first tensor also gets a Detail.
	Selection []int
	// Candidates name other schemes to try on the selection.
	Candidates []string
	// Visible comes next, with estimates.
	Visible []int
}

// Size finds the size of an export, and reports Sized. Submitting one cancels the last.
type Size struct {
	Plan plan.Plan
	Path string // may be empty
}

// Export writes a plan. It reports Progress, Measured for each tensor written, and Exported.
type Export struct {
	Plan       plan.Plan
	Path       string
	Force      bool
	SplitBytes int64
	Modelfile  bool
	Inputs     []string // files besides the model's that it must not replace
}

// DefaultMaxTokens is the length at which an answer is cut, unless a Prompt says otherwise.
const DefaultMaxTokens = 256

// Sampling says how the next token is chosen. The zero value is greedy.
type Sampling = llm.Sampling

// Prompt asks the model, with the values that the plan's export would hold. It
// reports Progress, each Token, and an Answer. With Compare the checkpoint
// answers too, as it is stored, and a Comparison follows.
type Prompt struct {
	Plan plan.Plan
	// Against, unless nil, answers as it is stored, in place of the plan.
	Against   *checkpoint.Checkpoint
	Text      string
	System    string
	Earlier   []tokenizer.Message // the turns before the text
	Image     string              // the path of one that comes before the text, if any
	Raw       bool                // without the chat template
	Exact     bool                // in float32 throughout
	Compare   bool
	MaxTokens int
	Sampling  Sampling
	Thinking  tokenizer.Thinking
}

// Eval scores a plan against the checkpoint as it is stored. It reports Progress and Scored, or Agreed for an embedder or a reranker.
type Eval struct {
	Plan plan.Plan
	// Against are scored as they are stored, each in its turn, in place of the plan.
	Against []*checkpoint.Checkpoint
	Context int      // the tokens of a chunk; 0 for ChunkLength
	Text    string   // empty for the built-in text
	Images  []string // unless nil, the original's descriptions of these are scored in its place
	Chunks  int      // 0 for the whole text
	Exact   bool
}

// LiveKL estimates a plan's KL in the background. It reports PlanKL, tighter
// each time, and then LayerKL. Submitting one cancels the last.
type LiveKL struct{ Plan plan.Plan }
