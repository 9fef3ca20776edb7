package saved

import (
	"encoding/json"
	"os"
	"slices"
)

const errandFiles = "job-*.json"

// An Outcome is what became of a long job.
type Outcome struct {
	Version int    `json:"version"`
	Job     string `json:"job"`    // as in "The export to a.gguf"
	Result  string `json:"result"` // empty if it never ended
	Edit    *Step  `json:"edit,omitempty"`
}

// An Errand is a long job whose outcome is kept until somebody has seen it. Its file is locked while it runs.
type Errand struct {
	job   string
	file  *os.File // nil where nothing can be saved
	ended bool
}

// Begin notes that a job is running.
func (j *Journal) Begin(job string) *Errand {
	e := &Errand{job: job}
	if j.folder == "" {
		return e
	}
	// A failure costs only a report, and Err tells the user of a folder that takes no files.
	if e.file, _ = create(j.folder, errandFiles, line(Outcome{Version: version, Job: job})); e.file != nil {
		j.errands = append(j.errands, e)
	}
	return e
}

// End notes a job's result, and the edit that it makes if any.
func (e *Errand) End(result string, edit *Step) {
	if e.ended = true; e.file != nil {
		_, _ = e.file.WriteAt(line(Outcome{version, e.job, result, edit}), 0) // longer than what it covers
		e.file.Close()
	}
}

// Seen drops the outcomes of this explorer's jobs, which its user has had in sight.
func (j *Journal) Seen() {
	j.errands = slices.DeleteFunc(j.errands, func(e *Errand) bool {
		if e.ended {
			os.Remove(e.file.Name())
		}
		return e.ended
	})
}

// Collect takes the outcomes that other explorers of the model left, oldest first, and names their jobs that still run.
func (j *Journal) Collect() (ended []Outcome, running []string) {
	for _, found := range slices.Backward(newestFirst(j.folder, errandFiles)) {
		if slices.ContainsFunc(j.errands, func(e *Errand) bool { return e.file.Name() == found.path }) {
			continue
		}
		file := claim(found.path)
		var outcome Outcome
		data, _ := os.ReadFile(found.path)
		switch readable := json.Unmarshal(data, &outcome) == nil && outcome.Version == version; {
		case file == nil && readable:
			running = append(running, outcome.Job)
		case readable:
			ended = append(ended, outcome)
			discard(file)
		case file != nil:
			file.Close()
		}
	}
	return ended, running
}
