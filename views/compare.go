package views

import "slices"

// A Side is one of two plans that are compared.
type Side struct {
	Name, Plan    string
	Bytes         int64
	BitsPerWeight float64
	Damage        Damage
}

// A Difference is tensors of one role that have one scheme in the first plan, and another in the second.
type Difference struct {
	Name, From, To string
	Count          int
	Bytes          int64
	Effect         Effect // of the change, so it may be negative
}

// Compare sets two plans side by side, and lists what differs.
func Compare(a, b Side, differences []Difference, width int) Block {
	label := 8
	half := min((width-label)/3, 30)
	row := func(title string, of func(Side) Line, change Line) Line {
		return Join(Faint.Text(title).Fit(label), of(a).clip(half-1).Fit(half), of(b).clip(half-1).Fit(half), change)
	}
	var sizeChange, klChange Line
	if a.Bytes != b.Bytes {
		sizeChange = Strong.Text(Change(b.Bytes - a.Bytes))
	}
	if a.Damage.known() && b.Damage.known() && a.Damage.KL != b.Damage.KL {
		klChange = signedKL(b.Damage.KL-a.Damage.KL, KL)
	}
	block := Block{
		row("", func(s Side) Line { return Key.Text(s.Name) }, nil),
		row("plan", func(s Side) Line { return Plain.Text(s.Plan) }, nil),
		row("size", func(s Side) Line { return Plain.Textf("%s  %s bpw", Bytes(s.Bytes), Bits(s.BitsPerWeight)) }, sizeChange),
		row(Measure, Side.kl, klChange),
		Join(gap(label), Faint.Text("both on the same text, before any refining")),
	}
	for _, s := range []Side{a, b} {
		if s.Damage.Problem != "" {
			block = append(block, Faint.Wrap("No "+Measure+": "+s.Damage.Problem, width)...)
			break
		}
	}
	if len(differences) == 0 {
		return append(block, nil, Faint.Text("Every tensor has the same scheme in both."))
	}
	return slices.Concat(block, Block{nil}, differenceTable(differences, width))
}

func (s Side) kl() Line {
	if s.Damage.Certainty == Failed {
		return Faint.Text("—")
	}
	if !s.Damage.known() {
		return Faint.Text("measuring…")
	}
	return Join(s.Damage.figure(), s.Damage.margin())
}

func signedKL(change float64, format func(float64) string) Line {
	if change < 0 {
		return Good.Text("−" + format(-change))
	}
	return Poor.Text("+" + format(change))
}

func differenceTable(differences []Difference, width int) Block {
	columns := []column[Difference]{
		{title: "tensors", width: 16, cell: func(d Difference, width int) Line {
			var count Line
			if d.Count > 1 {
				count = Faint.Textf(" ×%d", d.Count)
			}
			return Join(tensorName(d.Name, width-count.Width()), count)
		}},
		{title: "from", width: longestShortScheme, rank: 2, cell: func(d Difference, width int) Line { return Plain.Text(schemeName(d.From, width)) }},
		{title: "to", width: longestShortScheme, cell: func(d Difference, width int) Line { return Plain.Text(schemeName(d.To, width)) }},
		{title: "size", width: 8, right: true, rank: 1, cell: func(d Difference, _ int) Line { return Plain.Text(Change(d.Bytes)) }},
	}
	if differences[0].Effect.Known {
		columns = append(columns, column[Difference]{title: Measure, width: effectWidth + 1, right: true, rank: 3, cell: func(d Difference, _ int) Line {
			return signedKL(d.Effect.KL, SmallKL)
		}})
	}
	return table(columns, differences, -1, width)
}
