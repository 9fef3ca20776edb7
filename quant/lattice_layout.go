package quant

import (
	"encoding/binary"
	"math/bits"
)

// A latticeLayout says where the bits of a block lie. It serves packing and unpacking alike.
type latticeLayout struct {
	points field // an index for each point
	signs  field // a value for each octet
	steps  field // for each group, half its odd count of units
	unit   field
}

// inFours packs values four at a time, into runs that start some bytes apart.
func inFours(offset, width, bytes int) part {
	return part{width, func(i int) int { return 8*(offset+i/4*bytes) + i%4*width }}
}

// after moves a part up by some bits.
func after(skipped int, p part) part {
	return part{p.width, func(i int) int { return p.position(i) + skipped }}
}

func topNibble(offset int) part { return after(4, packed(offset, 4)) }

// A place is the bits of one value that lie in one byte.
type place struct {
	value, offset uint8
	low, shift    uint8 // where they start in the value, and in the byte
	mask          uint8 // in the byte
}

// latticeValues are the values of a block's fields, one field after another.
type latticeValues [128]uint16

// Where each field starts in latticeValues, after up to 64 points.
const signsAt, stepsAt, unitAt = 64, 96, 112

// latticePlaces is a layout as single steps.
type latticePlaces []place

func (l *latticeFormat) compilePlaces() latticePlaces {
	var places latticePlaces
	add := func(f field, first, count int) {
		low := 0
		for _, part := range f.parts {
			for i := range count {
				for done := 0; done < part.width; {
					at := part.position(i) + done
					width := min(part.width-done, 8-at%8)
					places = append(places, place{uint8(first + i), uint8(at / 8), uint8(low + done), uint8(at % 8), uint8((1<<width - 1) << (at % 8))})
					done += width
				}
			}
			low += part.width
		}
	}
	add(l.layout.points, 0, latticeBlock/l.dimension)
	add(l.layout.signs, signsAt, latticeBlock/8)
	add(l.layout.steps, stepsAt, latticeBlock/l.group)
	add(l.layout.unit, unitAt, 1)
	return places
}

// expand writes a block in its carrier's form.
func (l *latticeFormat) expand(dst, block []byte) {
	var values latticeValues
	for _, p := range l.places() {
		values[p.value&127] |= uint16(block[p.offset]&p.mask) >> (p.shift & 7) << (p.low & 15)
	}
	binary.LittleEndian.PutUint16(dst, values[unitAt])
	for i := range latticeBlock / l.group {
		dst[expandedSteps+i] = byte(2*values[stepsAt+i] + 1)
	}
	points := l.points()
	for i := range latticeBlock / 8 {
		codes := points[values[i]]
		if l.dimension == 4 {
			codes = points[values[2*i]] | points[values[2*i+1]]<<16
		}
		binary.LittleEndian.PutUint32(dst[expandedCodes+4*i:], codes|spreadToNibbles(l.signs.complete(uint32(values[signsAt+i])))<<3)
	}
}

// contract undoes expand.
func (l *latticeFormat) contract(dst, expanded []byte) {
	var values latticeValues
	values[unitAt] = binary.LittleEndian.Uint16(expanded)
	for i := range latticeBlock / l.group {
		values[stepsAt+i] = uint16(expanded[expandedSteps+i] / 2)
	}
	indexes := l.indexes()
	for i := range latticeBlock / 8 {
		codes := binary.LittleEndian.Uint32(expanded[expandedCodes+4*i:])
		values[signsAt+i] = uint16(gatherFromNibbles(codes & topBits >> 3))
		if codes &^= topBits; l.dimension == 4 {
			values[2*i], values[2*i+1] = indexes[uint16(codes)], indexes[codes>>16]
		} else {
			values[i] = indexes[pointKey(codes)]
		}
	}
	clear(dst)
	for _, p := range l.places() {
		dst[p.offset] |= byte(values[p.value&127]>>(p.low&15)<<(p.shift&7)) & p.mask
	}
}

// topBits are the signs in a word of eight codes.
const topBits = 0x88888888

// complete returns an octet's eight signs from those that are stored.
func (r signRule) complete(stored uint32) uint32 {
	switch r {
	case freeSigns:
		return stored
	case evenSigns:
		return stored | uint32(bits.OnesCount32(stored)&1)<<7
	default:
		return 0xff * stored
	}
}

// spreadToNibbles moves bit i of a byte to bit 4i, and gatherFromNibbles moves it back.
func spreadToNibbles(b uint32) uint32 {
	b = (b | b<<12) & 0x000f000f
	b = (b | b<<6) & 0x03030303
	return (b | b<<3) & 0x11111111
}

func gatherFromNibbles(b uint32) uint32 {
	b = (b | b>>3) & 0x03030303
	b = (b | b>>6) & 0x000f000f
	return (b | b>>12) & 0xff
}
