package simd

import (
	"runtime"

	"golang.org/x/sys/cpu"
)

// HasBF16 reports whether MulTileBF16 is faster than MulStrip.
func HasBF16() bool { return active == AVX512 && cpu.X86.HasAVX512BF16 }

// Supported lists the sets that this machine can run, the fastest last.
func Supported() []InstructionSet {
	sets := []InstructionSet{Portable}
	x86 := &cpu.X86
	if x86.HasAVX2 && x86.HasFMA && x86.HasF16C && runtime.GOARCH == "amd64" {
		sets = append(sets, AVX2)
		if x86.HasAVX512BW && x86.HasAVX512DQ && x86.HasAVX512VL && x86.HasAVX512VNNI {
			sets = append(sets, AVX512)
		}
	}
	if cpu.ARM64.HasASIMDDP {
		sets = append(sets, NEON)
	}
	return sets
}
