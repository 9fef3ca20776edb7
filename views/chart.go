package views

import (
	"math"
	"slices"
)

var eighthsUp = []string{" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}

// steps turns a fraction into a whole number up to n. Anything above zero shows.
func steps(fraction float64, n int) int {
	if !(fraction > 0) || n <= 0 {
		return 0
	}
	return max(int(math.Round(min(fraction, 1)*float64(n))), 1)
}

// meter is a thin bar on a track, which keeps stacked rows apart.
func meter(ink Ink, fraction float64, width int) Line {
	filled := steps(fraction, width)
	return Join(ink.repeat("━", filled), Border.repeat("─", width-filled))
}

// Progress draws how far a job has come.
func Progress(fraction float64, width int) Line {
	return Join(meter(Accent, fraction, width-5), Plain.Textf(" %3.0f%%", 100*fraction))
}

// columnChart draws one column a value, on a scale from 0 to top.
func columnChart(values []float64, top float64, height int, ink func(value float64) Ink) Block {
	chart := make(Block, max(height, 0))
	for _, value := range values {
		eighths, valueInk := steps(value/top, 8*height), ink(value)
		for y := range chart {
			cell := gap(1)
			if level := min(eighths-8*(height-1-y), 8); level > 0 {
				cell = valueInk.repeat(eighthsUp[level], 1)
			}
			chart[y] = append(chart[y], cell...)
		}
	}
	return chart
}

// resample stretches or squeezes values to n, merging neighbours with merge.
func resample(values []float64, n int, merge func([]float64) float64) []float64 {
	if len(values) == 0 || n <= 0 {
		return nil
	}
	result := make([]float64, n)
	for i := range result {
		from := i * len(values) / n
		result[i] = merge(values[from:max((i+1)*len(values)/n, from+1)])
	}
	return result
}

func mean(values []float64) float64 {
	sum := 0.0
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}

func largest(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	return slices.Max(values)
}
