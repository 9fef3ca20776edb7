package dense

import (
	"math"
	"math/rand/v2"
	"testing"

	"gqtui/internal/simd"
)

func TestAGramMatrixOfPackedRowsIsNearTheExactOne(t *testing.T) {
	defer simd.Use(simd.Active())
	const first, size = Edge, 300
	random, x := rand.New(rand.NewPCG(1, 2)), New(203, first+size+5)
	for i := range x.Rows {
		common := random.NormFloat64()
		for col := range x.Cols { // with a dead column, and sizes far apart
			x.Row(i)[col] = float32((1 + common + random.NormFloat64()) * math.Pow(float64(col%7), 4))
		}
	}
	var columns, top, bottom Matrix
	columns.Transpose(x)
	top.Set(x.Part(0, 0, 130, x.Cols))
	bottom.Set(x.Part(130, 0, x.Rows-130, x.Cols))
	for _, set := range simd.Supported() {
		simd.Use(set)
		gram := New(size, size)
		if err := Alone.AddGram(gram, []Packed{Pack(top), Pack(bottom)}, first); err != nil {
			t.Fatal(err)
		}
		for i := range size * size {
			a, b := columns.Row(first+i/size), columns.Row(first+i%size)
			got, want := gram.Row(i / size)[i%size], simd.Dot(a, b)
			if limit := 0.01 * math.Sqrt(float64(simd.Dot(a, a))*float64(simd.Dot(b, b))); !(math.Abs(float64(got-want)) <= limit) {
				t.Fatalf("%s: entry %d, %d is %g, want %g", set, i/size, i%size, got, want)
			}
		}
	}
}
