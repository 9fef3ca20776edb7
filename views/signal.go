package views

// Certainty says what is known of a Signal.
type Certainty uint8

// The states of a measurement.
const (
	Pending Certainty = iota
	Estimated
	Measured
	Lossless
	Undefined // there is no signal to compare the error with
	Failed
)

// A Signal is a signal-to-noise ratio, as far as it is known.
type Signal struct {
	Decibels float64
	Certainty
	Storable bool // it Failed on values that are not finite, which its scheme can store all the same
}

// fullSignal is the top of every chart of SQNR, so that they can be compared.
const fullSignal = 50

func (s Signal) figure() Line {
	switch s.Certainty {
	case Estimated:
		return decibelInk(s.Decibels).Textf("~%.0f", s.Decibels)
	case Measured:
		return decibelInk(s.Decibels).Text(Decibels(s.Decibels))
	case Lossless:
		return Faint.Text("exact")
	case Undefined:
		return Faint.Text("—")
	case Failed:
		if s.Storable {
			return Warn.Text("NaN")
		}
		return Bad.Text("fails")
	default:
		return Faint.Text("…")
	}
}

// inTable leaves the colour to a neighbouring column that has it, as a plain figure takes a third of the bytes to replace.
func (s Signal) inTable(besideColour bool) Line {
	if besideColour && s.Certainty != Failed {
		return Plain.Text(s.figure().String())
	}
	return s.figure()
}

// level returns the signal's place on a chart, in decibels.
func (s Signal) level() float64 {
	switch s.Certainty {
	case Estimated, Measured:
		return s.Decibels
	case Lossless:
		return fullSignal
	default:
		return 0
	}
}

func (s Signal) meter(width int) Line {
	switch s.Certainty {
	case Estimated, Measured:
		return meter(decibelInk(s.Decibels), s.Decibels/fullSignal, width)
	case Lossless:
		return meter(Faint, 1, width)
	default:
		return nil
	}
}

// bar is a meter with no track, and nothing where a word stands for the figure.
func (s Signal) bar(width int) Line {
	if s.Certainty != Estimated && s.Certainty != Measured {
		return nil
	}
	return decibelInk(s.Decibels).repeat("━", steps(s.Decibels/fullSignal, width))
}

const signalScale = "0–50 dB"

// approximate marks a figure that an exact one will replace.
func approximate(figure string, exact bool) string {
	if exact {
		return figure
	}
	return "~" + figure
}
