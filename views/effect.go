package views

import "strconv"

// An Effect is what some tensors are predicted to add to the model's KL.
type Effect struct {
	KL    float64
	Known bool
}

func (e Effect) figure() Line {
	if !e.Known {
		return nil
	}
	ink := klInk(10 * e.KL) // a part is graded more strictly than the whole
	if ink == Good {
		ink = Plain // most are, and the costly ones should stand out
	}
	return ink.Text(SmallKL(e.KL))
}

const effectWidth = 7

// effectTitle heads a column of effects. They are estimated where the model cannot be run.
func effectTitle(estimated bool) string {
	if estimated {
		return "est. " + Measure
	}
	return Measure
}

// SmallKL formats a part's divergence, with two figures however small it is: "0.00031" or "2.4e-06".
func SmallKL(nats float64) string {
	switch {
	case nats <= 0:
		return "0"
	case nats < 1e-4:
		return strconv.FormatFloat(nats, 'e', 1, 64)
	case nats < 1:
		return strconv.FormatFloat(nats, 'f', 5, 64)
	}
	return threeFigures(nats)
}

// A Gain is the change that would save the most KL for its bytes.
type Gain struct {
	Tensor, Scheme string
	Bytes          int64
	KL             float64
}

func (g *Gain) draw(width int) Block {
	if g == nil {
		return nil
	}
	lead, change := Faint.Text("best gain "), Plain.Text(" → "+g.Scheme)
	price := Faint.Textf("  %s  "+Measure+" −%s", Change(g.Bytes), SmallKL(g.KL))
	name := Plain.Text(g.Tensor)
	return Block{firstFitting(width, Join(lead, name, change, price), Join(lead, tensorName(g.Tensor, width-lead.Width()-change.Width()), change))}
}
