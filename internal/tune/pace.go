package tune

import "time"

// headwayPrefix starts the name of everything that lets a stopped stage go on, and is of no use once that is done.
const headwayPrefix = "headway"

// bookmarkEvery is the least work between two savings of headway. Tests shorten it.
var bookmarkEvery = 10 * time.Second

// A pace spaces those out, so that they take a small share of the time.
type pace struct {
	last time.Time
	took time.Duration
	off  bool
}

func newPace() pace { return pace{last: time.Now()} }

// bookmark calls save if that is due. A failure only loses headway, so it is not reported.
func (p *pace) bookmark(save func() error) {
	const workPerSaving = 100
	if start := time.Now(); !p.off && (bookmarkEvery == 0 || start.Sub(p.last) >= max(bookmarkEvery, workPerSaving*p.took)) {
		_ = save()
		*p = pace{last: time.Now(), took: time.Since(start)}
	}
}
