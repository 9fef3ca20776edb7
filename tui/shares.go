package tui

import (
	"cmp"
	"slices"

	"gqtui/internal/plan"
	"gqtui/views"
)

const (
	mixed   = "mixed"
	leftOut = "left out"
)

// common returns what all of some shares have, or mixed.
func common(shares []plan.Share, of func(*plan.Choice) string) string {
	first := of(shares[0].Choice)
	if slices.ContainsFunc(shares, func(s plan.Share) bool { return of(s.Choice) != first }) {
		return mixed
	}
	return first
}

func schemeOf(p plan.Plan, tensors []int) string { return common(p.Shares(tensors), schemeName) }

func schemeName(choice *plan.Choice) string {
	switch {
	case choice.LeftOut != "":
		return leftOut
	case choice.Scheme != nil:
		return choice.Scheme.Name
	}
	return sourceName(choice)
}

func sourceName(choice *plan.Choice) string { return choice.Like.Scheme }

func isQuantized(choice *plan.Choice) bool {
	return choice.LeftOut == "" && choice.Scheme != nil && !choice.Scheme.IsFloat()
}

func sum(shares []plan.Share) (totals plan.Totals) {
	for _, share := range shares {
		totals.Add(share.Totals, share.Tensors)
	}
	return totals
}

// describeShares gives what they have in common. Without a shape in common, that is their number of weights.
func describeShares(shares []plan.Share) views.TensorRow {
	totals, weights := sum(shares), int64(0)
	row := views.TensorRow{
		Source: common(shares, sourceName), Scheme: common(shares, schemeName), Bytes: totals.TensorBytes, BitsPerWeight: totals.BitsPerWeight(),
		Shape: common(shares, func(c *plan.Choice) string { return views.Shape(c.Like.Shape) }),
	}
	for _, share := range shares {
		row.Count, row.Substituted = row.Count+share.Tensors, row.Substituted || share.Reason != ""
		weights += share.Like.Count() * int64(share.Tensors)
	}
	if row.Shape == mixed {
		row.Shape = views.Count(weights)
	}
	return row
}

// summarize fills in the tallies and the schemes' shares.
func summarize(shares []plan.Share, s *views.Summary) {
	for _, share := range shares {
		name, tally := schemeName(share.Choice), views.Tally{Tensors: share.Tensors, Weights: share.Like.Count() * int64(share.Tensors)}
		at := slices.IndexFunc(s.Shares, func(other views.Share) bool { return other.Scheme == name })
		if at < 0 {
			at, s.Shares = len(s.Shares), append(s.Shares, views.Share{Scheme: name})
		}
		s.Shares[at].Add(tally)
		s.Shares[at].Bytes += share.TensorBytes * int64(share.Tensors)
		if isQuantized(share.Choice) {
			s.Quantized.Add(tally)
		} else if share.LeftOut == "" {
			s.Kept.Add(tally)
		}
	}
	slices.SortFunc(s.Shares, func(a, b views.Share) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Scheme, b.Scheme))
	})
}
