package quant

// The candidates of each scheme. Their number is set by the time that a scheme may
// take, and their places by descent on the weighted error of real models' weights.
var (
	searchQ8 = strategy{basis: magnitude, starts: levels(127), nudges: scaleNudges(0, 0.008, 0.016, 0.024)}
	searchQ5 = strategy{starts: levels(-16, -16.75, -16.3, -15.25, -14.85, -14.05), rounds: 1}
	searchQ4 = strategy{starts: levels(-8, -8.6, -7.15), rounds: 1}

	searchQ6K = strategy{starts: levels(-31.5), nudges: scaleNudges(0, -2, -1, 1, 2, 3, 4, 6, 8)}
	searchQ5K = strategy{
		starts: []start{{0, 31}, {0.1, 31.5}, {0, 30.2}, {1.1, 30}, {-0.2, 30.8}, {-0.35, 31.8}}, rounds: 1,
		nudges: append(corners(0.5), nudge{-1.5, 0.5}, nudge{1.4, 0.2}, nudge{-1.4, -0.4}, nudge{1.9, 1.1}),
	}
	searchQ4K = strategy{
		starts: []start{{0, 15}, {-0.35, 15.2}, {-0.4, 14.8}, {0.1, 15.35}, {-0.1, 14.25}, {0.85, 14.2}, {0, 13.75}, {-0.2, 15.7}}, rounds: 1,
		nudges: append(corners(0.5), nudge{-1.5, 0.7}, nudge{1.4, -0.4}),
	}
	searchQ3K = strategy{starts: levels(-4, -4.6, -3.2), rounds: 1}
	searchQ2K = strategy{
		starts: []start{{0, 3}, {-0.6, 3.5}, {-0.5, 2.95}, {-0.1, 3.5}, {-0.15, 4.05}}, rounds: 1, nudges: corners(0.5),
	}

	// IQ4's table is lopsided, so the largest value is tried at both its ends.
	iq4Starts   = levels(-127, -140, -132, -121, -111, -104, 124, 117, 109, 91)
	searchIQ4NL = strategy{starts: iq4Starts, rounds: 2}
	searchIQ4XS = strategy{starts: iq4Starts, rounds: 1, nudges: scaleNudges(-0.5, 0.5, -1.5, 1.5)}

	searchTernary = strategy{basis: rootMeanSquare, starts: levels(0.8, 0.4, 0.15), rounds: 3}
	// These nudges round a power of two up and down.
	searchMXFP4 = strategy{basis: magnitude, starts: levels(6), nudges: scaleNudges(0.41, -0.29)}
	searchMXFP8 = strategy{basis: magnitude, starts: levels(448), nudges: scaleNudges(0.41, -0.29)}
	searchFP8   = strategy{basis: magnitude, starts: levels(448), nudges: scaleNudges(0, 0.19, 0.41, 0.68)}
	// The last three put the largest value near the level 4, below the grid's widest gap.
	searchNVFP4 = strategy{basis: magnitude, starts: levels(6), nudges: scaleNudges(0, -0.09, 0.07, 0.38, 0.5, 0.62)}
)

// searchAffine is for scales and biases that are stored as floats.
func searchAffine(bits int, number *numberFormat) strategy {
	top := float32(int(1)<<bits - 1)
	switch {
	case bits == 2:
		return strategy{starts: []start{{0, top}, {-0.8, 3.8}, {-1.1, 3.55}, {-0.4, 3.95}}, rounds: 3}
	case bits == 3:
		return strategy{starts: []start{{0, top}, {-0.95, 7.2}, {-0.7, 7.3}, {-0.3, 7.95}, {0, 5.95}, {-0.65, 7.75}}, rounds: 2}
	case bits == 8:
		// With so many levels, rounding the scale would undo a fit.
		return strategy{starts: []start{{0, top}}, nudges: []nudge{{0, 0}, {0.005, -0.005}, {0.0145, 0}, {0.0085, 0.008}, {0.001, 0.003}}}
	case bits > 4 && number == bfloats:
		return strategy{
			starts: []start{{0, top}, {-0.35, top - 0.25}, {0, top - 1}, {0.2, top + 0.35}, {0.9, top - 1}}, rounds: 1,
			nudges: corners(1.0 / 400),
		}
	default:
		return strategy{
			starts: []start{{0, top}, {-0.35, top + 0.3}, {-0.4, top - 0.2}, {0.85, top + 0.1}, {0.9, top - 0.85}, {0.1, top + 0.4}, {-0.1, top - 1}},
			rounds: 2,
		}
	}
}

// searchGrouped clips more than ggml's searches do, as its groups are longer.
func searchGrouped(bits int, zeroPoints bool) strategy {
	switch {
	case bits == 8 && zeroPoints:
		return strategy{starts: []start{{0, 255}}, nudges: []nudge{{0, 0}, {0.004, 0}, {0.008, 0}, {0.016, 0}}}
	case bits == 8:
		return strategy{starts: levels(-128), nudges: scaleNudges(0, 0.008, 0.016, 0.024)}
	case zeroPoints:
		s := searchAffine(bits, halves)
		s.nudges = []nudge{{0, 0}, {0.03, 0}, {-0.03, 0}, {0.06, 0}, {0, 0.5}, {0, -0.5}}
		return s
	}
	return strategy{starts: levels(-8, -8.6, -7.3, -9.4, -10.5, 7.4), rounds: 2}
}

// searchIntegers stretches the grid far past the extremes: a row or a tensor has few values out there.
func searchIntegers(bits int, symmetric bool) strategy {
	s := strategy{basis: magnitude, rounds: 2}
	half := float32(int(1) << (bits - 1))
	for _, stretch := range []float32{1, 1.04, 1.15, 1.35, 1.6, 2, 2.6, 3.5, 5, 8, 14} {
		if symmetric {
			s.starts = append(s.starts, start{high: (half - 1) * stretch})
		} else {
			s.starts = append(s.starts, start{(half - 0.5) * (1 - stretch), (half - 0.5) * (1 + stretch)})
		}
	}
	return s
}

func levels(highs ...float32) []start {
	starts := make([]start, len(highs))
	for i, high := range highs {
		starts[i].high = high
	}
	return starts
}

func scaleNudges(amounts ...float32) []nudge {
	nudges := make([]nudge, len(amounts))
	for i, amount := range amounts {
		nudges[i].scale = amount
	}
	return nudges
}

// corners rounds the scale and the bias down and up, given half the gap between stored values.
func corners(half float32) []nudge {
	return []nudge{{-half, -half}, {-half, half}, {half, -half}, {half, half}}
}
