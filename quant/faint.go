package quant

import "gqtui/internal/simd"

// faintEnergy is the mean square below which a scale may lose its bits in a half float.
const faintEnergy = 1e-6

// zeroFaintRecords stores zeros for each faint record that they would describe better than its codes do. A grid
// that has no level at zero can be that far off once its scale underflows. work holds the decoded values.
func (t *tile) zeroFaintRecords(dst Matrix, first, count int) {
	if least, _ := simd.Range(t.energies); least >= faintEnergy*float32(t.group) {
		return
	}
	// The error exceeds the energy where the sum of y·(y - 2x) is positive.
	t.excess = simd.Resize(t.excess, t.weights())
	simd.AddScaled(t.excess, t.work, t.values, -2)
	excesses, energies := t.temp[:t.panels*simd.Lanes], t.lows
	simd.DotGroups(energies, t.values, t.values, t.record, t.panels)
	simd.DotGroups(excesses, t.excess, t.work, t.record, t.panels)
	for record, excess := range excesses {
		if start := record * t.record; excess > 0 && energies[record] < faintEnergy*float32(t.record) && start < count {
			for _, plane := range dst.run(first+start, min(t.record, count-start)) {
				clear(plane)
			}
			lane := record % simd.Lanes
			for i := range t.record {
				t.work[(record-lane)*t.record+i*simd.Lanes+lane] = 0
			}
		}
	}
}
