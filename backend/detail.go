package backend

import (
	"math"
	"sync"

	"gqtui/internal/simd"
	"gqtui/quant"
)

const (
	histogramBins = 128
	// histogramReach is how many times the weights' root mean square a histogram spans, at most.
	histogramReach = 4

	sketchWeights = 1 << 18 // an estimated detail looks at about this many
	sketchRows    = 128     // and at no more rows
)

// sketch reports the cursor's estimate and a detail, from the cache or from a sample.
func (m *measurement) sketch(key Key) {
	if detail, ok := m.w.details.get(key); ok {
		m.report(detail)
		return
	}
	defer m.w.turns.enter(answering)()
	s := m.w.scratches.Get().(*scratch)
	defer m.w.scratches.Put(s)
	e := m.w.encoding(key, 1)
	sample := e.sampled(min(max(sketchWeights/e.cols, 1), sketchRows, e.rows)).tile(s, 0)
	m.publishEstimate(key, sample)
	detail := Detail{Key: key, Estimate: true, Limit: reach(sample.original), RowError: e.rowErrors(sample.Rows)}
	histogram := detail.describe(s, sample)
	detail.Histogram = histogram[:]
	m.w.details.put(key, detail)
	m.report(detail)
}

// detail goes over the whole tensor, and measures it on the way.
func (m *measurement) detail(key Key) task {
	sketch, ok := m.w.details.get(key)
	if !ok || !sketch.Estimate {
		return m.exact(key)
	}
	e := m.w.encoding(key, 1)
	t := m.w.results.resume(key, func() *tally { return m.w.newTally(e) })
	detail := Detail{Key: key, Limit: sketch.Limit, Histogram: make([]int, histogramBins), RowError: e.rowErrors(e.rows)}
	var mutex sync.Mutex
	missing := e.tiles()
	return task{e.tiles(), func(s *scratch, index int) error {
		tile := e.tile(s, index)
		if t != nil {
			m.record(t, tile)
		}
		histogram := detail.describe(s, tile)
		mutex.Lock()
		defer mutex.Unlock()
		for bin, count := range histogram {
			detail.Histogram[bin] += count
		}
		if missing--; missing == 0 {
			m.w.details.put(key, detail)
			m.report(detail)
		}
		return nil
	}}
}

func (e *encoding) rowErrors(rows int) []float32 {
	if e.refined != nil {
		return nil
	}
	return make([]float32, rows)
}

// describe sets the error of a tile's rows, and returns the histogram of its finite weights.
func (d Detail) describe(s *scratch, t tile) [histogramBins]int {
	histogram := histogram(t.original, d.Limit)
	if t.err != nil || d.RowError == nil {
		return histogram
	}
	s.decoded = simd.Resize(s.decoded, len(t.original))
	t.Decode(s.decoded)
	for row := range t.Rows {
		figures := quant.Compare(t.original[row*t.Cols:][:t.Cols], s.decoded[row*t.Cols:][:t.Cols])
		d.RowError[t.firstRow+row] = float32(math.Sqrt(figures.Error / float64(t.Cols)))
	}
	return histogram
}

// histogram counts the finite values in equal bins from -limit to limit. The outer bins take all beyond.
func histogram(values []float32, limit float32) (counts [histogramBins]int) {
	perBin := histogramBins / 2 / float64(limit)
	for _, value := range values {
		if simd.IsFinite(value) {
			counts[int(min(max(float64(value)*perBin+histogramBins/2, 0), histogramBins-1))]++
		}
	}
	return counts
}

// reach returns a histogram's limit: the largest weight, unless outliers would squeeze the rest into a few bins.
func reach(values []float32) float32 {
	var largest, squares float64
	for _, value := range values {
		if magnitude := math.Abs(float64(value)); simd.IsFinite(value) {
			largest, squares = max(largest, magnitude), squares+magnitude*magnitude
		}
	}
	if limit := float32(min(largest, histogramReach*math.Sqrt(squares/float64(len(values))))); limit > 0 {
		return limit
	}
	return 1
}
