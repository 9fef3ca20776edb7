package vision

import (
	"image"
	"testing"

	"gqtui/internal/arch"
)

func TestAnyShapeIsCutWithinTheLimits(t *testing.T) {
	whole, tiled := &arch.Sight{Cut: arch.Whole, Patch: 2, Merge: 2, Side: 8}, &arch.Sight{Cut: arch.Tiled, Patch: 4, Merge: 2, Side: 4}
	whole.Size.Least, whole.Size.Most, tiled.Size.Most, tiled.Splits = 64, 1<<30, 64, true
	for size, want := range map[image.Point]image.Point{{1, 1}: {4, 4}, {400, 300}: {4, 3}, {9000, 1}: {4, 1}, {2, 700}: {1, 4}} {
		src := image.NewRGBA(image.Rectangle{Max: size})
		if got := cut(tiled, src, false); image.Pt(got.cols, got.rows) != want || len(got.images) != want.X*want.Y+1 {
			t.Errorf("%v is split %d by %d, want %v", size, got.cols, got.rows, want)
		}
		for glance, most := range map[bool]int{false: MostTokens, true: GlanceTokens} {
			if got := cut(whole, src, glance); got.rows*got.cols < 4 || got.rows*got.cols > most {
				t.Errorf("%v has %d by %d tokens", size, got.cols, got.rows)
			}
		}
	}
}
