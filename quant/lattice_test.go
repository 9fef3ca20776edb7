package quant

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"
)

func TestLatticeBlocksUseEveryBitOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, s := range onLattices {
		m, again := NewMatrix(s, 64, 256), NewMatrix(s, 64, 256)
		for i := range m.Data {
			m.Data[i] = byte(random.Uint32())
		}
		if s.carrier.from(again, m.carried(new(Matrix))); !bytes.Equal(again.Data, m.Data) {
			t.Errorf("%s: random blocks change on their way through the carrier", s)
		}
	}
}

// unevenImportance spans a few orders of magnitude, as a model's does.
func unevenImportance(cols int) []float32 {
	importance := weights(12, cols)
	for i, x := range importance {
		importance[i] = 400*x*x + 0.01
	}
	return importance
}

func TestNoPointIsNearerThanTheChosenOne(t *testing.T) {
	const rows, cols = 3, latticeBlock
	values := weights(13, rows*cols)
	for _, s := range onLattices {
		l := s.blocks().lattice
		levels := l.grid.decoding.Levels()
		e, m := NewEncoder(Native), NewMatrix(s, rows, cols)
		// Nearest keeps the scales at which it chose the points.
		if _, err := e.Encode(&m, values, Options{Method: Nearest}); err != nil {
			t.Fatal(err)
		}
		got, expanded := decoded(m), m.carried(new(Matrix)).Data
		for first := 0; first < len(values); first += l.dimension {
			code := func(i int) byte {
				return expanded[first/cols*expandedBytes+expandedCodes+(first%cols+i)/2] >> (i % 2 * 4) & 15
			}
			scale := got[first] / levels[code(0)]
			errorOf := func(level func(i int) float32) (sum float64) {
				for i := range l.dimension {
					sum += math.Pow(float64(values[first+i]-scale*level(i)), 2)
				}
				return sum
			}
			chosen := errorOf(func(i int) float32 { return levels[code(i)] })
			for _, point := range l.points() {
				if other := errorOf(func(i int) float32 { return levels[code(i)&8|byte(point>>(4*i)&7)] }); other < 0.97*chosen {
					t.Fatalf("%s, weight %d: error %g, and point %x has %g", s, first, chosen, point, other)
				}
			}
		}
	}
}

func TestLatticesHonourImportance(t *testing.T) {
	const rows, cols = 16, 512
	values, importance := weights(14, rows*cols), unevenImportance(cols)
	for _, s := range onLattices {
		weightedError := func(given []float32) (sum float32) {
			m := NewMatrix(s, rows, cols)
			if _, err := NewEncoder(Native).Encode(&m, values, Options{Importance: given}); err != nil {
				t.Fatal(err)
			}
			for i, y := range decoded(m) {
				sum += importance[i%cols] * (y - values[i]) * (y - values[i])
			}
			return sum
		}
		if weighted, plain := weightedError(importance), weightedError(nil); weighted > 0.8*plain {
			t.Errorf("%s: error %g with the importance, and %g without", s, weighted, plain)
		}
	}
}
