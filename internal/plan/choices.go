package plan

import (
	"slices"
	"sync"

	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/target"
	"gqtui/quant"
)

// KeepName asks for a tensor's stored values, in whatever scheme the target holds them.
const KeepName = "keep"

// A Choice is how a tensor will be stored. Tensors of one kind share it, so it must not be changed.
type Choice struct {
	// Requested is the name that was asked for, which may be KeepName.
	Requested string
	// Scheme is nil for a tensor whose bytes are only copied, such as one of integers.
	Scheme *quant.Scheme
	// Reason says why Scheme stands in for what was requested, if it does.
	Reason string
	// LeftOut says why the export omits the tensor, if it does.
	LeftOut string
	// Totals are the tensor's in the export.
	Totals
	// Like is the first tensor of the kind.
	Like *checkpoint.Tensor
}

func choose(target *target.Target, t *checkpoint.Tensor, name string, noVision bool) Choice {
	c := Choice{Requested: name, LeftOut: target.LeftOut(t), Like: t}
	if noVision && t.Sees() {
		c.LeftOut = "left out: the export has no vision"
	}
	if name != KeepName {
		c.Scheme, c.Reason = target.Substitute(t, name)
	} else if c.Scheme, c.Reason = target.Keep(t); c.Scheme == quant.F32 && t.Stored() != nil && t.Stored().IsFloat() {
		c.Reason = "" // widening a float keeps its value
	}
	if c.LeftOut == "" {
		c.Totals = Totals{target.TensorBytes(t, c.Scheme), t.Count()}
	}
	return c
}

// A request is a place in requestNames.
type request uint8

// keeping is the request for KeepName, which every target lists first.
const keeping request = 0

// requestNames are the names that any target takes.
var requestNames, requestsByName = func() (names []string, byName map[string]request) {
	byName = map[string]request{}
	for _, target := range target.All() {
		for _, name := range targetSchemeNames(target) {
			if !slices.Contains(names, name) {
				byName[name], names = request(len(names)), append(names, name)
			}
		}
	}
	return names, byName
}()

func requestFor(name string) request {
	r, known := requestsByName[name]
	if !known {
		panic("no target takes " + name) // what people type goes through checkScheme
	}
	return r
}

// A table has the choice that each request gives each tensor under one target.
// It is filled in on demand, and shared by a plan and all its edits.
type table struct {
	columns  []func() *column // by request
	patterns func() []group
}

type column struct {
	target.Kinds
	choices []Choice // by kind
}

func newTable(c *checkpoint.Checkpoint, target *target.Target, noVision bool) *table {
	t := &table{patterns: sync.OnceValue(func() []group { return groupByPattern(c) })}
	for _, name := range requestNames {
		t.columns = append(t.columns, sync.OnceValue(func() *column {
			column := &column{Kinds: target.Kinds(c)}
			for _, first := range column.Firsts {
				column.choices = append(column.choices, choose(target, first, name, noVision))
			}
			return column
		}))
	}
	return t
}

func (t *table) at(tensor int, r request) *Choice {
	column := t.columns[r]()
	return &column.choices[column.Of[tensor]]
}

// Would returns the choice that asking for a scheme would give a tensor.
func (t *table) Would(tensor int, name string) *Choice { return t.at(tensor, requestFor(name)) }

// choices take a byte a tensor, so that an edit is quick and a long history is small.
type choices struct {
	*table
	requests []request
}

// Choice returns how a tensor will be stored.
func (c choices) Choice(tensor int) *Choice { return c.at(tensor, c.requests[tensor]) }

// A Share is the tensors of a selection that have one choice.
type Share struct {
	*Choice
	Tensors int
	First   int // of those selected
}

// Shares sums a selection up, in the order of each share's first tensor.
func (c choices) Shares(selection []int) (shares []Share) {
	kinds := c.columns[keeping]().Kinds
	places := make([][]int32, len(requestNames)) // by request and kind, counted from 1
	for _, i := range selection {
		r := c.requests[i]
		if places[r] == nil {
			places[r] = make([]int32, len(kinds.Firsts))
		}
		place := &places[r][kinds.Of[i]]
		if *place == 0 {
			shares = append(shares, Share{Choice: c.Choice(i), First: i})
			*place = int32(len(shares))
		}
		shares[*place-1].Tensors++
	}
	return shares
}

// Totals are sums over the tensors that an export holds. They leave out its headers and side files.
type Totals struct{ TensorBytes, Weights int64 }

// Add takes in so many times another's.
func (t *Totals) Add(other Totals, times int) {
	t.TensorBytes, t.Weights = t.TensorBytes+other.TensorBytes*int64(times), t.Weights+other.Weights*int64(times)
}

// BitsPerWeight returns the mean cost of a weight, or 0 where there are none.
func (t Totals) BitsPerWeight() float64 {
	return 8 * float64(t.TensorBytes) / float64(max(t.Weights, 1))
}

// Totals returns the whole plan's.
func (c choices) Totals() (totals Totals) {
	for i := range c.requests {
		totals.Add(c.Choice(i).Totals, 1)
	}
	return totals
}

// TotalsOf returns a selection's.
func (c choices) TotalsOf(selection []int) (totals Totals) {
	for _, i := range selection {
		totals.Add(c.Choice(i).Totals, 1)
	}
	return totals
}

// Bytes returns what a tensor takes in the export.
func (c choices) Bytes(tensor int) int64 { return c.Choice(tensor).TensorBytes }

// Schemes returns the scheme of every tensor.
func (c choices) Schemes() []*quant.Scheme {
	schemes := make([]*quant.Scheme, len(c.requests))
	for i := range schemes {
		schemes[i] = c.Choice(i).Scheme
	}
	return schemes
}
