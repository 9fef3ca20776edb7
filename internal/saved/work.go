package saved

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"gqtui/internal/plan"
)

// Work is all that an explorer restores.
type Work struct {
	// Steps begin with the plan that the model opened with. Those after At were undone.
	Steps     []Step   `json:"steps"`
	At        int      `json:"at"`
	Prompts   []string `json:"prompts"`
	Snapshots []Step   `json:"snapshots"`
}

// A Step is a plan, and the edit that led to it or the name that it was given.
type Step struct {
	Name string     `json:"name"`
	Plan plan.State `json:"plan"`
}

// A Change to the work has one of its fields set.
type Change struct {
	Edit     *Step  `json:"edit,omitempty"`
	Move     int    `json:"move,omitempty"` // -1 undoes, 1 redoes
	Prompt   string `json:"prompt,omitempty"`
	Snapshot *Step  `json:"snapshot,omitempty"` // replaces one of the same name
	Forget   string `json:"forget,omitempty"`   // a snapshot
}

// apply reports whether the change makes sense.
func (w *Work) apply(c Change) bool {
	switch {
	case c.Edit != nil:
		w.Steps, w.At = append(w.Steps[:w.At+1], *c.Edit), w.At+1
	case c.Move != 0 && w.At+c.Move >= 0 && w.At+c.Move < len(w.Steps):
		w.At += c.Move
	case c.Prompt != "":
		w.Prompts = append(slices.DeleteFunc(w.Prompts, func(earlier string) bool { return earlier == c.Prompt }), c.Prompt)
	case c.Snapshot != nil:
		w.forget(c.Snapshot.Name)
		w.Snapshots = append(w.Snapshots, *c.Snapshot)
	case c.Forget != "":
		w.forget(c.Forget)
	default:
		return false
	}
	return true
}

func (w *Work) forget(name string) {
	w.Snapshots = slices.DeleteFunc(w.Snapshots, func(s Step) bool { return s.Name == name })
}

// keptSteps bounds the history that is carried into a new file.
const keptSteps = 1000

func (w *Work) trim() {
	excess := max(w.At-keptSteps, 0)
	w.Steps, w.At = w.Steps[excess:], w.At-excess
}

// A file of work is a header and then a line for each change, all in JSON.
type header struct {
	Version     int    `json:"version"`
	Fingerprint string `json:"fingerprint"`
	Work        Work   `json:"work"`
}

var (
	errDamaged = errors.New("damaged")
	errNewer   = errors.New("from a later version")
)

// parse returns the work, as far as it can be read, and how many changes it took.
func parse(data []byte) (h header, changes int, err error) {
	first, rest, whole := bytes.Cut(data, []byte("\n"))
	err = json.Unmarshal(first, &h)
	if h.Version > version {
		return header{}, 0, errNewer
	}
	if err != nil || !whole || h.Version < 1 || h.Work.At < 0 || h.Work.At >= len(h.Work.Steps) {
		return header{}, 0, errDamaged
	}
	for text := range bytes.Lines(rest) {
		var change Change
		if json.Unmarshal(text, &change) != nil || text[len(text)-1] != '\n' || !h.Work.apply(change) {
			return h, changes, errDamaged
		}
		changes++
	}
	return h, changes, nil
}
