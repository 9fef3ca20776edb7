package backend

import (
	"gqtui/internal/llm"
	"gqtui/ioformats/target"
	"gqtui/quant"
)

// An Event is news from a job.
type Event struct {
	Job    JobID
	Report Report
}

// A Report is one of the types of this file or of tunejobs.go. Its receiver must not change its slices.
type Report interface{ isReport() }

// Done is the last report of every submitted job, sent once it has cleaned up.
// Err is context.Canceled for a job that was cancelled.
type Done struct{ Err error }

// A Stage is a part of a job, in a word.
type Stage string

func (s Stage) String() string { return string(s) }

// The stages, each with the unit of its Progress.
const (
	Measuring Stage = "Measuring" // tensors
	Writing   Stage = "Writing"   // weights
	Loading   Stage = "Loading"   // weights
	Scoring   Stage = "Scoring"   // chunks
)

// Progress says how far a stage has come. Only the latest is delivered.
type Progress struct {
	Stage       Stage
	Done, Total int64
}

// Measured gives a tensor's error under a scheme, or why it cannot take it.
// Measure reports a key at most once as an estimate and then once exactly, in
// the worker's whole life: keep them, whichever job they come from.
type Measured struct {
	Key      Key
	Figures  quant.Figures
	Estimate bool  // from a sample of the rows
	Err      error // wraps a *quant.NonFiniteError or a *quant.RangeError
}

// Detail describes a tensor's weights, and where a scheme's error lies.
type Detail struct {
	Key      Key
	Estimate bool
	// Histogram counts the weights in equal bins from -Limit to Limit. The outer bins take all beyond.
	Histogram []int
	Limit     float32
	// RowError is the root mean square error of each row, or in an estimate of evenly spaced rows.
	// It is nil for a refined tensor.
	RowError []float32
}

// Sized gives the bytes of all of an export's files.
type Sized struct {
	Bytes int64
	Exact bool
}

// Exported lists what an export wrote.
type Exported struct {
	Path     string // what to open: the folder, the file or the first split
	Files    []string
	Bytes    int64
	Notes    []string         // which were also sent as notices
	Commands []target.Command // that run it
}

// A Side is one of the two models that a comparison asks.
type Side int

// The sides. Without a comparison there is only Quantized.
const (
	Quantized Side = iota // the plan
	Original              // the checkpoint as it is stored
)

// Token is the next piece of an answer: whole characters, as the model wrote them.
type Token struct {
	Side Side
	Text string
}

// An End is the reason that an answer stopped.
type End = llm.End

// The reasons.
const (
	Stopped     = llm.Stopped
	TokenLimit  = llm.TokenLimit
	ContextFull = llm.ContextFull
)

// Answer is a whole answer.
type Answer struct {
	Side                 Side
	Text                 string
	PromptTokens, Tokens []int32
	PromptRate, Rate     float64 // tokens a second
	Activations          string
	End                  End
}

// Comparison says how two answers differ.
type Comparison struct {
	Same     int    // how many tokens they begin with in common
	SameText string // a prefix of both answers' Text
	Steps    []Step // one for each token of the quantized answer
}

// A Step is what both models made of one token, given the quantized answer before it.
type Step struct {
	Piece               string
	Text                string // the characters that the token completes
	KL                  float64
	Original, Quantized []Candidate // the likeliest first
}

// A Candidate is a token that a model thought likely.
type Candidate struct {
	Piece       string
	Probability float64
}

// A Figure is a mean over tokens, with its standard error.
type Figure = llm.Figure

// Scored is the result of an Eval.
type Scored struct {
	llm.Score
	Activations string
}

// PlanKL is an estimate of a plan's mean KL, in nats.
type PlanKL struct {
	KL     Figure
	Tokens int
	Final  bool    // no tighter one follows
	Top1   float64 // how often the likeliest token is the original's; 0 until it is final
}

// LayerKL gives the KL that each part of a plan causes when all else is as
// stored. A part not yet measured is NaN.
type LayerKL struct {
	Layers []float64
	Ends   float64 // the embedding and the head
}

func (Done) isReport()       {}
func (Progress) isReport()   {}
func (Measured) isReport()   {}
func (Detail) isReport()     {}
func (Sized) isReport()      {}
func (Exported) isReport()   {}
func (Token) isReport()      {}
func (Answer) isReport()     {}
func (Comparison) isReport() {}
func (Scored) isReport()     {}
func (PlanKL) isReport()     {}
func (LayerKL) isReport()    {}
