package simd

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

// Any permutation of a record's bits, at any record size, must match doing it bit by bit.
func FuzzGatherShuffleScatter(f *testing.F) {
	for _, size := range []uint8{1, 2, 15, 16, 17, 34, 210} {
		f.Add(uint64(size), size)
	}
	f.Fuzz(func(t *testing.T, seed uint64, size uint8) {
		const records = 2 * MaxLanes
		stride, random := max(int(size), 1), rand.New(rand.NewPCG(seed, 0))
		quads := (stride + 15) / 16
		var moves []BitMove
		for from, to := range random.Perm(8 * stride) {
			moves = append(moves, BitMove{from, to, random.IntN(2) == 0})
		}
		src, want := make([]byte, records*stride+16), make([]byte, records*stride)
		for i := range src {
			src[i] = byte(random.Uint32())
		}
		for record := range records {
			for _, move := range moves {
				if set := src[record*stride+move.From/8]>>(move.From%8)&1 == 1; set != move.Invert {
					want[record*stride+move.To/8] |= 1 << (move.To % 8)
				}
			}
		}
		onEachSet(t, func(t *testing.T) {
			panels := records / Lanes
			before, after, got := make([]uint32, records*4*quads), make([]uint32, records*4*quads), make([]byte, len(src))
			Gather(before, Lanes, src, stride, quads, panels)
			NewShuffle(4*quads, 4*quads, moves).Apply(after, before, panels)
			Scatter(got, stride, after, quads, panels)
			if !bytes.Equal(got[:len(want)], want) {
				t.Errorf("records of %d bytes differ", stride)
			}
		})
	})
}
