package simd

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// PreferHugePages asks for the whole huge pages around some fresh memory. Generating
// streams every weight once for each token, and small pages would stall the prefetcher
// and the TLB every 4 kB. A refusal costs only speed.
func PreferHugePages(memory []byte) {
	const hugePage = 2 << 20
	start := uintptr(unsafe.Pointer(unsafe.SliceData(memory)))
	first, end := start&^(hugePage-1), (start+uintptr(len(memory))+hugePage-1)&^(hugePage-1)
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, first, end-first, unix.MADV_HUGEPAGE)
}
