package quant

import "gqtui/internal/simd"

// blocks is some panels of records, unpacked: one record in each vector lane.
type blocks struct {
	*blockFormat
	panels int
	global float32

	fields [fieldCount][]uint32
	simd.Scaling
	// units holds, for each group, what its scale's and its bias's steps count.
	units simd.Scaling

	planes [planeCount][]uint32 // records as stored, interleaved
	staged []byte
	spare  []float32
}

// shape readies b for a number of panels. Its contents are undefined, except that symmetric formats have zero biases.
func (b *blocks) shape(f *blockFormat, panels int, global float32) {
	b.blockFormat, b.panels, b.global = f, panels, global
	records := panels * simd.Lanes
	for i := range b.fields {
		b.fields[i] = simd.Resize(b.fields[i], records*f.fieldWords(i))
	}
	for i := range b.planes {
		b.planes[i] = simd.Resize(b.planes[i], records*4*quads(f.recordBytes[i]))
	}
	resizeAll(records*f.groups(), &b.Scales, &b.Biases, &b.units.Scales, &b.units.Biases, &b.spare)
	clear(b.Biases)
}

func resizeAll(length int, arrays ...*[]float32) {
	for _, array := range arrays {
		*array = simd.Resize(*array, length)
	}
}

func (b *blocks) weights() int { return b.panels * simd.Lanes * b.record }

func (b *blocks) groupShape() simd.Groups {
	return simd.Groups{Size: b.group, Vectors: b.panels * b.groups()}
}

// toLanes interleaves a value for each weight, and fromLanes undoes it.
func (b *blocks) toLanes(dst, src []float32) {
	simd.Gather(simd.Cast[uint32](dst), simd.Lanes, src, 4*b.record, b.record/4, b.panels)
}

func (b *blocks) fromLanes(dst, src []float32) {
	simd.Scatter(dst, 4*b.record, simd.Cast[uint32](src), b.record/4, b.panels)
}

// A run is consecutive whole blocks of a matrix, without regard to its rows.
type run [planeCount][]byte

func (m Matrix) run(first, count int) run {
	r := run{m.Data, m.Scales, m.Biases}
	for plane, bytes := range m.Scheme.blockBytes {
		r[plane] = r[plane][first/m.Scheme.Block*bytes:][:count/m.Scheme.Block*bytes]
	}
	return r
}

// stage returns a copy of stored with zeros up to length and room for Gather's last quad.
func (b *blocks) stage(stored []byte, length int) []byte {
	b.staged = simd.Resize(b.staged, length+16)
	clear(b.staged[copy(b.staged, stored):])
	return b.staged
}

// read unpacks a run, which may end before the panels do.
func (b *blocks) read(r run) {
	for plane, bytes := range b.recordBytes {
		if bytes > 0 {
			simd.Gather(b.planes[plane], simd.Lanes, b.stage(r[plane], b.panels*simd.Lanes*bytes), bytes, quads(bytes), b.panels)
		}
	}
	b.unpack()
}

// readRows unpacks up to Lanes rows, each into its own lane, with a panel for each record of a row.
func (b *blocks) readRows(m Matrix) {
	r := run{m.Data, m.Scales, m.Biases}
	for plane, bytes := range b.recordBytes {
		if bytes == 0 {
			continue
		}
		staged := b.stage(r[plane], b.panels*simd.Lanes*bytes)
		for i := range b.panels {
			simd.Gather(b.planes[plane][i*4*quads(bytes)*simd.Lanes:], simd.Lanes, staged[i*bytes:], b.panels*bytes, quads(bytes), 1)
		}
	}
	b.unpack()
}

func (b *blocks) unpack() {
	for _, p := range b.packers() {
		clear(b.fields[p.field])
		p.unpack.Apply(b.fields[p.field], b.planes[p.plane], b.panels)
	}
	b.decodeScaling()
}

// write packs the fields into a run, dropping the records past its end.
func (b *blocks) write(r run) {
	for _, plane := range b.planes {
		clear(plane)
	}
	for _, p := range b.packers() {
		p.pack.Apply(b.planes[p.plane], b.fields[p.field], b.panels)
	}
	for plane, bytes := range b.recordBytes {
		if bytes > 0 {
			b.staged = simd.Resize(b.staged, b.panels*simd.Lanes*bytes+16)
			simd.Scatter(b.staged, bytes, b.planes[plane], quads(bytes), b.panels)
			copy(r[plane], b.staged)
		}
	}
}

// dequantize writes the weights in lane order.
func (b *blocks) dequantize(dst []float32) {
	scales := b.Scales
	if b.grid.unit != 1 {
		simd.Scale(b.spare, scales, b.grid.unit)
		scales = b.spare
	}
	b.grid.decoding.Dequantize(dst, simd.Lanes, b.fields[codeField], scales, b.Biases, b.groupShape())
}
