package main

import "fmt"

// intTileShape matches simd.IntTileRows and IntTilePanels. Each output needs two registers, an integer and a float.
func (b *builder) intTileShape() (rows, panels int) {
	if b.vectors > 16 {
		return tileRows, 2
	}
	return 5, 1
}

// panelPointers returns the start of each panel's part of an array.
func (b *builder) panelPointers(array string, vectorsPerChunk int) []*register {
	_, panels := b.intTileShape()
	return b.rowPointers(array, "chunks", vectorsPerChunk*b.vector, panels)
}

// intTile multiplies unpacked panels by several rows of activations.
func intTile(codeBits, group int) kernel {
	params := append([]param{
		floats("dst", "(rows-1)*dstPitch + panels*Lanes"), integer("dstPitch"), slice("codes", "uint32", "panels*chunks*8*Lanes"),
	}, scaleParams(group, "panels*")...)
	params = append(params, slice("x", "byte", "rows*xPitch"), integer("chunks"),
		derived("xPitch", "chunks*RecordBytes"), derived("rows", "IntTileRows()"), derived("panels", "IntTilePanels()"))
	return kernel{name: fmt.Sprintf("intTile%dBy%d", codeBits, group), params: params, body: func(b *builder) {
		rows, panels := b.intTileShape()
		t := tile{
			multiplier: newMultiplier(b, codeBits, group/4), group: group,
			x: b.rowPointers("x", "xPitch", 1, rows), codes: b.panelPointers("codes", chunkWords),
			scales: b.panelPointers("scales", 32/group), biases: b.panelPointers("biases", 32/group),
			totals: b.variables(rows*panels, number(0)),
		}
		b.repeat("chunks", 1, func() {
			for half := range 32 / group {
				t.addGroup(half, t.groupSums(half))
			}
			b.advance(recordBytes, t.x...)
			b.advance(chunkWords*b.vector, t.codes...)
			b.advance(32/group*b.vector, append(t.scales, t.biases...)...)
		})
		b.eachOutput(rows, panels, func(i int, place value) { b.store(place, t.totals[i]) })
	}}
}

// A tile is the state of intTile. Its sums and totals go by row, then by panel.
type tile struct {
	multiplier
	group                    int
	x, codes, scales, biases []*register
	totals                   []value
}

func (t tile) groupSums(half int) []value {
	sums := t.variables(len(t.totals), bits(0))
	for step := range t.group / 4 {
		word := 4*half + step
		var products []func(sum, x value)
		for _, codes := range t.codes {
			products = append(products, t.prepare(at(codes, word*t.vector)))
		}
		for row, x := range t.x {
			four := t.hold(wordAt(x, 4*word))
			for panel, addProduct := range products {
				addProduct(sums[row*len(products)+panel], four)
			}
		}
	}
	return sums
}

func (t tile) addGroup(half int, sums []value) {
	for panel := range t.codes {
		scale := t.hold(at(t.scales[panel], half*t.vector))
		bias := t.bias(at(t.biases[panel], half*t.vector), scale, t.floatArg("biasFactor"))
		for row, x := range t.x {
			i := row*len(t.codes) + panel
			t.accumulate(opFMA, t.totals[i], t.mul(t.do(opFromInt, t.total(sums[i])), scale), wordAt(x, recordScale))
			t.accumulate(opFMA, t.totals[i], bias, wordAt(x, sumOffset(t.group, half)))
		}
	}
}
