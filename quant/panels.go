package quant

import "gqtui/internal/simd"

// Panels is a matrix laid out for the integer products: the same codes and scales, at
// about their stored width, with simd.Lanes rows interleaved in each panel. Rows past
// the last are zeros.
type Panels struct {
	Rows, Cols int
	Chunks     int // in a row; the last may be padded
	ChunkBytes int // what a chunk of a panel takes, with its share of the scales
	Form       simd.CodeForm
	// Multipliers holds, for each row, what its products must still be multiplied by. It may be nil.
	Multipliers []float32

	format    *blockFormat
	number    *numberFormat // of the scales as they are kept here
	records   int           // in a row
	sideWords int           // what a panel's scales take, and its biases
	words     []uint32      // for each panel: scales, biases if any, codes
}

// NewPanels returns empty panels for a matrix, or nil if its values must take the float path.
func NewPanels(scheme *Scheme, rows, cols int) *Panels {
	if scheme.IsFloat() || rows*cols == 0 {
		return nil
	}
	f := scheme.blocks()
	if f.grid == e4m3Grid || cols%f.record != 0 && scheme.carrier == nil {
		return nil
	}
	p := &Panels{Rows: rows, Cols: cols, Form: f.codeForm(), format: f, number: f.number, records: simd.CeilDiv(cols, f.record)}
	p.Chunks = p.records * f.record / simd.ChunkCols
	if p.number.narrow == nil {
		p.number = bfloats // which holds every 8-bit float
	}
	sideBytes := p.groups() * p.number.bits / 8
	if f.steps != nil {
		sideBytes = p.groups() + 2*p.records
	}
	p.sideWords = simd.CeilDiv(sideBytes, 4) * simd.Lanes
	p.ChunkBytes = 4 * p.panelWords() / p.Chunks
	// Products take panels in pairs and more.
	panels := simd.CeilDiv(rows, simd.StripWidth()) * simd.StripWidth() / simd.Lanes
	p.words = simd.Resize(p.words, panels*p.panelWords())
	simd.PreferHugePages(simd.Bytes(p.words))
	return p
}

func (f *blockFormat) codeForm() simd.CodeForm {
	return simd.CodeForm{Bits: f.grid.bits, Group: min(f.group, simd.ChunkCols), Grid: &f.grid.decoding}
}

func (f *blockFormat) compileInterleaver() simd.Shuffle {
	form := f.codeForm()
	var moves []simd.BitMove
	for col := range f.record {
		for bit := range form.Bits {
			to := col/simd.ChunkCols*32*form.Bits + form.Position(col%simd.ChunkCols, bit)
			moves = append(moves, simd.BitMove{From: 8*col + bit, To: to})
		}
	}
	return simd.NewShuffle(f.record*form.Bits/32, f.fieldWords(codeField), moves)
}

func (p *Panels) groups() int    { return p.records * p.format.groups() }
func (p *Panels) codeWords() int { return p.Chunks * p.Form.Bits * simd.Lanes }

func (p *Panels) panelWords() int {
	if p.format.affine() {
		return 2*p.sideWords + p.codeWords()
	}
	return p.sideWords + p.codeWords()
}

// Codes returns a panel's codes, in the layout of Form.
func (p *Panels) Codes(panel int) []uint32 {
	end := (panel + 1) * p.panelWords()
	return p.words[end-p.codeWords() : end]
}

// side returns the memory of a panel's scales or biases: numbers, or steps and then units.
func (p *Panels) side(panel, field int) []byte {
	return simd.Bytes(p.words[panel*p.panelWords()+(field-scaleField)*p.sideWords:][:p.sideWords])
}

