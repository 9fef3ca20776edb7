package quant

// The float schemes, and ggml's blocks.
var (
	F32  = inBlocks("f32", 1, 4)
	F16  = inBlocks("f16", 1, 2)
	BF16 = inBlocks("bf16", 1, 2)
	Q8_0 = inBlocks("q8_0", 32, 34)
	Q6_K = inBlocks("q6_k", 256, 210)
	Q5_K = inBlocks("q5_k", 256, 176)
	Q5_1 = inBlocks("q5_1", 32, 24)
	Q5_0 = inBlocks("q5_0", 32, 22)
	Q4_K = inBlocks("q4_k", 256, 144)
	Q4_0 = inBlocks("q4_0", 32, 18)
)

func inBlocks(name string, weights, bytes int) *Scheme {
	return &Scheme{Name: name, Block: weights, blockBytes: [planeCount]int{dataPlane: bytes}}
}
