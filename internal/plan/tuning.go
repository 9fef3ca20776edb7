package plan

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"gqtui/quant"
)

// An Effort says how much time the method calibrated may spend.
type Effort int

// The efforts.
const (
	Normal Effort = iota
	Quick
	Max
	// Glance is too rough to fit by, so no flag or recipe names it.
	Glance
)

var effortNames = []string{"normal", "quick", "max"}

func (e Effort) String() string { return append(slices.Clip(effortNames), "glance")[e] }

// Tuning is what the method calibrated learns from, and how hard it tries.
type Tuning struct {
	Effort Effort
	Seed   uint32
	// Texts is empty where the model is to write its own.
	Texts Texts
	// Imatrix, unless zero, gives the importance of each column.
	Imatrix File
	// Rescale lets refining change the units of the model's activations.
	Rescale bool
}

// OnlyImatrix reports whether there is an imatrix and no text.
func (t Tuning) OnlyImatrix() bool { return t.Imatrix.Path != "" && len(t.Texts) == 0 }

// Refines is false with only an imatrix, which says nothing of how columns go together.
func (t Tuning) Refines() bool { return t.Effort != Quick && t.Effort != Glance && !t.OnlyImatrix() }

// Check refuses settings that ask for a stage which the others rule out.
func (t Tuning) Check() error {
	switch {
	case t.Rescale && t.Effort == Quick:
		return errors.New("rescaling is part of refining, which the effort quick leaves out: drop one of the two")
	case t.OnlyImatrix() && (t.Rescale || t.Effort == Max):
		return errors.New("rescaling and the effort max need text, and an imatrix has none: add a calibration text, or leave the imatrix out")
	}
	return nil
}

// A Digest stands for a value in a key. The zero digest stands for none.
type Digest [16]byte

func digestOf(values ...any) Digest {
	sum := sha256.Sum256(fmt.Appendln(nil, values...))
	return Digest(sum[:len(Digest{})])
}

func (d Digest) String() string { return fmt.Sprintf("%x", d[:]) }

// Digest is equal for tunings that give the same results, wherever their files lie.
func (t Tuning) Digest() Digest {
	return digestOf(t.Effort, t.Seed, "text", t.Texts.Key(), "imatrix", t.Imatrix.SHA256, t.Rescale)
}

// Reads reports whether a path leads to a text or the imatrix, by any link.
func (t Tuning) Reads(path string) bool {
	other, _ := os.Stat(path)
	return slices.ContainsFunc(append([]File{t.Imatrix}, t.Texts...), func(f File) bool {
		info, _ := os.Stat(f.Path)
		return os.SameFile(info, other)
	})
}

// Tuning returns the settings of the method calibrated, which the plan keeps under any method.
func (p Plan) Tuning() Tuning { return p.tuning }

// WithTuning changes the method to calibrated, with these settings.
func (p Plan) WithTuning(t Tuning) Plan {
	p.tuning = t
	return p.WithMethod(quant.Calibrated)
}

// Calibration returns the digest of the plan's tuning, or zero unless its method is calibrated.
func (p Plan) Calibration() Digest { return p.calibration }

// Refined returns the plan whose tensors are encoded together, each making up for
// the errors of those before it. That is how a calibrated plan is exported. Any
// edit undoes it, and it changes no plan of another method.
func (p Plan) Refined() Plan {
	if p.method == quant.Calibrated {
		p.refinement = digestOf(p.calibration, p.target, p.Schemes())
	}
	return p
}

// Refinement returns the digest of all that a refined plan's values depend on, and zero for any other plan.
func (p Plan) Refinement() Digest { return p.refinement }

// method returns the recipe's method. A file to calibrate with implies one, as does rescaling.
func (r Recipe) method() (quant.Method, error) {
	implied := quant.Search
	if len(r.Calibration) > 0 || r.Imatrix != nil || r.Rescale {
		implied = quant.Calibrated
	}
	method, err := quant.ParseMethod(cmp.Or(fold(r.Method), implied.String()))
	switch {
	case err != nil:
		err = unknown("method", r.Method, []string{quant.Search.String(), quant.Nearest.String(), quant.Calibrated.String()})
	case implied == quant.Calibrated && method != implied:
		err = fmt.Errorf("the method %s uses no calibration text, imatrix or rescaling: leave the method out", method)
	default:
		return method, nil
	}
	return method, r.source.fault("method", err)
}

