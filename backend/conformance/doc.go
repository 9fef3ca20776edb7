// Package conformance holds the tests that every device must pass. They compare
// each operation, scheme and model family with plain float64 arithmetic.
package conformance
