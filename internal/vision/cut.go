// Package vision cuts an image as a model's processor does, and places it in a prompt.
package vision

import (
	"image"
	"math"
	"slices"

	"golang.org/x/image/draw"

	"gqtui/internal/arch"
	"gqtui/internal/nn"
	"gqtui/internal/simd"
)

// The tokens of an image that is taken whole: at most, since attention over more takes minutes on a CPU, and in a glance.
const (
	MostTokens   = 1024
	GlanceTokens = 256
)

// tiles are an image at a tower's size. Rows and cols count the squares of one that was split, or the tokens of one that is whole.
type tiles struct {
	images     []*image.RGBA
	rows, cols int
}

// cut follows the model's processor. A glance is one small tile.
func cut(s *arch.Sight, src *image.RGBA, glance bool) tiles {
	side, unit := s.Side*s.Patch, s.Merge*s.Patch
	switch {
	case s.Cut == arch.Whole:
		most := min(s.Size.Most, MostTokens*unit*unit)
		if glance {
			most = min(most, GlanceTokens*unit*unit)
		}
		size := withinArea(src.Rect.Size(), unit, min(s.Size.Least, most), max(most, unit*unit))
		return tiles{[]*image.RGBA{resized(s, src, size)}, size.Y / unit, size.X / unit}
	case s.Cut == arch.Tiled && s.Splits && !glance:
		return split(s, src, side)
	}
	return tiles{images: []*image.RGBA{resized(s, src, image.Pt(side, side))}}
}

// split brings the longer edge to the processor's size, and then both to whole squares.
func split(s *arch.Sight, src *image.RGBA, side int) (t tiles) {
	const longestEdge, mostAlong = 4096, 6 // the tokenizers name no further rows and columns
	shorter := func(size image.Point, longer int) int {
		return int(float64(longer) / (float64(max(size.X, size.Y)) / float64(min(size.X, size.Y))))
	}
	oriented := func(longer, shorter int) image.Point {
		if src.Rect.Dx() >= src.Rect.Dy() {
			return image.Pt(longer, max(shorter, 1))
		}
		return image.Pt(max(shorter, 1), longer)
	}
	longer := max(min(s.Size.Most, longestEdge, mostAlong*side), 1)
	size := oriented(longer, simd.RoundUp(shorter(src.Rect.Size(), longer), 2))
	longer = simd.RoundUp(longer, side)
	whole := resized(s, resized(s, src, size), oriented(longer, simd.RoundUp(max(shorter(size, longer), 1), side)))
	if longer > side {
		t.rows, t.cols = whole.Rect.Dy()/side, whole.Rect.Dx()/side
	}
	for i := range t.rows * t.cols {
		t.images = append(t.images, whole.SubImage(image.Rect(0, 0, side, side).Add(image.Pt(i%t.cols, i/t.cols).Mul(side))).(*image.RGBA))
	}
	t.images = append(t.images, resized(s, whole, image.Pt(side, side)))
	return t
}

// withinArea keeps the shape, in whole units.
func withinArea(size image.Point, unit, least, most int) image.Point {
	scaled := func(round func(float64) float64, factor float64) image.Point {
		edge := func(length int) int {
			return min(max(int(round(float64(length)*factor/float64(unit))), 1)*unit, most/unit/unit*unit)
		}
		return image.Pt(edge(size.X), edge(size.Y))
	}
	area := float64(size.X * size.Y)
	switch near := scaled(math.RoundToEven, 1); {
	case near.X*near.Y > most:
		return scaled(math.Floor, math.Sqrt(float64(most)/area))
	case near.X*near.Y < least:
		return scaled(math.Ceil, math.Sqrt(float64(least)/area))
	default:
		return near
	}
}

var lanczos = &draw.Kernel{Support: 3, At: func(t float64) float64 {
	if t == 0 {
		return 1
	}
	return 3 * math.Sin(math.Pi*t) * math.Sin(math.Pi*t/3) / (math.Pi * math.Pi * t * t)
}}

func resized(s *arch.Sight, src *image.RGBA, size image.Point) *image.RGBA {
	if size == src.Rect.Size() {
		return src
	}
	kernel, dst := draw.CatmullRom, image.NewRGBA(image.Rectangle{Max: size})
	if other, ok := map[int]*draw.Kernel{1: lanczos, 2: draw.BiLinear}[s.Resample]; ok {
		kernel = other
	}
	kernel.Scale(dst, dst.Rect, src, src.Rect, draw.Src, nil)
	return dst
}

// patches lists a tile's patches so that those which merge into one token are neighbours.
func patches(s *arch.Sight, tile *image.RGBA) nn.Sequence {
	rows, cols, merged := tile.Rect.Dy()/s.Patch, tile.Rect.Dx()/s.Patch, s.Merge*s.Merge
	count := rows * cols
	seq := nn.Sequence{Tokens: make([]int32, count), Layout: nn.Layout{Spans: slices.Repeat([]nn.Span{{To: count}}, count)}}
	if s.Cut == arch.Whole {
		seq.Blends = make([]nn.Blend, 4)
	}
	for i := range count {
		token, within := i/merged, i%merged
		row, col := token/(cols/s.Merge)*s.Merge+within/s.Merge, token%(cols/s.Merge)*s.Merge+within%s.Merge
		if seq.Features = append(seq.Features, pixels(s, tile, row, col)); within == 0 {
			seq.Pooled = append(seq.Pooled, nn.Span{From: i, To: i + merged})
		}
		if s.Cut != arch.Whole {
			seq.Places = append(seq.Places, int32(row*cols+col))
			continue
		}
		seq.Coordinates = append(seq.Coordinates, [3]int32{0, int32(row), int32(col)})
		for corner := range seq.Blends {
			y, down := between(row, rows, s.Side, corner/2)
			x, across := between(col, cols, s.Side, corner%2)
			b := &seq.Blends[corner]
			b.Places, b.Shares = append(b.Places, int32(y*s.Side+x)), append(b.Shares, down*across)
		}
	}
	return seq
}

// between returns the lower or the upper of the two places of a table that a patch lies between, and its share.
func between(index, count, side, upper int) (place int, share float32) {
	at := float32(index*(side-1)) / float32(max(count-1, 1))
	if place, share = int(at), at-float32(int(at)); upper == 0 {
		return place, 1 - share
	}
	return min(place+1, side-1), share
}

func pixels(s *arch.Sight, tile *image.RGBA, row, col int) []float32 {
	values, corner := make([]float32, 0, 3*s.Frames*s.Patch*s.Patch), tile.Rect.Min.Add(image.Pt(col, row).Mul(s.Patch))
	for plane := range 3 * s.Frames {
		channel := plane / s.Frames
		for y := range s.Patch {
			line := tile.Pix[tile.PixOffset(corner.X, corner.Y+y)+channel:]
			for x := range s.Patch {
				values = append(values, (float32(line[4*x])/math.MaxUint8-s.Mean[channel])/s.Std[channel])
			}
		}
	}
	return values
}
