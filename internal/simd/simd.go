// Package simd holds gqtui's vector kernels, for AVX-512, AVX2, NEON and plain
// Go. The generator in gen describes each one once.
//
// Most kernels work on panels. A panel is Lanes independent records, such as
// blocks of weights or rows of a matrix, interleaved word by word, so that each
// lane of a vector follows one record and no sum crosses lanes. Gather and Scatter
// convert to and from that order. Counts must be positive.
package simd

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"unsafe"
)

//go:generate go run ./gen

// An InstructionSet is a family of kernels.
type InstructionSet int

// The instruction sets, each architecture's in rising order of speed.
const (
	Portable InstructionSet = iota
	AVX2                    // with FMA and F16C
	AVX512                  // with BW, DQ, VL and VNNI
	NEON                    // with the dot product extension
)

// MaxLanes is the width of the widest vector.
const MaxLanes = 16

var (
	active InstructionSet
	// Lanes is how many 32-bit values a vector of the active set holds. Only Use changes it.
	Lanes int
)

func (s InstructionSet) String() string {
	return [...]string{"portable", "avx2", "avx512", "neon"}[s]
}

// The best set is active, unless GQTUI_SIMD names another that this machine has.
func init() {
	set, _ := chosen()
	Use(set)
}

// CheckSetting fails if GQTUI_SIMD names no set that this machine has.
func CheckSetting() error {
	_, err := chosen()
	return err
}

func chosen() (InstructionSet, error) {
	sets, name := Supported(), strings.TrimSpace(os.Getenv("GQTUI_SIMD"))
	if i := slices.IndexFunc(sets, func(s InstructionSet) bool { return strings.EqualFold(s.String(), name) }); i >= 0 {
		return sets[i], nil
	} else if name != "" {
		return sets[len(sets)-1], fmt.Errorf("GQTUI_SIMD is %q, and this machine has %v; name one of those, or unset it", name, sets)
	}
	return sets[len(sets)-1], nil
}

// Active returns the set in use.
func Active() InstructionSet { return active }

// Use switches to one of the Supported sets. No kernel may be running, and no
// panel made before is valid after.
func Use(set InstructionSet) {
	active, Lanes = set, [...]int{1, 8, 16, 4}[set]
}

// An Element is a type that kernels may treat as plain bytes.
type Element interface {
	byte | uint16 | uint32 | float32
}

// Bytes returns the memory of a slice.
func Bytes[T Element](s []T) []byte { return Cast[byte](s) }

// Cast returns the memory of a slice as elements of another type.
func Cast[To, From Element](s []From) []To {
	var from From
	var to To
	return unsafe.Slice((*To)(address(s)), uintptr(len(s))*unsafe.Sizeof(from)/unsafe.Sizeof(to))
}

// Resize returns a slice of the given length with undefined contents, reusing the
// buffer if it can. New memory starts on a cache line, so that no vector straddles two.
func Resize[T Element](buffer []T, length int) []T {
	if cap(buffer) >= length {
		return buffer[:length]
	}
	const line = 64
	buffer = make([]T, length+line)
	skip := int(-uintptr(address(buffer)) % line / unsafe.Sizeof(buffer[0]))
	return buffer[skip : skip+length]
}

// Fill sets every element of x.
func Fill(x []float32, value float32) {
	for i := range x {
		x[i] = value
	}
}

func address[T any](s []T) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(s)) }
