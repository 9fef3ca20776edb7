package publish

import (
	"bytes"
	"image/color"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"gqtui/views"
)

// plot draws the damage against the size, or returns nil if nothing was measured.
func (c *card) plot() ([]byte, error) {
	series, names := map[string]*plotter.XYLabels{}, []string(nil)
	for _, r := range c.Rows {
		if r.Score == nil || r.Score.Damage <= 0 { // the scale has no place for zero
			continue
		}
		name := r.Target
		if len(r.Files) == 0 {
			name = othersName
		}
		if series[name] == nil {
			series[name], names = new(plotter.XYLabels), append(names, name)
		}
		s := series[name]
		s.XYs, s.Labels = append(s.XYs, plotter.XY{X: float64(r.Bytes) / 1e6, Y: r.Score.Damage}), append(s.Labels, c.label(r))
	}
	if names == nil {
		return nil, nil
	}
	p := plot.New()
	p.X.Label.Text, p.Y.Label.Text, p.Y.Scale, p.Y.Tick.Marker = "size (MB)", c.Measure+" (less is better)", plot.LogScale{}, plot.TickerFunc(logTicks)
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color, p.Legend.Top = color.Gray{Y: 230}, color.Gray{Y: 230}, true
	p.Legend.Padding = 4
	p.Add(grid)
	for i, name := range slices.Sorted(slices.Values(names)) {
		if err := addSeries(p, name, plotutil.DarkColors[(i+2)%len(plotutil.DarkColors)], series[name]); err != nil {
			return nil, err
		}
	}
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = p.X.Min*0.95, p.X.Max*1.05, p.Y.Min/2, p.Y.Max*2
	var svg bytes.Buffer
	drawn, err := p.WriterTo(18*vg.Centimeter, 11*vg.Centimeter, "svg")
	if err == nil {
		_, err = drawn.WriteTo(&svg)
	}
	return svg.Bytes(), err
}

const othersName = "other files"

// label is what tells a model from the rest.
func (c *card) label(r row) string {
	const longest = 28
	name := []rune(views.Safe(strings.NewReplacer(c.Name+"-", "", c.Name+".", "", ".gguf", "").Replace(r.Name)))
	return strings.ToValidUTF8(string(name[max(len(name)-longest, 0):]), "")
}

func addSeries(p *plot.Plot, name string, ink color.Color, s *plotter.XYLabels) error {
	line, points, err := plotter.NewLinePoints(s)
	if err != nil {
		return err
	}
	labels, err := plotter.NewLabels(s)
	if err != nil {
		return err
	}
	line.Color, points.Color, points.Shape, labels.Offset = ink, ink, draw.BoxGlyph{}, vg.Point{X: 5, Y: 3}
	for i := range labels.TextStyle {
		if labels.TextStyle[i].Color = ink; name != othersName { // below the line, as other files mostly lie above it
			labels.TextStyle[i].XAlign, labels.Offset = draw.XRight, vg.Point{X: -4, Y: -10}
		}
	}
	if name != othersName {
		points.Shape = draw.CircleGlyph{}
		p.Add(line)
	}
	p.Add(points, labels)
	p.Legend.Add(name, points)
	return nil
}

// logTicks labels 1, 2 and 5 times each power of ten, so that a short range has labels too.
func logTicks(low, high float64) (ticks []plot.Tick) {
	for power := math.Floor(math.Log10(low)); power <= math.Log10(high); power++ {
		for _, digit := range []float64{1, 2, 5} {
			value := digit * math.Pow(10, power)
			ticks = append(ticks, plot.Tick{Value: value, Label: strconv.FormatFloat(value, 'f', max(-int(power), 0), 64)})
		}
	}
	return ticks
}
