package tune

// These were chosen on held-out prose and code.
const (
	// A quiet column's importance, as a share of the median one's.
	leastImportance float32 = 0.1
	// The power of a token's squared gradient that is its weight.
	tokenPower float32 = 0.7
	// The Hessian's diagonal grows by a share of itself: the first, and the second for each column to a token.
	baseDamping   float32 = 0.14
	sparseDamping float32 = 0.5
	// It also grows by this share of its median.
	floorDamping float32 = 0.15
	// The power of a column's cost over its size that is its scale.
	balancePower float32 = 0.25
	// How much of the drift that a regression finds is corrected, before a matrix and after it.
	inputTrust  float32 = 0.8
	outputTrust float32 = 0.8
	// With this many tokens for each column, only half of that is.
	halfTrustTokens float32 = 3
	// In polishing: the share of the last direction that stays, and that of a tensor's median curvature which is added.
	polishMomentum float32 = 0.6
	polishDamping  float32 = 0.3
)

// polishRate is the length of the first step. At 0.2 the gradient's noise undid the gain.
var polishRate float32 = 0.06
