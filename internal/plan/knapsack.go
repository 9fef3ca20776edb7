package plan

import (
	"cmp"
	"math"
	"slices"
)

// An offer is one way to store an item.
type offer struct {
	name  string
	bytes int64
	kl    float64
}

// An item is the tensors that take one scheme together. Its offers rise in bytes and fall in KL.
type item struct {
	tensors []int
	offers  []offer
}

// efficient drops each offer that another matches in both bytes and KL. Of equals the first stays.
func efficient(offers []offer) []offer {
	slices.SortStableFunc(offers, func(a, b offer) int { return cmp.Or(cmp.Compare(a.bytes, b.bytes), cmp.Compare(a.kl, b.kl)) })
	kept := offers[:1]
	for _, o := range offers[1:] {
		if o.kl < kept[len(kept)-1].kl {
			kept = append(kept, o)
		}
	}
	return kept
}

// A step takes an item from one corner of its convex hull to the next.
type step struct {
	bytes int64
	gain  float64 // in KL
}

func (s step) rate() float64 { return s.gain / float64(s.bytes) }

func between(from, to offer) step { return step{to.bytes - from.bytes, from.kl - to.kl} }

func (it item) hull() (steps []step) {
	for i := range it.offers[1:] {
		s := between(it.offers[i], it.offers[i+1])
		for len(steps) > 0 && steps[len(steps)-1].rate() <= s.rate() {
			last := steps[len(steps)-1]
			steps, s = steps[:len(steps)-1], step{last.bytes + s.bytes, last.gain + s.gain}
		}
		steps = append(steps, s)
	}
	return steps
}

// A knapsack picks one offer of each item, for the least KL in some bytes.
type knapsack struct {
	items  []item // the widest range of sizes first, so that the narrow ones fill what is left
	steps  []step // the best rate first
	least  offer  // the sum of the smallest offers
	spread int64  // what the largest offers add to that
	offers int
}

func newKnapsack(items []item) *knapsack {
	reach := func(it item) int64 { return it.offers[len(it.offers)-1].bytes - it.offers[0].bytes }
	slices.SortStableFunc(items, func(a, b item) int { return cmp.Compare(reach(b), reach(a)) })
	k := &knapsack{items: items}
	for _, it := range items {
		k.steps, k.offers, k.spread = append(k.steps, it.hull()...), k.offers+len(it.offers), k.spread+reach(it)
		k.least.bytes, k.least.kl = k.least.bytes+it.offers[0].bytes, k.least.kl+it.offers[0].kl
	}
	slices.SortStableFunc(k.steps, func(a, b step) int { return cmp.Compare(b.rate(), a.rate()) })
	return k
}

// price returns what the last byte of some room buys.
func (k *knapsack) price(room int64) float64 {
	for _, s := range k.steps {
		if room -= s.bytes; room < 0 {
			return s.rate()
		}
	}
	return 0
}

// A partial is picks for the first items. Its bytes count from their smallest offers.
type partial struct {
	bytes int64
	kl    float64
}

// A link leads from a partial to the one that it extends.
type link struct {
	from uint16
	pick uint8
}

// solveWork is about how many sums solve tries, which takes some milliseconds.
const solveWork = 1 << 21

// solve returns each item's pick, for a total of at most so many bytes, or else the least.
//
// It is the usual dynamic program, with sizes in bins. Each bin keeps one partial,
// with its exact bytes, so no rounding adds up. Within a bin, a byte left unspent
// is worth its price.
func (k *knapsack) solve(bytes int64) []int {
	room := min(max(bytes-k.least.bytes, 0), k.spread)
	bins := min(max(solveWork/max(k.offers, 1), 256), math.MaxUint16)
	perByte, price := float64(bins-1)/float64(max(room, 1)), k.price(room)
	empty := slices.Repeat([]partial{{kl: math.Inf(1)}}, bins)
	current, next, links := slices.Clone(empty), slices.Clone(empty), make([]link, len(k.items)*bins)
	current[0].kl = 0
	for i, it := range k.items {
		copy(next, empty)
		for from, p := range current {
			if math.IsInf(p.kl, 1) {
				continue
			}
			for pick, o := range it.offers {
				q := partial{p.bytes + o.bytes - it.offers[0].bytes, p.kl + o.kl}
				if q.bytes > room {
					break
				}
				if bin := int(float64(q.bytes) * perByte); q.kl+price*float64(q.bytes-next[bin].bytes) < next[bin].kl {
					next[bin], links[i*bins+bin] = q, link{uint16(from), uint8(pick)}
				}
			}
		}
		current, next = next, current
	}
	best := slices.MinFunc(current, func(a, b partial) int { return cmp.Compare(a.kl, b.kl) })
	picks, bin := make([]int, len(k.items)), slices.Index(current, best)
	for i := range slices.Backward(picks) {
		picks[i], bin = int(links[i*bins+bin].pick), int(links[i*bins+bin].from)
	}
	k.fill(picks, room-best.bytes)
	return picks
}

// fill spends what the bins left over, the largest gain first.
func (k *knapsack) fill(picks []int, room int64) {
	for {
		var best step
		var item, pick int
		for i, it := range k.items {
			for j := picks[i] + 1; j < len(it.offers); j++ {
				if s := between(it.offers[picks[i]], it.offers[j]); s.bytes <= room && s.gain > best.gain {
					best, item, pick = s, i, j
				}
			}
		}
		if best.gain == 0 {
			return
		}
		picks[item], room = pick, room-best.bytes
	}
}
