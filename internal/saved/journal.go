package saved

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"gqtui/internal/plan"
	"gqtui/ioformats/checkpoint"
)

const workFiles = "work-*.jsonl"

// A Journal is one explorer's work. Each change is appended to a file that it has
// locked, so a kill loses nothing and a second explorer gets a file of its own.
type Journal struct {
	Work
	// Plan is the one at Work.At when the journal was opened.
	Plan     plan.Plan
	Restored bool
	Copied   bool // from an explorer that is still running
	// Others are the latest plans of other explorers of the model.
	Others []Step
	// Notes are what the user must be told about the saved work.
	Notes []string
	// Err is why the last change is not on disk, if it is not.
	Err error

	folder, fingerprint string
	file                *os.File // nil until there is something to save
	errands             []*Errand
}

// Open restores the work on a model, or else begins with a plan. The model is named as it was typed.
func Open(model string, first plan.Plan) *Journal {
	c := first.Checkpoint()
	j := &Journal{Plan: first, fingerprint: c.Sources.Fingerprint()}
	j.folder, j.Err = makeFolder(model, c.Path, j.fingerprint)
	for _, e := range newestFirst(j.folder, workFiles) {
		if j.Restored {
			j.listOther(e)
		} else if file := claim(e.path); file != nil {
			j.resume(file, c)
		} else {
			j.copyOf(e.path, c)
		}
	}
	if j.Steps == nil {
		j.Steps = []Step{{Plan: first.State()}}
	}
	if j.file == nil && j.Notes != nil && (j.Restored || j.Snapshots != nil) {
		j.Err = j.rewrite()
	}
	return j
}

// read returns a file's work, migrated, and whether the file should be written anew.
func (j *Journal) read(path string) (h header, stale bool, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return header{}, false, err
	}
	h, changes, err := parse(data)
	stale = migrate(&h, j.Plan.Checkpoint(), j.fingerprint) || changes > 2*keptSteps
	return h, stale, err
}

func (j *Journal) adopt(w Work, c *checkpoint.Checkpoint) error {
	p, err := w.Steps[w.At].Plan.Restore(c)
	if err == nil {
		j.Work, j.Plan, j.Restored = w, p, true
	}
	return err
}

// resume takes over a file that no explorer is using, or sets it aside.
func (j *Journal) resume(file *os.File, c *checkpoint.Checkpoint) {
	h, stale, err := j.read(file.Name())
	switch {
	case errors.Is(err, errNewer):
		j.Notes = append(j.Notes, "A later version of gqtui saved "+file.Name()+". It is left as it is; upgrade to go on with it.")
		file.Close()
	case h.Work.Steps != nil && h.Fingerprint != j.fingerprint:
		j.setAside(file, "The model's files have changed since your work on it was saved.")
		j.salvage(h.Work, c)
	case h.Work.Steps == nil || j.adopt(h.Work, c) != nil:
		j.setAside(file, "Your saved work is damaged, and could not be restored.")
	case err != nil:
		j.setAside(file, "Your saved work is damaged. What came before the damage is restored.")
	default:
		if j.file = file; stale {
			j.trim()
			j.Err = j.rewrite()
		}
	}
}

func (j *Journal) setAside(file *os.File, why string) {
	defer file.Close()
	aside := file.Name() + ".aside"
	if err := os.Rename(file.Name(), aside); err != nil {
		j.Notes = append(j.Notes, fmt.Sprintf("%s It could not be set aside: %v", why, err))
		return
	}
	j.Notes = append(j.Notes, why+" It is set aside as "+aside)
}

// salvage keeps the prompts, and as snapshots the plans that may still suit a model that has changed.
func (j *Journal) salvage(old Work, c *checkpoint.Checkpoint) {
	const name = "before the model changed"
	j.Prompts = old.Prompts
	last := Step{name, old.Steps[old.At].Plan}
	if _, err := last.Plan.Restore(c); err == nil {
		j.Snapshots = slices.Clone(old.Snapshots)
		j.apply(Change{Snapshot: &last})
		j.Notes = append(j.Notes, fmt.Sprintf("Its last plan is among the snapshots, as %q.", name))
	}
}

// copyOf begins where a running explorer is, which may be one whose connection has died unnoticed.
func (j *Journal) copyOf(path string, c *checkpoint.Checkpoint) {
	h, _, _ := j.read(path) // its owner will find any damage
	j.Copied = h.Fingerprint == j.fingerprint && j.adopt(h.Work, c) == nil
}

func (j *Journal) listOther(e entry) {
	const mostListed = 20
	if len(j.Others) == mostListed {
		return
	}
	if h, _, _ := j.read(e.path); h.Fingerprint == j.fingerprint {
		j.Others = append(j.Others, Step{"another explorer, " + e.modified.Format("Jan 2 15:04:05"), h.Work.Steps[h.Work.At].Plan})
	}
}

// rewrite puts the whole work in a new file, which then replaces the present one.
func (j *Journal) rewrite() error {
	if j.folder == "" {
		return j.Err
	}
	file, err := create(j.folder, workFiles, line(header{version, j.fingerprint, j.Work}))
	if err != nil {
		return err
	}
	if j.file != nil {
		_ = file.Sync() // so that a power cut leaves one of the two
		discard(j.file)
	}
	j.file = file
	return nil
}

// Record makes a change and saves it. Err then says whether that worked.
func (j *Journal) Record(c Change) {
	if !j.apply(c) {
		return
	}
	if j.file == nil || j.Err != nil {
		j.Err = j.rewrite()
		return
	}
	_, j.Err = j.file.Write(line(c))
}

// Close lets another explorer take the work over. Errands can still end afterwards.
func (j *Journal) Close() {
	if j.file != nil {
		_ = j.file.Sync() // every write was checked, and only a power cut needs this
		j.file.Close()
		j.file = nil
	}
}
