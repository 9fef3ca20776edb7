package quant

// The searches of each scheme.
var (
	searchQ8    = strategy{basis: magnitude, starts: levels(127), nudges: scaleNudges(0, 0.002, 0.004, 0.006)}
	searchQ5    = strategy{starts: levels(-16, -16.6, -16.3, -15.7, -15.4, -15.1, -14.8), rounds: 1}
	searchQ4    = strategy{starts: levels(-8, -8.7, -8.35, -7.65, -7.3, -7), rounds: 1}
	searchQ6K   = strategy{starts: levels(-31.5), nudges: scaleNudges(0, -2, -1, 1, 2, 3)}
	searchQ3K   = strategy{starts: levels(-4, -4.5, -3.5), rounds: 1, nudges: scaleNudges(-0.5, 0.5)}
	searchIQ4NL = strategy{starts: levels(-127, -135, -119, 113, 120), rounds: 2}
	searchIQ4XS = strategy{starts: levels(-127, -135, -119, 113, 120), rounds: 1, nudges: scaleNudges(-0.5, 0.5)}

	searchQ5K = strategy{starts: affineStarts(5), rounds: 1, nudges: corners(0.5)}
	searchQ4K = strategy{starts: affineStarts(4), rounds: 1, nudges: corners(0.5)}
	searchQ2K = strategy{starts: affineStarts(2), rounds: 1, nudges: corners(0.5)}

	searchTernary = strategy{basis: rootMeanSquare, starts: levels(0.8, 0.4, 0.15), rounds: 3}
	searchMXFP4   = strategy{basis: magnitude, starts: levels(6), nudges: scaleNudges(0.41, -0.29)}
	searchMXFP8   = strategy{basis: magnitude, starts: levels(448), nudges: scaleNudges(0.41, -0.29)}
	searchNVFP4   = strategy{basis: magnitude, starts: levels(6), nudges: scaleNudges(0, -0.09, 0.09, 0.38, 0.5, 0.62)}
)

func affineStarts(bits int) []start {
	top := float32(int(1)<<bits - 1)
	return []start{{0, top}, {-0.35, top + 0.35}, {-0.35, top - 0.2}, {0.2, top + 0.35}, {0.3, top - 0.3}}
}

func searchAffine(bits int) strategy {
	return strategy{starts: affineStarts(bits), rounds: 2}
}

// searchNarrowedAffine adds a second stage where scales have too few bits for the codes.
func searchNarrowedAffine(bits int, number *numberFormat) strategy {
	s := searchAffine(bits)
	if bits == 8 {
		s.rounds, s.nudges = 0, []nudge{{0, 0}, {0.005, 0}, {0.01, 0}, {0.005, 0.005}}
	} else if number == bfloats && bits > 4 {
		s.nudges = corners(1.0 / 400)
	}
	return s
}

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
