package arch

import (
	"cmp"
	"fmt"
	"math"
)

// The kinds of rotary embedding. All but ropeTable are values of rope_type.
const (
	ropePlain  = "default"
	ropeLinear = "linear"
	ropeLlama3 = "llama3"
	ropeYaRN   = "yarn"
	ropeLong   = "longrope"
	ropeTable  = "table" // a GGUF file's own divisors, in Short
)

// ropeKeys holds both spellings: transformers 5 gathers everything in rope_parameters.
type ropeKeys struct {
	Theta           float64 `json:"rope_theta,omitempty"`
	Partial         float64 `json:"partial_rotary_factor,omitempty"`
	OriginalContext int     `json:"original_max_position_embeddings,omitempty"`
	Scaling         *Rope   `json:"rope_scaling,omitempty"`
	Parameters      *Rope   `json:"rope_parameters,omitempty"`
}

// A Rope is a rotary position embedding, with the keys that config.json gives it.
type Rope struct {
	Kind            string    `json:"rope_type,omitempty"`
	OlderKind       string    `json:"type,omitempty"`
	Theta           float64   `json:"rope_theta,omitempty"`
	Partial         float64   `json:"partial_rotary_factor,omitempty"`
	Factor          float64   `json:"factor,omitempty"`
	OriginalContext int       `json:"original_max_position_embeddings,omitempty"`
	AttentionFactor float64   `json:"attention_factor,omitempty"`
	Low             float64   `json:"low_freq_factor,omitempty"`
	High            float64   `json:"high_freq_factor,omitempty"`
	BetaFast        float64   `json:"beta_fast,omitempty"`
	BetaSlow        float64   `json:"beta_slow,omitempty"`
	MScale          float64   `json:"mscale,omitempty"`
	Truncate        *bool     `json:"truncate,omitempty"`
	Long            []float32 `json:"long_factor,omitempty"`
	Short           []float32 `json:"short_factor,omitempty"`
	Full            *Rope     `json:"full_attention,omitempty"`
	Sliding         *Rope     `json:"sliding_attention,omitempty"`

	dims int // how many of a head's dimensions turn
}

func (c *Config) readRope(s *settings) (err error) {
	given := cmp.Or(s.Scaling, s.Parameters, &Rope{})
	if c.Rope, err = c.completeRope(*cmp.Or(given.Full, given), s); err != nil {
		return err
	}
	if given.Sliding != nil || s.LocalTheta != 0 {
		local := *cmp.Or(given.Sliding, &Rope{})
		local.Theta = cmp.Or(local.Theta, s.LocalTheta)
		c.LocalRope, err = c.completeRope(local, s)
	}
	return err
}

func (c *Config) completeRope(r Rope, s *settings) (*Rope, error) {
	r.Kind = cmp.Or(r.Kind, r.OlderKind, ropePlain)
	if r.Kind == "su" || r.Kind == ropeYaRN && r.Long != nil { // Phi-3's first names for it
		r.Kind = ropeLong
	}
	r.Theta = cmp.Or(r.Theta, s.Theta, 10000)
	r.OriginalContext = cmp.Or(s.OriginalContext, r.OriginalContext, c.Context)
	r.Factor = cmp.Or(r.Factor, float64(c.Context)/float64(r.OriginalContext))
	r.dims = int(float64(c.HeadDim) * cmp.Or(r.Partial, s.Partial, 1))
	if r.dims < 2 || r.dims > c.HeadDim || r.dims%2 != 0 {
		return nil, fmt.Errorf("a rotary embedding cannot turn %d of a head's %d dimensions", r.dims, c.HeadDim)
	}
	if r.dims != c.HeadDim && !c.Family.partialRope {
		return nil, unsupported("partial_rotary_factor", cmp.Or(r.Partial, s.Partial))
	}
	if r.Theta <= 1 || r.Factor <= 0 || r.OriginalContext <= 0 {
		return nil, fmt.Errorf("rope_theta = %g, or its factor or original context, is out of range", r.Theta)
	}
	return &r, r.validate()
}

func (r *Rope) validate() error {
	switch r.Kind {
	case ropePlain, ropeLinear:
	case ropeLlama3:
		if r.Low <= 0 || r.High < r.Low {
			return fmt.Errorf("low_freq_factor = %g and high_freq_factor = %g are out of order", r.Low, r.High)
		}
	case ropeYaRN:
		if r.MScale != 0 {
			return unsupported("mscale", r.MScale)
		}
		if r.Truncate != nil && !*r.Truncate {
			return unsupported("truncate", false)
		}
	case ropeLong, ropeTable:
		if len(r.Short) != r.dims/2 || r.Kind == ropeLong && len(r.Long) != r.dims/2 {
			return fmt.Errorf("the rope's factors number %d and %d, for %d frequencies", len(r.Short), len(r.Long), r.dims/2)
		}
	default:
		return unsupported("rope_type", r.Kind)
	}
	return nil
}

// Frequencies returns the angle by which each pair of dimensions turns for each
// position, in a sequence of at most the given length.
func (r *Rope) Frequencies(length int) []float32 {
	frequencies := make([]float32, r.dims/2)
	for i := range frequencies {
		frequencies[i] = float32(r.base(i) / r.divisor(i, length))
	}
	return frequencies
}

// Scale returns the factor of the turned dimensions.
func (r *Rope) Scale() float32 {
	scale := 1.0
	switch {
	case r.Factor <= 1:
	case r.Kind == ropeYaRN:
		scale = 1 + 0.1*math.Log(r.Factor)
	case r.Kind == ropeLong:
		scale = math.Sqrt(1 + math.Log(r.Factor)/math.Log(float64(r.OriginalContext)))
	}
	return float32(cmp.Or(r.AttentionFactor, scale))
}

const usualBetaFast, usualBetaSlow = 32, 1

func (r *Rope) betaFast() float64 { return cmp.Or(r.BetaFast, usualBetaFast) }
func (r *Rope) betaSlow() float64 { return cmp.Or(r.BetaSlow, usualBetaSlow) }

func (r *Rope) base(i int) float64 { return math.Pow(r.Theta, -2*float64(i)/float64(r.dims)) }

func (r *Rope) divisor(i, length int) float64 {
	switch r.Kind {
	case ropeLinear:
		return r.Factor
	case ropeLlama3:
		turns := float64(r.OriginalContext) * r.base(i) / (2 * math.Pi)
		return r.blend(ramp(turns, r.Low, r.High))
	case ropeYaRN:
		low := max(math.Floor(r.pairTurning(r.betaFast())), 0)
		high := min(math.Ceil(r.pairTurning(r.betaSlow())), float64(r.dims-1))
		return r.blend(1 - ramp(float64(i), low, high))
	case ropeLong, ropeTable:
		if r.Kind == ropeLong && length > r.OriginalContext {
			return float64(r.Long[i])
		}
		return float64(r.Short[i])
	default:
		return 1
	}
}

// blend returns the divisor of a frequency that keeps the given share of its unscaled value.
func (r *Rope) blend(kept float64) float64 { return 1 / ((1-kept)/r.Factor + kept) }

// pairTurning returns the index of the pair that turns so many times in the original context.
func (r *Rope) pairTurning(turns float64) float64 {
	return float64(r.dims) * math.Log(float64(r.OriginalContext)/(turns*2*math.Pi)) / (2 * math.Log(r.Theta))
}

func ramp(x, low, high float64) float64 { return min(max((x-low)/max(high-low, 1e-3), 0), 1) }
