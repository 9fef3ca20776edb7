package backend

import "sync"

// results is what measuring has found so far, finished or not.
type results struct {
	mutex     sync.Mutex
	estimated map[Key]bool
	exact     map[Key]bool
	partial   map[Key]*tally
}

func newResults() *results {
	return &results{estimated: map[Key]bool{}, exact: map[Key]bool{}, partial: map[Key]*tally{}}
}

func (r *results) has(key Key) (estimate, exact bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.estimated[key], r.exact[key]
}

// publish reports figures, unless as good ones have been reported already.
func (r *results) publish(m Measured, report func(Report)) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.exact[m.Key] || m.Estimate && r.estimated[m.Key] {
		return
	}
	if r.estimated[m.Key] = true; !m.Estimate {
		r.exact[m.Key] = true
		delete(r.partial, m.Key)
	}
	report(m)
}

// resume returns the tally that an earlier job left for the key, or else a fresh one. It is nil once finished.
func (r *results) resume(key Key, fresh func() *tally) *tally {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.partial[key] == nil && !r.exact[key] {
		r.partial[key] = fresh()
	}
	return r.partial[key]
}
