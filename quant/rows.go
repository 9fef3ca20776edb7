package quant

import (
	"encoding/binary"
	"math"

	"gqtui/internal/simd"
)

// encodeRows encodes a scheme with a scale for each row, a row in each lane.
func (e *Encoder) encodeRows(dst Matrix, values []float32) error {
	r := dst.Scheme.rowwise
	batch := simd.Lanes * simd.CeilDiv(e.device.TileWeights(), simd.Lanes*dst.Cols)
	for from := 0; from < dst.Rows; from += batch {
		rows := dst.Slice(from, min(from+batch, dst.Rows))
		weights := values[from*dst.Cols:][:rows.Rows*dst.Cols]
		e.loadRows(rows.Scheme, weights, dst.Cols)
		switch {
		case r.perTensor:
			simd.Fill(e.Scales, e.options.Shared.scale)
			simd.Fill(e.Biases, e.options.Shared.bias)
		case e.options.Method == Search:
			e.weighColumns(dst.Cols, e.options.importanceOf)
			if err := e.searchRows(); err != nil {
				return err
			}
		case dst.Scheme == Ternary:
			e.scaleToMeanMagnitude(weights, dst.Cols)
		default:
			e.plainIntegerScaling(e.Scaling)
		}
		e.quantizeRows()
		e.writeRows(rows)
	}
	return nil
}

// loadRows makes each row one group. The kernels take four values at a time, so a
// row is padded with its first value, which changes no extreme.
func (e *Encoder) loadRows(scheme *Scheme, values []float32, cols int) {
	rows, width := len(values)/cols, simd.CeilDiv(cols, 16)*16
	e.rowBlocks = *scheme.blocks()
	e.rowBlocks.record, e.rowBlocks.group, e.rowBlocks.search = width, width, scheme.rowwise.search
	e.shape(&e.rowBlocks, simd.CeilDiv(rows, simd.Lanes), 1)
	if len(values) < e.weights() {
		e.padded = simd.Resize(e.padded, e.weights())
		clear(e.padded[rows*width:])
		for row := range rows {
			to := e.padded[row*width:][:width]
			simd.Fill(to[copy(to, values[row*cols:][:cols]):], to[0])
		}
		values = e.padded
	}
	e.load(values)
}

// weighColumns sets the importance of each column, and that of the padding to zero.
func (t *tile) weighColumns(cols int, importance func(col int) float32) {
	t.importance = t.work
	first := t.work[:t.record*simd.Lanes]
	for col := range cols {
		simd.Fill(first[col*simd.Lanes:][:simd.Lanes], importance(col))
	}
	clear(first[cols*simd.Lanes:])
	for panel := 1; panel < t.panels; panel++ {
		copy(t.work[panel*len(first):], first)
	}
}

// plainIntegerScaling is entrenar's rule.
func (t *tile) plainIntegerScaling(dst simd.Scaling) {
	if t.affine() {
		simd.AddScaled(dst.Scales, t.highs, t.lows, -1)
		copy(dst.Biases, t.lows)
	} else {
		simd.Abs(dst.Scales, t.peaks)
	}
	simd.Clamp(dst.Scales, dst.Scales, 1e-8, math.MaxFloat32)
	simd.DivideBy(dst.Scales, dst.Scales, t.grid.rounding.High)
	t.roundZeroPoints(dst)
}

// scaleToMeanMagnitude is BitNet's rule, for each row.
func (t *tile) scaleToMeanMagnitude(values []float32, cols int) {
	clear(t.Scales)
	for row := range len(values) / cols {
		simd.Abs(t.work[:cols], values[row*cols:])
		t.Scales[row] = max(simd.Sum(t.work[:cols])/float32(cols), 1e-5)
	}
}

// zeroPoints sets dst to the code that stands for zero in each row.
func (t *tile) zeroPoints(dst []float32, s simd.Scaling) {
	simd.Divide(dst, s.Biases, s.Scales)
	simd.Scale(dst, dst, -1)
	simd.BreakTiesOutward(dst, dst)
	simd.Round(dst, dst)
	simd.Clamp(dst, dst, 0, t.grid.rounding.High)
}

func (t *tile) roundZeroPoints(s simd.Scaling) {
	if t.affine() {
		t.zeroPoints(t.temp, s)
		simd.MulScaled(s.Biases, t.temp, s.Scales, -1)
	}
}

func (t *tile) searchRows() error {
	if !t.affine() {
		return t.searchScaling()
	}
	// Zero has a code, so the grid must reach it.
	simd.Clamp(t.lows, t.lows, -math.MaxFloat32, 0)
	simd.Clamp(t.highs, t.highs, 0, math.MaxFloat32)
	if err := t.fit(); err != nil {
		return err
	}
	t.reserveCandidates(2)
	t.plainIntegerScaling(t.candidate(0))
	t.copyToCandidate(1)
	t.roundZeroPoints(t.candidate(1))
	return t.runTrial(false)
}

// quantizeRows computes round(x/scale + zero point), with ties away from zero as entrenar has them.
func (t *tile) quantizeRows() {
	simd.DivideGroups(t.work, t.values, t.Scales, t.zeros, t.group, t.panels)
	if t.affine() {
		t.zeroPoints(t.energies, t.Scaling)
		simd.Spread(t.values, t.energies, t.group, t.panels)
		simd.Add(t.work, t.work, t.values)
	}
	simd.BreakTiesOutward(t.work, t.work)
	t.quantizeWork()
}

func (t *tile) writeRows(dst Matrix) {
	t.staged = simd.Resize(t.staged, t.weights())
	simd.Scatter(t.staged, t.record, t.fields[codeField], t.record/16, t.panels)
	for row := range dst.Rows {
		codes, out := t.staged[row*t.record:][:t.record], dst.Slice(row, row+1)
		if dst.Scheme.rowwise.storedBits == 8 {
			for i := 0; i < len(codes) && dst.Scheme.rowwise.isSigned(); i += 8 {
				putEight(codes[i:], eight(codes[i:])^0x80*eachByte)
			}
			copy(out.Data, codes)
			continue
		}
		clear(codes[dst.Cols:])
		for i := range out.Data {
			// The product gathers four 2-bit codes in its top byte.
			out.Data[i] = byte(binary.LittleEndian.Uint32(codes[4*i:]) * 0x01041040 >> 24)
		}
	}
	copyBits(dst.Scales, t.Scales)
	if t.affine() {
		t.zeroPoints(t.temp, t.Scaling)
		simd.EncodeInt(t.fields[biasField], t.temp, 0)
		copyBits(dst.Biases, t.fields[biasField])
	}
}
