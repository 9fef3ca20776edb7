package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gqtui/internal/plan"
	"gqtui/internal/publish"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/export"
	"gqtui/ioformats/folder"
	"gqtui/ioformats/target"
	"gqtui/quant"
	"gqtui/views"
)

// Release writes a ladder of models into a folder, scores them and describes them. It reports
// Releasing before each step, and Released. Done again, it does only what is missing.
type Release struct {
	Model, Dir string
	// Recipe has what all the models share: how they are calibrated, and rules that are pinned.
	Recipe     plan.Recipe
	Rungs      []publish.Rung
	RunOn      target.Processor
	SplitBytes int64 // 0 for the hub's limit
	Context    int   // that the card gives the memory for
	// Scoring has the held-out text, which TextName names, and other people's models, which OtherNames do.
	Scoring    Eval
	TextName   string
	OtherNames []string
}

// Releasing says which step of a release begins.
type Releasing struct {
	Step        string
	Done, Total int
}

// Released is a finished release.
type Released struct{ publish.Result }

func (Releasing) isReport() {}
func (Released) isReport()  {}

// hubFileBytes leaves room for a header within the hub's 50 GB.
const hubFileBytes = 48e9

// A releaser is a Release that runs.
type releaser struct {
	Release
	*Worker
	folder *publish.Folder
	report func(Report)
	ahead  []step
	done   int
}

// A step is a rung that is still to be written, with its plan before any fit.
type step struct {
	publish.Rung
	plan plan.Plan
}

func (job Release) run(ctx context.Context, w *Worker, report func(Report)) (err error) {
	job.Recipe.Method = quant.Calibrated.String()
	r := &releaser{Release: job, Worker: w, report: report}
	steps, err := r.steps()
	if err != nil {
		return err
	}
	home := "."
	if slices.ContainsFunc(steps, func(s step) bool { return !s.Target.SharesRepository }) {
		home = plan.Stem(w.checkpoint) + "-GGUF"
	}
	shared := steps[0].plan
	settings := fmt.Sprint(w.checkpoint.Sources.Fingerprint(), r.sharedFlags(shared), shared.Tuning().Texts.Key(), shared.Tuning().Imatrix.SHA256)
	if r.folder, err = publish.Open(job.Dir, publish.Digest(settings), home); err != nil {
		return err
	}
	defer r.folder.Close()
	if err := r.prepareFor(ctx, steps); err != nil {
		return err
	}
	for ; r.done < len(r.ahead); r.done++ {
		report(Releasing{r.ahead[r.done].String(), r.done, len(r.ahead) + 1})
		if err := r.write(ctx, r.ahead[r.done]); err != nil {
			return err
		}
	}
	if err := r.addExtras(ctx, steps); err != nil {
		return err
	}
	others, err := r.score(ctx)
	if err != nil {
		return err
	}
	result, err := r.folder.Finish(r.about(shared, others))
	if err == nil {
		report(Released{result})
	}
	return err
}

// steps resolves the rungs, and refuses any that cannot be made before minutes are spent on the rest.
func (r *releaser) steps() (steps []step, err error) {
	for _, rung := range r.Rungs {
		p, err := plan.Resolve(r.checkpoint, rung.Recipe(r.Recipe))
		if rung.Budget.RunOn = r.RunOn; err == nil && rung.Budget.IsSet() && r.checkpoint.Runnable() == nil {
			_, err = p.Smallest(rung.Budget, p.Matching(r.Recipe.Rules))
		}
		if _, tooSmall := errors.AsType[*plan.BudgetError](err); tooSmall && rung.Usual {
			r.report(Notice{fmt.Sprintf("%s is left out, as %v.", rung, err)})
			continue
		}
		if err = cmp.Or(err, rung.Target.Refusal(r.checkpoint)); err != nil {
			return nil, fmt.Errorf("%s: %w", rung, err)
		}
		steps = append(steps, step{rung, p})
	}
	if steps == nil {
		return nil, errors.New("the model cannot be made as small as any of the usual sizes; give some with --sizes")
	}
	if r.checkpoint.Runnable() == nil {
		err = r.Scoring.check(r.Worker)
	}
	return steps, err
}

// prepareFor finds what is missing, and whether there is room for it.
func (r *releaser) prepareFor(ctx context.Context, steps []step) error {
	if err := r.folder.Verify(); err != nil {
		return err
	}
	var bytes int64
	for _, s := range steps {
		if m := r.folder.Find(s.Rung); m == nil || len(m.Files) == 0 {
			r.ahead, bytes = append(r.ahead, s), bytes+s.plan.TensorBytesWithin(s.Budget)
			if err := (Preflight{s.plan, s.Budget}).run(ctx, r.Worker, r.pass); err != nil {
				return err
			}
		}
	}
	if len(r.ahead) > 0 {
		r.report(Notice{fmt.Sprintf("%d of %d sizes are to be written, and take about %s.", len(r.ahead), len(steps), views.Bytes(bytes))})
	}
	return export.CheckSpace(r.Dir, r.Dir, bytes)
}

// pass hands on what a part of the work says of the whole.
func (r *releaser) pass(report Report) {
	switch report := report.(type) {
	case Progress, Notice:
		r.report(report)
	case Forecast:
		stages := slices.Clone(report.Stages)
		for i := range stages {
			if stages[i].Stage.Encodes() {
				stages[i].Time *= time.Duration(max(len(r.ahead)-r.done, 1))
			}
		}
		r.report(Forecast{stages})
	}
}

