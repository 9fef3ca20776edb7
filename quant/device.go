package quant

import "gqtui/internal/simd"

// A Trial asks for the best of some candidate scalings, for each of many groups.
type Trial = simd.Search

// A Device does the arithmetic of encoding that grows with the number of weights
// and candidates. Proposing candidates and packing are shared by all devices. It is
// safe for concurrent use.
type Device interface {
	// TileWeights returns how many weights the device takes best in one call.
	TileWeights() int
	// Search fills the trial's Best.
	Search(trial *Trial) error
	// Compare sums in float32, and lets NaN and infinity through to the sums.
	Compare(original, decoded []float32) (Figures, error)
}

// Native is the Device that runs on our own kernels, in the caller's goroutine.
var Native Device = native{}

type native struct{}

func (native) TileWeights() int { return cacheWeights }

func (native) Search(trial *Trial) error {
	trial.Run()
	return nil
}

func (native) Compare(original, decoded []float32) (Figures, error) {
	return compareFast(original, decoded), nil
}
