package simd

import (
	"math/bits"
	"slices"
)

// A pairSet holds pairs of halves: on each side, a bit for each partner of each half.
type pairSet [2][halfSlots]halfSet

type halfSet [2]uint64

func (s *halfSet) add(half int)    { s[half/64] |= 1 << (half % 64) }
func (s *halfSet) remove(half int) { s[half/64] &^= 1 << (half % 64) }

func (s *halfSet) shared(other *halfSet) int {
	return bits.OnesCount64(s[0]&other[0]) + bits.OnesCount64(s[1]&other[1])
}

func (p *pairSet) add(low, high int) {
	p[0][low].add(high)
	p[1][high].add(low)
}

// A rectangle is some low halves and some high halves, of which every pair is a point.
type rectangle [2][]int

// cover returns few rectangles that together hold every pair.
func (p *pairSet) cover() (cover []rectangle) {
	uncovered := *p
	for low := range halfSlots {
		for high := range halfSlots {
			var seed halfSet
			if seed.add(high); uncovered[0][low].shared(&seed) > 0 {
				cover = append(cover, p.grow(low, high, &uncovered))
			}
		}
	}
	return cover
}

// grow starts from one pair, and adds whichever half covers the most pairs anew.
func (p *pairSet) grow(low, high int, uncovered *pairSet) (r rectangle) {
	var members [2]halfSet
	join := func(side, half int) {
		r[side] = append(r[side], half)
		members[side].add(half)
		for _, partner := range r[1-side] {
			uncovered[side][half].remove(partner)
			uncovered[1-side][partner].remove(half)
		}
	}
	join(0, low)
	join(1, high)
	for {
		var bestSide, bestHalf, bestMerit int
		for side := range r {
			for half := 0; half < halfSlots && len(r[side]) < rectangleSide; half++ {
				others := &members[1-side]
				if p[side][half].shared(others) < len(r[1-side]) || slices.Contains(r[side], half) {
					continue
				}
				// Between equals, prefer the half that leaves most room to grow.
				merit := uncovered[side][half].shared(others)*halfSlots + uncovered[side][half].shared(&uncovered[side][r[side][0]])
				if merit > bestMerit {
					bestSide, bestHalf, bestMerit = side, half, merit
				}
			}
		}
		if bestMerit == 0 {
			return r
		}
		join(bestSide, bestHalf)
	}
}
