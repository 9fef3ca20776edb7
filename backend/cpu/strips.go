package cpu

import (
	"gqtui/internal/simd"
	"gqtui/quant"
)

// Each function here multiplies a job's activations by one strip of weights.

// mulPacked reads each weight once, as it is stored.
func mulPacked(j *productJob, scratch *scratch, dst simd.View, firstRow int) {
	p := j.w.panels
	for col := 0; col < simd.StripWidth(); col += simd.Lanes {
		panel := (firstRow + col) / simd.Lanes
		p.Expand(&scratch.Expansion, panel, 1)
		for row := range j.x.rows {
			p.Form.MulPanel(dst.From(row, col).Values, p.Codes(panel), &scratch.PanelScales, j.x.recordsFrom(row), p.Chunks, p.ChunkBytes)
		}
	}
}

// mulUnpacked widens codes to bytes, for many rows of activations to share.
func mulUnpacked(j *productJob, scratch *scratch, dst simd.View, firstRow int) {
	p, panels := j.w.panels, simd.IntTilePanels()
	panelWords := p.Chunks * simd.ChunkCols / 4 * simd.Lanes
	scratch.codes = simd.Resize(scratch.codes, panels*panelWords)
	for col := 0; col < simd.StripWidth(); col += panels * simd.Lanes {
		first := (firstRow + col) / simd.Lanes
		p.Expand(&scratch.Expansion, first, panels)
		for i := range panels {
			p.Form.Unpack(scratch.codes[i*panelWords:], p.Codes(first+i), p.Chunks)
		}
		for row := 0; row < j.x.rows; row += simd.IntTileRows() {
			p.Form.MulTile(dst.From(row, col), scratch.codes, &scratch.PanelScales, j.x.recordsFrom(row), p.Chunks)
		}
	}
}

var rowProducts = map[*quant.Scheme]func(dst []float32, weights []byte, x []float32){
	quant.F32: simd.MulRowsF32, quant.F16: simd.MulRowsF16, quant.BF16: simd.MulRowsBF16,
}

// mulInPlace reads float weights where they lie.
func mulInPlace(j *productJob, _ *scratch, dst simd.View, firstRow int) {
	m := j.w.matrix.Slice(firstRow, min(firstRow+simd.StripWidth(), j.w.rows))
	for row := range j.x.rows {
		rowProducts[m.Scheme](dst.From(row, 0).Values[:m.Rows], m.Data, j.x.row(row))
	}
}

// A slab of a strip this deep stays in cache while every row of activations passes.
const slab = 512

// mulDecoded works in float32 throughout.
func mulDecoded(j *productJob, scratch *scratch, dst simd.View, firstRow int) {
	cols := j.w.cols
	strip := scratch.newStrip(roundUp(cols, simd.ChunkCols))
	for col := 0; col < strip.Pitch; col += simd.Lanes {
		j.w.decodePanel(strip.From(0, col), firstRow+col, scratch)
	}
	clearStrip(dst, j.x.rows)
	for first := 0; first < cols; first += slab {
		simd.MulStrip(dst, j.x.From(0, first), strip.From(first, 0), j.x.rows, min(slab, cols-first))
	}
}

// mulPairs multiplies bfloats by bfloats, two to a word.
func mulPairs(j *productJob, scratch *scratch, dst simd.View, firstRow int) {
	rows, words := paddedRows(j.x.rows), j.w.cols/2
	strip := scratch.newStrip(slab)
	stored := simd.Cast[float32](j.w.matrix.Slice(firstRow, min(firstRow+strip.Pitch, j.w.rows)).Data)
	if len(stored) < strip.Pitch*words {
		scratch.rows = simd.Resize(scratch.rows, strip.Pitch*words)
		clear(scratch.rows[copy(scratch.rows, stored):])
		stored = scratch.rows
	}
	clearStrip(dst, rows)
	for first := 0; first < words; first += slab {
		depth := min(slab, words-first)
		for col := 0; col < strip.Pitch; col += simd.Lanes {
			simd.Gather(simd.Cast[uint32](strip.Values[col:]), strip.Pitch, stored[col*words+first:], 4*words, depth/4, 1)
		}
		simd.MulStripBF16(dst, j.x.pairs.From(0, first), strip, rows, depth)
	}
}

func (s *scratch) newStrip(depth int) simd.View {
	s.strip = simd.Resize(s.strip, depth*simd.StripWidth())
	return simd.View{Values: s.strip, Pitch: simd.StripWidth()}
}

func clearStrip(dst simd.View, rows int) {
	for row := range rows {
		clear(dst.From(row, 0).Values[:simd.StripWidth()])
	}
}

// decodePanel writes a vector for each column, of Lanes rows. Rows past the last are zeros.
func (w *weights) decodePanel(dst simd.View, firstRow int, scratch *scratch) {
	if w.panels != nil {
		scratch.Decode(dst, w.panels, firstRow/simd.Lanes)
		return
	}
	m := w.matrix.Slice(min(firstRow, w.rows), min(firstRow+simd.Lanes, w.rows))
	scratch.rows = simd.Resize(scratch.rows, simd.Lanes*w.cols+4)
	m.Decode(scratch.rows)
	clear(scratch.rows[m.Rows*w.cols:])
	simd.Gather(simd.Cast[uint32](dst.Values), dst.Pitch, scratch.rows, 4*w.cols, ceilDiv(w.cols, 4), 1)
}
