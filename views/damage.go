package views

import (
	"cmp"
	"slices"
)

// Damage is how far the plan's answers are from the original's.
type Damage struct {
	KL, Error  float64   // Error is the standard error
	Top1       float64   // how often the likeliest token is the original's, or 0 if that is not known
	ByLayer    []float64 // the KL with only that layer quantized
	Ends       float64   // likewise for the embedding and the head
	LayersLeft int       // not yet measured
	Certainty
	Stale   bool   // it belongs to the plan before the last edit
	Problem string // why it Failed
}

// Measure names the model's damage on the screen. It is set before anything is drawn.
var Measure = "KL"

func (d *Damage) known() bool {
	return d != nil && (d.Certainty == Estimated || d.Certainty == Measured)
}

func (d *Damage) figure() Line {
	switch {
	case !d.known():
		return Faint.Text("…")
	case d.Stale:
		return Faint.Text(KL(d.KL) + "…")
	default:
		return klInk(d.KL).Text(approximate(KL(d.KL), d.Certainty == Measured))
	}
}

// margin waits for the whole text, as a part cannot tell how the rest differs.
func (d *Damage) margin() Line {
	if d.Certainty != Measured {
		return nil
	}
	return Faint.Text(" ± " + KL(d.Error))
}

func (d *Damage) brief() Line {
	if d == nil || d.Certainty == Failed {
		return nil
	}
	return Join(Faint.Text(Measure+" "), d.figure())
}

func (d *Damage) draw(size Size) Block {
	switch {
	case d == nil:
		return nil
	case d.Certainty == Failed:
		return Faint.Wrap("No "+Measure+": "+d.Problem, size.W)
	case !d.known():
		return Block{Faint.Text("measuring " + Measure + "…")}
	}
	block := Block{Join(Faint.Text(Measure+" "), d.figure(), d.margin())}
	if d.LayersLeft > 0 {
		block[0] = apart(block[0], Faint.Textf("%d layers to go", d.LayersLeft), size.W)
	} else if d.Ends > 0 {
		block[0] = apart(block[0], Faint.Text("embed+head "+KL(d.Ends)), size.W)
	}
	if d.Top1 > 0 && !d.Stale {
		block = append(block, Join(Faint.Text("same top token "), Plain.Textf("%.0f%%", 100*d.Top1), Faint.Text(" of the time")))
	}
	if top := largest(d.ByLayer); top > 0 {
		lead := Faint.Text("most from layer ")
		if d.LayersLeft > 0 {
			lead = Join(Faint.Text("so far, "), lead)
		}
		block = append(block, Join(lead, d.worstLayers(size.W-lead.Width())))
		if height := size.H - len(block) - 1; height > 0 {
			block = append(block, d.layerChart(top, Size{W: size.W, H: height})...)
		}
	}
	return block
}

// ofLayer says what one layer adds, once that is known.
func (d *Damage) ofLayer(layer, width int) Block {
	if !d.known() || d.Stale || layer < 0 || layer >= len(d.ByLayer) || d.ByLayer[layer] <= 0 {
		return nil
	}
	line := Join(Faint.Textf("layer %d adds "+Measure+" ", layer), Plain.Text(KL(d.ByLayer[layer])))
	if d.LayersLeft == 0 {
		line = firstFitting(width, Join(line, d.share(layer)), line)
	}
	return Block{line}
}

func (d *Damage) share(layer int) Line {
	return Faint.Textf(" (%.0f%%)", 100*d.ByLayer[layer]/(d.Ends+mean(d.ByLayer)*float64(len(d.ByLayer))))
}

func (d *Damage) worstLayers(width int) Line {
	layers := make([]int, len(d.ByLayer))
	for i := range layers {
		layers[i] = i
	}
	slices.SortStableFunc(layers, func(a, b int) int { return cmp.Compare(d.ByLayer[b], d.ByLayer[a]) })
	var line Line
	for _, layer := range layers[:min(len(layers), 5)] {
		longer := spaced(1, line, Join(Strong.Textf("%d", layer), d.share(layer)))
		if longer.Width() > width || d.ByLayer[layer] <= 0 {
			break
		}
		line = longer
	}
	return line
}

func (d *Damage) layerChart(top float64, size Size) Block {
	layers := len(d.ByLayer)
	typical := mean(d.ByLayer) * float64(layers) / float64(layers-d.LayersLeft)
	chart := columnChart(resample(d.ByLayer, size.W, largest), top, size.H, outlierInk(typical))
	return append(chart, apart(Faint.Text("layer 0"), Faint.Textf("%d", layers-1), size.W))
}