func (r Recipe) effort() (Effort, error) {
	effort := slices.Index(effortNames, cmp.Or(fold(r.Effort), Normal.String()))
	if effort < 0 {
		return Normal, r.source.fault("effort", unknown("effort", r.Effort, effortNames))
	}
	return Effort(effort), nil
}

// tuning returns the recipe's settings for the method calibrated.
func (r Recipe) tuning() (t Tuning, err error) {
	t.Seed, t.Rescale = r.Seed, r.Rescale
	if t.Effort, err = r.effort(); err != nil {
		return t, err
	}
	if t.Texts, err = r.Calibration.identified(); err != nil {
		return t, err
	}
	if t.Imatrix, err = r.Imatrix.identified(ReadImatrix); err != nil {
		return t, err
	}
	if err := t.Check(); err != nil {
		return t, UsageError{err}
	}
	return t, nil
}

func (r Recipe) checkFiles() error {
	if slices.Contains(r.Calibration.Paths(), "") {
		return r.source.fault("calibration", errors.New("[calibration] needs a path"))
	}
	if r.Imatrix != nil && r.Imatrix.Path == "" {
		return r.source.fault("imatrix", errors.New("[imatrix] needs a path"))
	}
	return nil
}

// WithFilesRead returns the recipe with its texts and imatrix read, or why they are not what it names.
func (r Recipe) WithFilesRead() (Recipe, error) {
	t, err := r.tuning()
	if err != nil {
		return r, err
	}
	if t.Texts, err = t.Texts.Reread(); err != nil {
		return r, err
	}
	t.Imatrix, err = t.Imatrix.Reread(ReadImatrix)
	r.Calibration, r.Imatrix = t.Texts, t.Imatrix.orNil()
	return r, err
}

// withTuning returns the recipe with these settings written in.
func (r Recipe) withTuning(t Tuning) Recipe {
	r.Effort, r.Seed, r.Calibration, r.Imatrix = t.Effort.String(), t.Seed, t.Texts, t.Imatrix.orNil()
	r.Rescale = t.Rescale
	return r
}

// withPaths returns the recipe with the paths of its files changed.
func (r Recipe) withPaths(change func(string) string) Recipe {
	r.Calibration = slices.Clone(r.Calibration)
	for i, text := range r.Calibration {
		r.Calibration[i].Path = change(text.Path)
	}
	if r.Imatrix != nil {
		r.Imatrix = new(*r.Imatrix)
		r.Imatrix.Path = change(r.Imatrix.Path)
	}
	return r
}

// seenFrom returns a recipe file's paths, which start at its folder, as they are from here.
func (r Recipe) seenFrom(folder string) Recipe {
	return r.withPaths(func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(folder, path)
	})
}

// relativeTo undoes seenFrom.
func (r Recipe) relativeTo(folder string) Recipe {
	return r.withPaths(func(path string) string {
		if relative, err := filepath.Rel(folder, Absolute(path)); err == nil && (!filepath.IsAbs(path) || filepath.IsLocal(relative)) {
			return relative
		}
		return Absolute(path)
	})
}

// folderOf returns where a file really lies, so that ".." leads where it seems to.
func folderOf(path string) string {
	folder := Absolute(filepath.Dir(path))
	if resolved, err := filepath.EvalSymlinks(folder); err == nil {
		return resolved
	}
	return folder
}

// flags spells the settings as the commands take them.
func (t Tuning) flags() (words []string) {
	for _, text := range t.Texts {
		words = append(words, "--calibration", text.Path)
	}
	if t.Imatrix.Path != "" {
		words = append(words, "--imatrix", t.Imatrix.Path)
	}
	if t.Effort != Normal {
		words = append(words, "--effort", t.Effort.String())
	}
	if t.Seed != 0 {
		words = append(words, "--calibration-seed", fmt.Sprint(t.Seed))
	}
	if t.Rescale {
		words = append(words, "--rescale")
	}
	return words
}
