package views

import (
	"fmt"
	"slices"
	"strings"
)

// A Header is the top line: what is open, and what the plan makes of it.
type Header struct {
	Model, Family, Target, Plan, Device string
	SourceBytes, ExportBytes            int64
	SizeIsExact                         bool
	BitsPerWeight                       float64
	Damage                              *Damage // nil where there is none to show
}

// Draw returns the header. The sizes stay at any width; the rest gives way.
func (h Header) Draw(width int) Line {
	sizes := Join(Faint.Text(Bytes(h.SourceBytes)+" → "), Strong.Text(approximate(Bytes(h.ExportBytes), h.SizeIsExact)))
	bits := Join(Strong.Text(Bits(h.BitsPerWeight)), Faint.Text(" bpw"))
	ratio := Strong.Text(Ratio(float64(h.SourceBytes) / float64(max(h.ExportBytes, 1))))
	kl := h.Damage.brief()
	figures := firstFitting(width-2, spaced(2, sizes, bits, ratio, kl), spaced(1, sizes, bits, ratio), sizes)

	room := width - figures.Width() - 3
	model, device := Key.Text(h.Model), Faint.Text("on "+h.Device)
	target := Join(Faint.Text("→ "), Plain.Text(h.Target))
	plan := spaced(1, target, Plain.Text(h.Plan))
	tight := func(rest ...Line) Line {
		after := spaced(1, rest...)
		return spaced(1, model.shorten(max(room-after.Width()-1, 12)), after)
	}
	deviceKind, _, _ := strings.Cut(h.Device, " ")
	names := firstFitting(room,
		spaced(2, model, Faint.Text(h.Family), plan, device), spaced(2, model, plan, device), spaced(1, model, target, device),
		tight(target, Faint.Text(deviceKind)), tight(target), model.shorten(room))
	return Join(gap(1), apart(names, figures, width-2), gap(1))
}

// A Hint is a key and what it does.
type Hint struct {
	Key, Label string
	// Rank orders what a narrow footer drops: the highest goes first.
	Rank int
}

func (h Hint) draw() Line { return Join(Key.Text(h.Key), Faint.Text(" "+h.Label)) }

// Footer returns the bottom line, with as many hints as fit.
func Footer(hints []Hint, width int) Line {
	return Join(gap(1), hintLine(hints, width-1)).Fit(width)
}

// hintLine takes hints by rank while they fit, and shows them in their order.
func hintLine(hints []Hint, width int) Line {
	parts := make([]Line, len(hints))
	room := width + 2
	for _, hint := range slices.SortedStableFunc(slices.Values(hints), func(a, b Hint) int { return a.Rank - b.Rank }) {
		part := hint.draw()
		if room -= part.Width() + 2; room < 0 {
			break
		}
		parts[slices.Index(hints, hint)] = part
	}
	return spaced(2, parts...)
}

// A Notice says what just happened.
type Notice struct {
	Text    string
	Problem bool
}

// Draw returns the notice as the bottom line, with the hints that still fit.
func (n Notice) Draw(hints []Hint, width int) Line {
	text := Join(Good.Text("✓ "), Plain.Text(n.Text))
	if n.Problem {
		text = Warn.Text("! " + n.Text)
	}
	keys := hintLine(hints, width-text.Width()-5)
	return Join(gap(1), apart(text, keys, width-2), gap(1))
}

// TooSmall asks for a larger window.
func TooSmall(size, needed Size, quitKey string) Block {
	text := fmt.Sprintf("Window too small: %d×%d, needs %d×%d. %s quits.", size.W, size.H, needed.W, needed.H, quitKey)
	return Plain.Wrap(text, size.W)
}
