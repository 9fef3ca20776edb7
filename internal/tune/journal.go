package tune

import "time"

// A Journal keeps a stage's headway, so that one which was stopped goes on from there to the same result.
type Journal interface {
	Load(name string, into any) bool
	Save(name string, value any) error
	// Remove drops the entries whose names start so.
	Remove(prefix string)
}

type noJournal struct{}

func (noJournal) Load(string, any) bool  { return false }
func (noJournal) Save(string, any) error { return nil }
func (noJournal) Remove(string)          {}

// journalPrefix starts the name of everything that is of no use once its stage is done.
const journalPrefix = "headway"

// bookmarkEvery is the least work between two entries. Tests shorten it.
var bookmarkEvery = 10 * time.Second

// A pace spaces out entries, so that they take a small share of the time.
type pace struct {
	last time.Time
	took time.Duration
}

func newPace() pace { return pace{last: time.Now()} }

// bookmark calls save if that is due. A failure only loses headway, so it is not reported.
func (p *pace) bookmark(save func() error) {
	const workPerSaving = 20
	if start := time.Now(); bookmarkEvery == 0 || start.Sub(p.last) >= max(bookmarkEvery, workPerSaving*p.took) {
		_ = save()
		*p = pace{time.Now(), time.Since(start)}
	}
}
