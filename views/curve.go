package views

import (
	"math"
	"slices"
	"sort"
)

// A Point is a plan's size and KL.
type Point struct {
	Name  string
	Bytes int64
	KL    float64
}

// A Curve is the least KL at each size, with plans to set against it. Both of its scales are logarithmic.
type Curve struct {
	Best      []Point // by rising size
	Presets   []Point
	Present   Point
	Cursor    int64
	Estimated bool // the model cannot be run
}

// span returns the sizes that are drawn: up to the largest preset, beyond which little is gained.
func (c Curve) span() (from, to float64) {
	from, to = float64(c.Best[0].Bytes), float64(c.Best[len(c.Best)-1].Bytes)
	reach := 3 * from
	for _, p := range c.Presets {
		reach = max(reach, 1.05*float64(p.Bytes))
	}
	return from, max(min(to, max(reach, 1.05*float64(c.Present.Bytes))), from+1)
}

// Slid returns the size that lies some steps from the cursor, within the curve.
func (c Curve) Slid(by int) int64 {
	const stepsAcross = 64
	from, to := c.span()
	return int64(min(max(float64(c.Cursor)*math.Pow(to/from, float64(by)/stepsAcross), from), to))
}

// At returns the least KL at a size.
func (c Curve) At(bytes int64) float64 {
	i := sort.Search(len(c.Best), func(i int) bool { return c.Best[i].Bytes > bytes })
	if i == 0 || i == len(c.Best) {
		return c.Best[max(i-1, 0)].KL
	}
	a, b := c.Best[i-1], c.Best[i]
	return a.KL + (b.KL-a.KL)*float64(bytes-a.Bytes)/float64(b.Bytes-a.Bytes)
}

// Draw returns the chart, with its scales and a line about the cursor.
func (c Curve) Draw(size Size, bitsPerWeight float64) Block {
	const scaleWidth = 8
	from, to := c.span()
	high := max(c.Best[0].KL, 1e-9)
	low := max(c.At(int64(to)), high/1e4)
	for _, p := range c.Presets {
		low = min(low, max(p.KL, high/1e4))
	}
	low = min(low, high/10)
	p := newPlot(Size{W: size.W - scaleWidth, H: size.H - 4})
	x := func(bytes int64) float64 { return math.Log(float64(bytes)/from) / math.Log(to/from) }
	y := func(kl float64) float64 { return math.Log(kl/low) / math.Log(high/low) }

	p.upright(x(c.Cursor))
	p.trace(func(at float64) float64 { return y(c.At(int64(from * math.Pow(to/from, at)))) })
	presets := slices.DeleteFunc(slices.Clone(c.Presets), func(preset Point) bool { return x(preset.Bytes) < 0 || x(preset.Bytes) > 1 || preset.KL > high })
	for _, preset := range presets {
		p.mark(x(preset.Bytes), y(preset.KL), Warn, "○")
	}
	p.mark(x(c.Cursor), y(c.At(c.Cursor)), Key, "◆")
	p.mark(x(c.Present.Bytes), y(c.Present.KL), Good, "●")
	for _, preset := range presets {
		p.label(x(preset.Bytes), y(preset.KL), preset.Name)
	}

	chart := p.draw(scaleWidth, func(at float64) string { return KL(low * math.Pow(high/low, at)) })
	sizes := p.scale(func(at float64) string { return Bytes(int64(from * math.Pow(to/from, at))) })
	return append(chart, Join(Faint.Text(Measure).fitRight(scaleWidth-2), gap(2), sizes), nil, c.atCursor(bitsPerWeight, size.W), c.legend(size.W))
}

func (c Curve) atCursor(bitsPerWeight float64, width int) Line {
	kl := c.At(c.Cursor)
	best := spaced(2, Key.Text("◆ best fit"), Strong.Text(Bytes(c.Cursor)), Plain.Text(Bits(bitsPerWeight)+" bpw"), Join(Faint.Text(Measure+" "), klInk(kl).Text("~"+KL(kl))))
	if len(c.Presets) == 0 {
		return best
	}
	near := slices.MinFunc(c.Presets, func(a, b Point) int { return int(distance(a.Bytes, c.Cursor) - distance(b.Bytes, c.Cursor)) })
	return firstFitting(width, spaced(4, best, near.describe(Warn, "○")), best)
}

func distance(a, b int64) int64 { return max(a-b, b-a) }

func (p Point) describe(ink Ink, glyph string) Line {
	return Join(ink.Text(glyph+" "+p.Name), Faint.Textf("  %s  "+Measure+" ~%s", Bytes(p.Bytes), KL(p.KL)))
}

func (c Curve) legend(width int) Line {
	present := c.Present.describe(Good, "●")
	basis := Measure + " as predicted, before refining"
	if c.Estimated {
		basis = Measure + " is only an estimate"
	}
	return firstFitting(width, spaced(4, present, Faint.Text(basis)), present)
}
