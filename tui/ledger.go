package tui

import (
	"cmp"
	"slices"

	"gqtui/internal/plan"
	"gqtui/ioformats"
	"gqtui/views"
)

// A ledger is what the plan makes of each tensor, packed tightly so that a frame
// can sum 100,000 of them. An edit rewrites only the entries that it changes.
type ledger struct {
	entries []entry
	names   []string // of schemes, which entries give by their place here
}

type entry struct {
	weights, bytes                  int64
	shape                           int32 // the first tensor that has the same
	source, scheme                  uint8
	substituted, quantized, leftOut bool
}

func newLedger(tensors []*ioformats.Tensor) ledger {
	type form struct {
		rank int
		dims [8]int
	}
	l, shapes := ledger{entries: make([]entry, len(tensors))}, map[form]int32{}
	for i, t := range tensors {
		shape := form{rank: len(t.Shape)}
		copy(shape.dims[:], t.Shape)
		first, known := shapes[shape]
		if !known {
			first, shapes[shape] = int32(i), int32(i)
		}
		l.entries[i] = entry{weights: t.Count(), shape: first, source: l.place(t.Scheme)}
	}
	return l
}

func (l *ledger) place(name string) uint8 {
	place := slices.Index(l.names, name)
	if place < 0 {
		place, l.names = len(l.names), append(l.names, name)
	}
	return uint8(place)
}

func (l *ledger) follow(p plan.Plan, changed []int) {
	for _, i := range changed {
		e, choice := &l.entries[i], p.Choice(i)
		e.bytes, e.scheme, e.substituted = p.Bytes(i), l.place(schemeName(p, i)), choice.Reason != ""
		e.leftOut = l.names[e.scheme] == leftOut
		e.quantized = !e.leftOut && choice.Scheme != nil && !choice.Scheme.IsFloat()
	}
}

func (l *ledger) totalsOf(tensors []int) (totals plan.Totals) {
	for _, i := range tensors {
		totals.TensorBytes += l.entries[i].bytes
		totals.Weights += l.entries[i].weights
	}
	return totals
}

// totals covers the tensors that the export holds.
func (l *ledger) totals() (totals plan.Totals) {
	for _, e := range l.entries {
		if !e.leftOut {
			totals.TensorBytes, totals.Weights = totals.TensorBytes+e.bytes, totals.Weights+e.weights
		}
	}
	return totals
}

// describe gives what tensors have in common, and reports whether that includes their shape.
func (l *ledger) describe(tensors []int) (row views.TensorRow, totals plan.Totals, sameShape bool) {
	first := l.entries[tensors[0]]
	row, sameShape = views.TensorRow{Count: len(tensors), Source: l.names[first.source], Scheme: l.names[first.scheme]}, true
	for _, i := range tensors {
		e := &l.entries[i]
		if e.source != first.source {
			row.Source = mixed
		}
		if e.scheme != first.scheme {
			row.Scheme = mixed
		}
		sameShape, row.Substituted = sameShape && e.shape == first.shape, row.Substituted || e.substituted
		totals.TensorBytes, totals.Weights = totals.TensorBytes+e.bytes, totals.Weights+e.weights
	}
	row.Bytes, row.BitsPerWeight = totals.TensorBytes, totals.BitsPerWeight()
	return row, totals, sameShape
}

// summarize fills in the tallies and the schemes' shares.
func (l *ledger) summarize(s *views.Summary) {
	shares := make([]views.Share, len(l.names))
	for _, e := range l.entries {
		share := &shares[e.scheme]
		share.Scheme, share.Tally, share.Bytes = l.names[e.scheme], share.With(e.weights), share.Bytes+e.bytes
		if e.quantized {
			s.Quantized = s.Quantized.With(e.weights)
		} else if !e.leftOut {
			s.Kept = s.Kept.With(e.weights)
		}
	}
	s.Shares = slices.DeleteFunc(shares, func(share views.Share) bool { return share.Tensors == 0 })
	slices.SortFunc(s.Shares, func(a, b views.Share) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Scheme, b.Scheme))
	})
}
