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
	m := j.w.rowsFrom(firstRow, simd.StripWidth())
	for row := range j.x.rows {
		rowProducts[m.Scheme](dst.From(row, 0).Values[:m.Rows], m.Data, j.x.row(row))
	}
}

// mulDecoded works in float32 throughout.
func mulDecoded(j *productJob, scratch *scratch, dst simd.View, firstRow int) {
	// A slab of a strip this deep stays in cache while every row of activations passes.
	const slab = 512
	cols := j.w.cols
	strip := scratch.newStrip(simd.RoundUp(cols, simd.ChunkCols))
	for col := 0; col < strip.Pitch; col += simd.Lanes {
		j.w.decodePanel(strip.From(0, col), firstRow+col, scratch)
	}
	for row := range j.x.rows {
		clear(dst.From(row, 0).Values[:strip.Pitch])
	}
	for first := 0; first < cols; first += slab {
		simd.MulStrip(dst, j.x.From(0, first), strip.From(first, 0), j.x.rows, min(slab, cols-first))
	}
}

// mulPairs multiplies bfloats by bfloats, two to a word.
func mulPairs(j *productJob, scratch *scratch, dst simd.View, firstRow int) {
	words := j.w.cols / 2
	strip := scratch.newStrip(words)
	stored := simd.Cast[float32](j.w.rowsFrom(firstRow, strip.Pitch).Data)
	if len(stored) < strip.Pitch*words {
		scratch.rows = simd.Resize(scratch.rows, strip.Pitch*words)
		clear(scratch.rows[copy(scratch.rows, stored):])
		stored = scratch.rows
	}
	for col := 0; col < strip.Pitch; col += simd.Lanes {
		simd.Gather(simd.Cast[uint32](strip.Values[col:]), strip.Pitch, stored[col*words:], 4*words, words/4, 1)
	}
	// The next strip comes from memory bit by bit, while the tiles compute.
	next, tiles := j.w.rowsFrom(firstRow+strip.Pitch, strip.Pitch).Data, simd.CeilDiv(j.x.rows, simd.TileRows)
	for tile := range tiles {
		from, to := portion(len(next), tile, tiles)
		simd.Prefetch(next[from:to])
		simd.MulTileBF16(dst.From(tile*simd.TileRows, 0), j.x.pairs.From(tile*simd.TileRows, 0), strip, words)
	}
}

// rowsFrom returns up to count rows of a matrix that is not in panels.
func (w *weights) rowsFrom(first, count int) quant.Matrix {
	return w.matrix.Slice(min(first, w.rows), min(first+count, w.rows))
}

func (s *scratch) newStrip(depth int) simd.View {
	s.strip = simd.Resize(s.strip, depth*simd.StripWidth())
	return simd.View{Values: s.strip, Pitch: simd.StripWidth()}
}

// decodePanel writes a vector for each column, of Lanes rows. Rows past the last are zeros.
func (w *weights) decodePanel(dst simd.View, firstRow int, scratch *scratch) {
	if w.panels != nil {
		scratch.Decode(dst, w.panels, firstRow/simd.Lanes)
		return
	}
	m := w.rowsFrom(firstRow, simd.Lanes)
	scratch.rows = simd.Resize(scratch.rows, simd.Lanes*w.cols+4)
	m.Decode(scratch.rows)
	clear(scratch.rows[m.Rows*w.cols:])
	simd.Gather(simd.Cast[uint32](dst.Values), dst.Pitch, scratch.rows, 4*w.cols, simd.CeilDiv(w.cols, 4), 1)
}
