package quant

import "testing"

func TestUnusualColumnsAreKeptCloser(t *testing.T) {
	const rows, cols, small, large = 512, 768, 40, 300
	values := weights(1, rows*cols)
	for row := range rows {
		values[row*cols+small] /= 4
		values[row*cols+large] *= 2
	}
	importance := GuessImportance(asMatrix(values, cols))
	for col, weight := range importance {
		if unusual := col == small || col == large; unusual != (weight > 4) {
			t.Errorf("column %d has importance %g", col, weight)
		}
	}
	errorOfSmall := func(importance []float32) (sum float32) {
		m := NewMatrix(Q4_K, rows, cols)
		if _, err := NewEncoder(Native).Encode(&m, values, Options{Importance: importance}); err != nil {
			t.Fatal(err)
		}
		for i, got := small, decoded(m); i < len(got); i += cols {
			sum += (got[i] - values[i]) * (got[i] - values[i])
		}
		return sum
	}
	if weighted, plain := errorOfSmall(importance), errorOfSmall(nil); weighted > plain/2 {
		t.Errorf("the small column has error %g with its importance, and %g without", weighted, plain)
	}
}

func TestNoImportanceIsGuessedFromTooLittle(t *testing.T) {
	if GuessImportance(asMatrix(weights(2, 8*64), 64)) != nil || GuessImportance(asMatrix(make([]float32, 64*64), 64)) != nil {
		t.Error("few rows, or only zeros, gave a guess")
	}
}
