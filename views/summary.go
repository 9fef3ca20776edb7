package views

import (
	"cmp"
	"slices"
)

// Damage is how far the plan's answers are from the original's.
type Damage struct {
	KL, Error  float64   // Error is the standard error
	ByLayer    []float64 // the KL with only that layer quantized
	Ends       float64   // likewise for the embedding and the head
	LayersLeft int       // not yet measured
	Certainty
	Stale   bool   // it belongs to the plan before the last edit
	Problem string // why it Failed
}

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

func (d *Damage) brief() Line {
	if d == nil || d.Certainty == Failed {
		return nil
	}
	return Join(Faint.Text("KL "), d.figure())
}

// A Share is the part of a plan that one scheme holds.
type Share struct {
	Tally
	Scheme string
	Bytes  int64
}

// A Tally counts tensors and their weights.
type Tally struct {
	Tensors int
	Weights int64
}

// With counts one more tensor.
func (t Tally) With(weights int64) Tally { return Tally{t.Tensors + 1, t.Weights + weights} }

func (t Tally) draw(label string) Line {
	return Join(Faint.Text(label).fit(9), Plain.Textf("%d", t.Tensors).fitRight(6), Faint.Text(" tensors"),
		Plain.Text(Count(t.Weights)).fitRight(6), Faint.Text(" weights"))
}

// Summary is the pane about the plan as a whole.
type Summary struct {
	Plan, Method    string
	Shares          []Share // largest first
	Quantized, Kept Tally
	Signal          Signal
	Sparsity        float64 // the mean over the quantized tensors
	Damage          *Damage
	Focused         bool
}

// Draw returns the pane.
func (s Summary) Draw(size Size) Block {
	room := inside(size)
	f := frame{title: "Plan", about: Join(Plain.Text(s.Plan), Faint.Text("  "+s.Method)), focused: s.Focused}
	if s.Quantized.Tensors > 0 && s.Signal.Certainty != Pending {
		f.note = Join(Faint.Text("SQNR "), s.Signal.figure(), Faint.Text("  mean zeros "), Plain.Text(Percent(s.Sparsity)))
	}
	tallies := Block{s.Quantized.draw("quantized"), s.Kept.draw("kept")}
	if width := tallies[0].Width(); room.W >= 2*width {
		left, right := Size{W: width + 3, H: room.H}, Size{W: room.W - width - 3, H: room.H}
		mix := slices.Concat(tallies, Block{nil}, s.shares(Size{W: width, H: room.H - 3}))
		return f.draw(Beside(mix.Fit(left), s.Damage.draw(right).Fit(right)), size)
	}
	shares := s.shares(Size{W: room.W, H: room.H - 9})
	damage := s.Damage.draw(Size{W: room.W, H: room.H - len(tallies) - len(shares)})
	if len(shares) == 0 {
		shares = s.shares(Size{W: room.W, H: room.H - len(tallies) - len(damage)})
	}
	return f.draw(slices.Concat(tallies, shares, damage), size)
}

func (s Summary) shares(size Size) Block {
	if size.H < 2 || len(s.Shares) == 0 {
		return nil
	}
	nameWidth, total := len("scheme"), 0.0
	for _, share := range s.Shares {
		nameWidth, total = max(nameWidth, len(share.Scheme)), total+float64(share.Bytes)
	}
	ink := func(r Share) Ink { return bitsInk(8 * float64(r.Bytes) / float64(max(r.Weights, 1))) }
	return table([]column[Share]{
		{title: "scheme", width: nameWidth, cell: func(r Share, _ int) Line { return ink(r).Text(r.Scheme) }},
		{title: "tensors", width: 7, right: true, cell: func(r Share, _ int) Line { return Plain.Textf("%d", r.Tensors) }},
		{title: "size", width: 8, right: true, cell: func(r Share, _ int) Line { return Plain.Text(Bytes(r.Bytes)) }},
		{title: "share", width: 6, most: 60, rank: 1, cell: func(r Share, width int) Line { return meter(ink(r), float64(r.Bytes)/total, width) }},
	}, s.Shares[:min(len(s.Shares), size.H-1)], -1, size.W)
}

func (d *Damage) draw(size Size) Block {
	switch {
	case d == nil:
		return nil
	case d.Certainty == Failed:
		return Faint.Wrap("No KL: "+d.Problem, size.W)
	case !d.known():
		return Block{Faint.Text("measuring KL…")}
	}
	block := Block{Join(Faint.Text("KL "), d.figure(), Faint.Text(" ± "+KL(d.Error)))}
	if d.LayersLeft > 0 {
		block[0] = apart(block[0], Faint.Textf("%d layers to go", d.LayersLeft), size.W)
	} else if d.Ends > 0 {
		block[0] = apart(block[0], Faint.Text("embed+head "+KL(d.Ends)), size.W)
	}
	if top := largest(d.ByLayer); top > 0 {
		lead := Faint.Text("most from layer ")
		if d.LayersLeft > 0 {
			lead = Join(Faint.Text("so far, "), lead)
		}
		block = append(block, Join(lead, d.worstLayers(size.W-lead.Width())))
		if height := min(size.H-len(block)-1, 12); height > 0 {
			block = append(block, d.layerChart(top, Size{W: size.W, H: height})...)
		}
	}
	return block
}

func (d *Damage) worstLayers(width int) Line {
	layers, total := make([]int, len(d.ByLayer)), d.Ends
	for i, added := range d.ByLayer {
		layers[i], total = i, total+max(added, 0)
	}
	slices.SortStableFunc(layers, func(a, b int) int { return cmp.Compare(d.ByLayer[b], d.ByLayer[a]) })
	var line Line
	for _, layer := range layers[:min(len(layers), 5)] {
		longer := spaced(1, line, Join(Strong.Textf("%d", layer), Faint.Textf(" (%.0f%%)", 100*d.ByLayer[layer]/total)))
		if longer.Width() > width || d.ByLayer[layer] <= 0 {
			break
		}
		line = longer
	}
	return line
}

func (d *Damage) layerChart(top float64, size Size) Block {
	layers := len(d.ByLayer)
	width := size.W
	if layers <= width {
		width -= width % layers
	}
	typical := mean(d.ByLayer) * float64(layers) / float64(layers-d.LayersLeft)
	chart := columnChart(resample(d.ByLayer, width, largest), top, size.H, outlierInk(typical))
	return append(chart, apart(Faint.Text("layer 0"), Faint.Textf("%d", layers-1), width))
}
