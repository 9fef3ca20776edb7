package quant

// ggml's types with one scale for each block.
var (
	Q8_0 = ggmlScheme("q8_0", 32, 34, blockFormat{
		grid: integersAbout(8, -127, 127, 128), nearest: byMagnitude, search: searchQ8,
		layout: layout{codeField: inData(packed(2, 8)).inverting(0x80), scaleField: halfAt(0)},
	})
	Q5_1 = ggmlScheme("q5_1", 32, 24, blockFormat{
		grid: unsigned(5), nearest: byRange, search: searchAffine(5, halves),
		layout: layout{codeField: inData(striped(8, 4, 16), packed(4, 1)), scaleField: halfAt(0), biasField: halfAt(2)},
	})
	Q5_0 = ggmlScheme("q5_0", 32, 22, blockFormat{
		grid: signed(5), nearest: byPeak, search: searchQ5,
		layout: layout{codeField: inData(striped(6, 4, 16), packed(2, 1)), scaleField: halfAt(0)},
	})
	Q4_1 = ggmlScheme("q4_1", 32, 20, blockFormat{
		grid: unsigned(4), nearest: byRange, search: searchAffine(4, halves),
		layout: layout{codeField: inData(striped(4, 4, 16)), scaleField: halfAt(0), biasField: halfAt(2)},
	})
	Q4_0 = ggmlScheme("q4_0", 32, 18, blockFormat{
		grid: signed(4), nearest: byPeak, search: searchQ4,
		layout: layout{codeField: inData(striped(2, 4, 16)), scaleField: halfAt(0)},
	})
	IQ4_NL = ggmlScheme("iq4_nl", 32, 18, blockFormat{
		grid: iq4Grid, search: searchIQ4NL,
		layout: layout{codeField: inData(striped(2, 4, 16)), scaleField: halfAt(0)},
	})
	MXFP4GGML = ggmlScheme("mxfp4", 32, 17, blockFormat{
		grid: e2m1Grid, number: e8m0s, nearest: byFloorExponent, search: searchMXFP4,
		layout: layout{codeField: inData(striped(1, 4, 16)), scaleField: inData(packed(0, 8))},
	})
	TQ2_0 = ggmlScheme("tq2_0", 256, 66, blockFormat{
		grid: integers(2, -1, 1), nearest: byMagnitude, search: searchTernary,
		layout: layout{codeField: inData(striped(0, 2, 32)), scaleField: halfAt(64)},
	})
	TQ1_0 = carriedScheme("tq1_0", 54, carrier{TQ2_0, blockwise(unpackBase3), blockwise(packBase3)})
)

// ggml's types whose groups count units of their block's scale.
var (
	Q6_K = ggmlScheme("q6_k", 256, 210, blockFormat{
		group: 16, grid: signed(6), steps: &signed(8).rounding, search: searchQ6K,
		layout: layout{
			codeField:  inData(striped(0, 4, 64), striped(128, 2, 32)),
			scaleField: inData(packed(192, 8)).inverting(0x80), scaleUnitField: halfAt(208),
		},
	})
	Q5_K = ggmlScheme("q5_k", 256, 176, blockFormat{
		group: 32, grid: unsigned(5), steps: &unsigned(6).rounding, search: searchQ5K,
		layout: sixBitSteps(inData(striped(48, 4, 32), striped(16, 1, 32))),
	})
	Q4_K = ggmlScheme("q4_k", 256, 144, blockFormat{
		group: 32, grid: unsigned(4), steps: &unsigned(6).rounding, search: searchQ4K,
		layout: sixBitSteps(inData(striped(16, 4, 32))),
	})
	Q3_K = ggmlScheme("q3_k", 256, 110, blockFormat{
		group: 16, grid: signed(3), steps: &signed(6).rounding, search: searchQ3K,
		layout: layout{
			codeField:  inData(striped(32, 2, 32), striped(0, 1, 32)),
			scaleField: inData(striped(96, 4, 8), striped(104, 2, 4)), scaleUnitField: halfAt(108),
		},
	})
	Q2_K = ggmlScheme("q2_k", 256, 84, blockFormat{
		group: 16, grid: unsigned(2), steps: &unsigned(4).rounding, search: searchQ2K,
		layout: layout{
			codeField:  inData(striped(16, 2, 32)),
			scaleField: inData(spaced(0, 4, 8)), scaleUnitField: halfAt(80),
			biasField: inData(part{4, func(i int) int { return 8*i + 4 }}), biasUnitField: negatedHalfAt(82),
		},
	})
	IQ4_XS = ggmlScheme("iq4_xs", 256, 136, blockFormat{
		group: 32, grid: iq4Grid, steps: &signed(6).rounding, search: searchIQ4XS,
		layout: layout{
			codeField:  inData(striped(8, 4, 16)),
			scaleField: inData(packed(4, 4), packed(2, 2)), scaleUnitField: halfAt(0),
		},
	})
)

// ggml's types that we only read.
var (
	NVFP4GGML = ggmlScheme("nvfp4", 64, 36, blockFormat{
		group: 16, grid: e2m1Grid, number: e4m3s,
		layout: layout{codeField: inData(striped(4, 4, 8)), scaleField: inData(packed(0, 8))},
	})
	Q2_0 = ggmlScheme("q2_0", 64, 18, blockFormat{
		grid: integers(2, -1, 2), layout: layout{codeField: inData(packed(2, 2)), scaleField: halfAt(0)},
	})
	Q1_0 = ggmlScheme("q1_0", 128, 18, blockFormat{
		grid: table(1, -1, 1), layout: layout{codeField: inData(packed(2, 1)), scaleField: halfAt(0)},
	})
)

// ggmlScheme fills in what most of ggml's types share: one group, and scales in half floats.
func ggmlScheme(name string, block, bytes int, f blockFormat) *Scheme {
	if f.group == 0 {
		f.group = block
	}
	if f.number == nil {
		f.number = halves
	}
	return blockScheme(name, block, [planeCount]int{dataPlane: bytes}, f)
}

func carriedScheme(name string, bytes int, c carrier) *Scheme {
	return &Scheme{Name: name, Block: c.scheme.Block, blockBytes: [planeCount]int{dataPlane: bytes}, carrier: &c}
}

func halfAt(offset int) field { return inData(packed(offset, 16)) }

// negatedHalfAt is for ggml's minimums, which it subtracts.
func negatedHalfAt(offset int) field { return halfAt(offset).inverting(0x8000) }

// sixBitSteps is the head of Q4_K and Q5_K. The first four scales and minimums have
// a byte each; the others share bytes for their low bits, and borrow the spare top ones.
func sixBitSteps(codes field) layout {
	steps := func(offset, nibble int) field {
		low := func(i int) int { return [2]int{8 * (offset + i), 8*(8+i) + nibble}[i/4] }
		high := func(i int) int { return 8*(offset+i%4) + 4 + 2*(i/4) }
		return inData(part{4, low}, part{2, high})
	}
	return layout{codes, steps(4, 0), steps(8, 4), halfAt(0), negatedHalfAt(2)}
}
