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
		return Bad.Text("fails")
	default:
		return Faint.Text("…")
	}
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

const signalScale = "0–50 dB"

// approximate marks a figure that an exact one will replace.
func approximate(figure string, exact bool) string {
	if exact {
		return figure
	}
	return "~" + figure
}
