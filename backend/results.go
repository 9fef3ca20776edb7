package backend

import "sync"

// A certainty says how well a key has been measured.
type certainty uint8

const (
	unmeasured certainty = iota
	estimated
	exactly
)

// A KeyTable holds a value for each Key, zero until it is set. It is a column of
// tensors for each way to encode them, which stays quick and small with 100,000.
type KeyTable[V any] struct {
	tensors int
	columns map[Key][]V
}

// NewKeyTable returns a table for a checkpoint of so many tensors.
func NewKeyTable[V any](tensors int) KeyTable[V] { return KeyTable[V]{tensors, map[Key][]V{}} }

// Column returns the values of every tensor that is encoded as the key's is.
func (t KeyTable[V]) Column(key Key) []V {
	key.Tensor = 0
	column := t.columns[key]
	if column == nil {
		column = make([]V, t.tensors)
		t.columns[key] = column
	}
	return column
}

// At returns where a key's value lies.
func (t KeyTable[V]) At(key Key) *V { return &t.Column(key)[key.Tensor] }

// results is what measuring has found so far, finished or not.
type results struct {
	mutex   sync.Mutex
	known   KeyTable[certainty]
	partial map[Key]*tally
}

func newResults(tensors int) *results {
	return &results{known: NewKeyTable[certainty](tensors), partial: map[Key]*tally{}}
}

func (r *results) certainty(key Key) certainty {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return *r.known.At(key)
}

// publish reports figures, unless as good ones have been reported already.
func (r *results) publish(m Measured, report func(Report)) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	switch known := r.known.At(m.Key); {
	case *known == exactly || m.Estimate && *known == estimated:
		return
	case m.Estimate:
		*known = estimated
	default:
		*known = exactly
		delete(r.partial, m.Key)
	}
	report(m)
}

// resume returns the tally that an earlier job left for the key, or else a fresh one. It is nil once finished.
func (r *results) resume(key Key, fresh func() *tally) *tally {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.partial[key] == nil && *r.known.At(key) != exactly {
		r.partial[key] = fresh()
	}
	return r.partial[key]
}
