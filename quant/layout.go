package quant

import "gqtui/internal/simd"

// The fields of a block.
const (
	codeField      = iota // one for each weight
	scaleField            // one for each group: a number, or a count of units
	biasField             // likewise
	scaleUnitField        // one for the block, where its groups count units
	biasUnitField
	fieldCount
)

// A layout says where the bits of each field lie. It serves packing and unpacking alike.
type layout [fieldCount]field

// A field is a run of values in one plane.
type field struct {
	plane  int
	parts  []part // a value's bits, lowest first
	invert uint32 // bits that are stored inverted, which makes a signed code unsigned
}

// A part is some adjacent bits of each value of a field.
type part struct {
	width    int
	position func(index int) int // in bits from the start of the record
}

func inData(parts ...part) field { return field{plane: dataPlane, parts: parts} }

func (f field) inverting(bits uint32) field {
	f.invert = bits
	return f
}

// spaced puts values a number of bits apart, from a byte on.
func spaced(offset, width, bits int) part {
	return part{width, func(i int) int { return 8*offset + i*bits }}
}

// packed puts values one after another, from the low bits of a byte on.
func packed(offset, width int) part { return spaced(offset, width, width) }

// striped puts run values in the low bits of run bytes, the next run in the bits
// above, and so on until those bytes are full.
func striped(offset, width, run int) part {
	slots := 8 / width
	return part{width, func(i int) int { return 8*(offset+i/(run*slots)*run+i%run) + i/run%slots*width }}
}

// moves lists how count values reach slots of slotBits bits each.
func (f field) moves(count, slotBits int) []simd.BitMove {
	var moves []simd.BitMove
	for i := range count {
		bit := 0
		for _, part := range f.parts {
			for offset := range part.width {
				moves = append(moves, simd.BitMove{From: part.position(i) + offset, To: i*slotBits + bit, Invert: f.invert>>bit&1 != 0})
				bit++
			}
		}
	}
	return moves
}

// A packer moves one field between a plane's records and its own array.
type packer struct {
	field, plane int
	pack, unpack simd.Shuffle
}

func (f *blockFormat) compilePackers() []packer {
	var packers []packer
	for index, field := range f.layout {
		if field.parts == nil {
			continue
		}
		fieldWords, planeWords := f.fieldWords(index), 4*quads(f.recordBytes[field.plane])
		moves := field.moves(fieldWords, 32)
		if index == codeField {
			moves = field.moves(f.record, 8)
		}
		unpack := simd.NewShuffle(fieldWords, planeWords, moves)
		for i, move := range moves {
			moves[i].From, moves[i].To = move.To, move.From
		}
		packers = append(packers, packer{index, field.plane, simd.NewShuffle(planeWords, fieldWords, moves), unpack})
	}
	return packers
}

// quads returns how many of Gather's 16-byte units cover a record.
func quads(bytes int) int { return simd.CeilDiv(bytes, 16) }