// result does a part of the work, and returns its reports of one type.
func result[T Report](ctx context.Context, r *releaser, job Job) (results []T, err error) {
	err = job.run(ctx, r.Worker, func(report Report) {
		if wanted, ok := report.(T); ok {
			results = append(results, wanted)
		}
		r.pass(report)
	})
	return results, err
}

func (r *releaser) write(ctx context.Context, s step) error {
	job := Export{Plan: s.plan, SplitBytes: r.SplitBytes, Inputs: r.Recipe.Inputs()}
	if bytes := s.plan.TensorBytesWithin(s.Budget); s.Target.SharesRepository {
		if job.SplitBytes = cmp.Or(job.SplitBytes, hubFileBytes); bytes < job.SplitBytes*9/10 {
			job.SplitBytes, job.Modelfile, job.Path = 0, true, s.plan.FileName()
			_, _, err := job.export().Size()
			job.Modelfile = err == nil // not every template can go into one
		}
	}
	if s.Budget.IsSet() {
		s.Budget.SplitBytes, s.Budget.Modelfile = job.SplitBytes, job.Modelfile
		// Some files hold the name, so the budget counts one that is no shorter.
		s.Budget.Path = plan.Stem(r.checkpoint) + "-" + s.Size + "-IQ2_XXS" + s.Target.Suffix(r.checkpoint)
		fitted, err := result[Fitted](ctx, r, Fit{s.plan, s.plan.Matching(r.Recipe.Rules), s.Budget})
		if err != nil {
			return err
		}
		job.Plan = fitted[0].Plan
	}
	m, err := r.begin(s.Rung, &job)
	if err != nil {
		return err
	}
	exported, err := result[Exported](ctx, r, job)
	if err != nil {
		return err
	}
	return r.record(m, job, exported[0])
}

// begin records a model's name before its files are written, so that after a kill they are known to be the release's own.
func (r *releaser) begin(rung publish.Rung, job *Export) (*publish.Model, error) {
	m := r.folder.Find(rung)
	if job.Force = m != nil; m == nil {
		m = &publish.Model{Target: rung.Target.Name, Size: rung.Size, Path: r.name(rung, job.Plan)}
	}
	job.Path = r.folder.Place(m.Path)
	if err := r.folder.Save(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(job.Path), 0o777); err != nil { //nolint:gosec // the umask applies
		return nil, err
	}
	if err := job.Check(); err != nil || job.Force {
		return m, err
	}
	r.folder.Models = append(r.folder.Models, m)
	return m, r.folder.Save()
}

// name gives the plain name to the first model of a type, and adds the size to those of later ones.
func (r *releaser) name(rung publish.Rung, p plan.Plan) (name string) {
	for _, words := range [][]string{nil, {views.Bits(p.Totals().BitsPerWeight()) + "bpw"}, {rung.Size}} {
		if name = p.FileName(words...); rung.Target.SharesRepository {
			name = path.Join(r.folder.GGUFHome, name)
		}
		if !slices.ContainsFunc(r.folder.Models, func(m *publish.Model) bool { return strings.EqualFold(m.Path, name) }) {
			break
		}
	}
	return name
}

func (r *releaser) record(m *publish.Model, job Export, exported Exported) error {
	inside, recipe := job.export(), path.Join(m.Path, "recipe.toml")
	if inside.Path = "."; m.Path != m.Repository() {
		inside.Path, recipe = path.Base(m.Path), strings.TrimSuffix(m.Path, folder.GGUFSuffix)+".recipe.toml"
	}
	var files []publish.File
	var names []string
	for _, written := range exported.Files {
		name, _ := filepath.Rel(r.folder.Place(m.Repository()), written)
		file, err := r.folder.Describe(path.Join(m.Repository(), name))
		if err != nil {
			return err
		}
		files, names = append(files, file), append(names, name)
	}
	file, err := r.folder.Write(recipe, []byte(inside.Recipe))
	if err != nil {
		return err
	}
	m.Files = slices.Concat(files, []publish.File{file})
	m.Facts = publish.Facts{Bytes: exported.Bytes, BitsPerWeight: job.Plan.Totals().BitsPerWeight(), Speeds: speedsOf(job.Plan), Commands: inside.Commands(names)}
	return r.folder.Save()
}

// addExtras puts beside the GGUF files what each folder of another target has by itself, and the imatrix.
func (r *releaser) addExtras(ctx context.Context, steps []step) error {
	at, name := slices.IndexFunc(steps, func(s step) bool { return s.Target.SharesRepository }), path.Join(r.folder.GGUFHome, "imatrix.gguf")
	if _, err := os.Stat(r.folder.Place(name)); at < 0 || err == nil && slices.ContainsFunc(r.folder.Extras, func(f publish.File) bool { return f.Path == name }) {
		return nil
	}
	for side := range r.checkpoint.Side {
		if folder.KindOf(side) == folder.Licence && path.Base(side) == side && plan.Plain(side) == side {
			text, err := r.checkpoint.ReadSide(side)
			if err = cmp.Or(err, r.folder.AddExtra(path.Join(r.folder.GGUFHome, side), text)); err != nil {
				return err
			}
		}
	}
	if r.checkpoint.Runnable() == nil {
		files, err := result[ImatrixFile](ctx, r, Imatrix{steps[at].plan})
		if err != nil {
			return err
		}
		if err := r.folder.AddExtra(name, files[0].Data); err != nil {
			return err
		}
	}
	return r.folder.Save()
}

// targetOf returns the target that a stored model is nearest to.
func targetOf(c *checkpoint.Checkpoint) string { return plan.Stored(c).Target().Name }
