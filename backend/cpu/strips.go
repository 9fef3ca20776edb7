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
			p.Form.MulPanel(dst.From(row, col).Values, p.Codes(panel), &scratch.PanelScales, j.x.recordsFrom(row), p.Chunks)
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

// mulDecoded works in float32 throughout.
func mulDecoded(j *productJob, scratch *scratch, dst simd.View, firstRow int) {
	// A slab of the strip this deep stays in cache while every row of activations passes.
	const slab = 512
	width, cols := simd.StripWidth(), j.w.cols
	scratch.strip = simd.Resize(scratch.strip, roundUp(cols, simd.ChunkCols)*width)
	strip := simd.View{Values: scratch.strip, Pitch: width}
	for col := 0; col < width; col += simd.Lanes {
		j.w.decodePanel(strip.From(0, col), firstRow+col, scratch)
	}
	for row := range j.x.rows {
		clear(dst.From(row, 0).Values[:width])
	}
	for first := 0; first < cols; first += slab {
		simd.MulStrip(dst, j.x.From(0, first), strip.From(first, 0), j.x.rows, min(slab, cols-first))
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