// Fill transcodes rows, once each. The first must start a panel.
func (p *Panels) Fill(firstRow int, m Matrix) {
	withDecoder(func(d *decoder) {
		for from := 0; from < m.Rows; from += simd.Lanes {
			panel := (firstRow + from) / simd.Lanes
			d.shape(p.format, p.records, 1)
			d.readRows(m.Slice(from, min(from+simd.Lanes, m.Rows)).carried(&d.carried))
			p.format.interleaver().Apply(p.Codes(panel), d.fields[codeField], p.records)
			d.eachSide(func(s side) { p.fillSide(p.side(panel, s.field), s) })
		}
	})
	if len(m.Global) == 0 && p.format.grid.unit == 1 {
		return
	}
	if p.Multipliers == nil {
		p.Multipliers = make([]float32, len(p.words)/p.panelWords()*simd.Lanes)
		simd.Fill(p.Multipliers, 1)
	}
	for row := range m.Rows {
		p.Multipliers[firstRow+row] = p.format.grid.unit * m.GlobalAt(row)
	}
}

func (p *Panels) fillSide(dst []byte, s side) {
	if s.steps == nil {
		p.number.narrow(dst[:len(s.values)*p.number.bits/8], s.values)
		return
	}
	for i, step := range s.fields[s.field] {
		dst[i] = byte(step)
	}
	units := simd.Cast[uint16](dst[len(s.values):])
	for i, unit := range s.unitCodes() {
		units[i] = uint16(unit)
	}
}

// An Expansion is the scales of some consecutive panels, as floats.
type Expansion struct {
	simd.PanelScales
	biases, narrow []float32
}

// Expand decodes the scales of count panels.
func (p *Panels) Expand(dst *Expansion, first, count int) {
	length := p.Chunks * simd.ChunkCols / p.Form.Group * simd.Lanes
	dst.Scales = simd.Resize(dst.Scales, count*length)
	// A symmetric format's unsigned codes lie above its levels by the code of zero.
	dst.Biases, dst.BiasFactor = dst.Scales, -p.Form.Grid.Zero
	if p.format.affine() {
		dst.biases = simd.Resize(dst.biases, count*length)
		dst.Biases, dst.BiasFactor = dst.biases, 1
	}
	for i := range count {
		p.expandSide(dst.Scales[i*length:][:length], p.side(first+i, scaleField), &dst.narrow)
		if p.format.affine() {
			p.expandSide(dst.Biases[i*length:][:length], p.side(first+i, biasField), &dst.narrow)
		}
	}
}

func (p *Panels) expandSide(dst []float32, stored []byte, scratch *[]float32) {
	switch f := p.format; {
	case f.steps != nil:
		simd.ExpandScales(dst, stored, stored[len(dst):], f.steps.Zero, f.groups(), p.records)
	case f.group == p.Form.Group:
		p.number.widen(dst, stored)
	default:
		*scratch = simd.Resize(*scratch, p.groups()*simd.Lanes)
		p.number.widen(*scratch, stored)
		simd.Spread(dst, *scratch, f.group/p.Form.Group, p.groups())
	}
}

// A PanelDecoder is the scratch memory for decoding panels.
type PanelDecoder struct {
	Expansion
	codes  []uint32
	zeros  []float32 // never written
	levels simd.Grid
}

// Decode writes a panel's weights, without their Multipliers: a vector for each column, padding included.
func (d *PanelDecoder) Decode(dst simd.View, p *Panels, panel int) {
	p.Expand(&d.Expansion, panel, 1)
	d.codes = simd.Resize(d.codes, p.Chunks*simd.ChunkCols/4*simd.Lanes)
	p.Form.Unpack(d.codes, p.Codes(panel), p.Chunks)
	biases := d.Biases
	if !p.format.affine() {
		d.zeros = simd.Resize(d.zeros, len(d.Scales))
		biases = d.zeros
	}
	// Unpacking has looked up any table.
	d.levels = simd.Grid{Kind: simd.Integers, Zero: p.Form.Grid.Zero}
	d.levels.Dequantize(dst.Values, dst.Pitch, d.codes, d.Scales, biases, simd.Groups{Size: p.Form.Group, Vectors: len(d.Scales) / simd.Lanes})
}
