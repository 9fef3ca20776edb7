package imatrix

import (
	"errors"
	"fmt"
)

// The legacy form has no magic number, so these bounds tell it from other files.
const (
	mostEntries = 1 << 20
	longestName = 1 << 10
)

// A cursor reads fields. Once one does not fit, it yields zeros.
type cursor struct {
	rest  []byte
	short bool
}

func (c *cursor) take(n int) []byte {
	if c.short = c.short || n < 0 || n > len(c.rest); c.short {
		return nil
	}
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) number() int {
	if field := c.take(4); field != nil {
		return int(int32(le.Uint32(field)))
	}
	return 0
}

func parseLegacy(data []byte) (*Matrix, error) {
	c := &cursor{rest: data}
	count := c.number()
	first := *c
	if length := first.number(); count < 1 || count > mostEntries || length < 1 || length > longestName {
		return nil, errors.New("not an imatrix, in GGUF or in the legacy form")
	}
	m := &Matrix{Entries: map[string]Entry{}}
	for i := range count {
		name, calls := string(c.take(c.number())), c.number()
		sums := floats(c.take(4 * c.number()))
		if c.short {
			return nil, fmt.Errorf("cut short in entry %d of %d; download it again", i+1, count)
		}
		// With no calls recorded, the values are means already.
		m.Entries[name] = Entry{sums, []float32{float32(max(calls, 1))}}
	}
	m.Chunks = max(c.number(), 0) // the trailer is optional
	if dataset := c.take(c.number()); len(dataset) > 0 {
		m.Datasets = []string{string(dataset)}
	}
	return m, nil
}
