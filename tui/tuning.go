package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gqtui/backend"
	"gqtui/internal/plan"
	"gqtui/internal/saved"
	"gqtui/ioformats/target"
	"gqtui/quant"
	"gqtui/views"
)

// A tuning is the calibration, fit or refinement that is running. There is at most one.
type tuning struct {
	*longJob
	name   string  // as in "The fit to 90 MB"
	form   *dialog // to return to if it fails
	shown  bool
	key    calibrationKey
	result backend.Report
	then   func(result backend.Report)
}

type calibrationKey struct {
	tuning plan.Digest
	target *target.Target
}

func calibrationOf(p plan.Plan) calibrationKey {
	return calibrationKey{p.Tuning().Digest(), p.Target()}
}

// calibrated is nil until the model is calibrated for the plan's settings and target.
func (m *model) calibrated() plan.Effects { return m.calibrations[m.calibration].Effects }

// effects are the best that there are, or nil.
func (m *model) effects() plan.Effects {
	if m.calibrated() != nil {
		return m.calibrated()
	}
	return m.sensitivity.effects[m.plan.Target()]
}

func (m *model) estimated() bool {
	return m.calibrations[m.calibration].Estimated || m.calibrated() == nil && m.effects() != nil
}

// effectOf sums what tensors add to the KL, each with the scheme that is given for it.
func (m *model) effectOf(tensors []int, scheme func(tensor int) *quant.Scheme) (sum views.Effect) {
	effects := m.effects()
	for i := 0; effects != nil && i < len(tensors); i++ {
		kl, known := effects.Of(tensors[i], scheme(tensors[i]))
		if !known && effects[tensors[i]] != nil {
			return views.Effect{}
		}
		sum.KL, sum.Known = sum.KL+kl, sum.Known || known
	}
	return sum
}

func (m *model) plannedEffect(tensors []int) views.Effect {
	return m.effectOf(tensors, func(i int) *quant.Scheme { return m.plan.Choice(i).Scheme })
}

// tune starts a long job that the user has asked for. Its progress shows only if it turns out to be long.
func (m *model) tune(job backend.Job, p plan.Plan, name string, form *dialog, then func(backend.Report)) {
	m.tuning = &tuning{longJob: m.newLongJob(job, name, ""), name: name, form: form, key: calibrationOf(p), then: then}
	m.tuning.errand, m.declined = m.work.Begin(name), calibrationKey{}
}

// uncalibrated reports whether the plan's figures are waiting for a calibration.
func (m *model) uncalibrated() bool {
	_, known := m.calibrations[m.calibration]
	return !known && m.plan.Method() == quant.Calibrated
}

// askCalibration gets a calibrated plan what its figures need, unless the user has stopped that.
func (m *model) askCalibration() {
	if m.uncalibrated() && m.tuning == nil && m.declined != m.calibration {
		const name = "The calibration"
		job := m.newLongJob(backend.Calibrate{Plan: m.plan, SkipEffects: true}, name, "")
		m.tuning = &tuning{longJob: job, name: name, key: m.calibration}
	}
}

func (m *model) tuningReport(report backend.Report) {
	t := m.tuning
	switch t.take(report); r := report.(type) {
	case backend.Forecast:
		m.showTuningOnce()
	case backend.Progress:
		if r.Stage == backend.Estimating { // which has no forecast
			m.showTuningOnce()
		}
	case backend.Calibrated:
		if m.calibrations[t.key].Effects == nil {
			t.notices = append(t.notices, thinCoverage(r.Coverage)...)
		}
		m.calibrations[t.key], t.result = r, r
		m.derived, m.picker.stale = derived{}, true
	case backend.Fitted, backend.Refined:
		t.result = r
	case backend.Done:
		m.tuning = nil
		m.dismiss(t.dialog)
		if m.export == nil {
			m.dismiss(m.quitMenu)
		}
		if t.errand != nil {
			t.errand.End(t.outcome(r))
		}
		if !m.alone {
			m.tuningEnded(t, r)
		}
	}
}

func (m *model) showTuningOnce() {
	if t := m.tuning; !t.shown && m.dialog == nil && t.errand != nil { // one that nobody asked for stays in the footer
		m.dialog, t.shown = t.dialog, true
	}
}

func (t *tuning) outcome(done backend.Done) (text string, edit *saved.Step) {
	switch err := failure(done); {
	case err != nil:
		return fmt.Sprintf("%s failed: %v", t.name, err), nil
	case done.Err != nil:
		return t.name + " was stopped.", nil
	}
	if fitted, ok := t.result.(backend.Fitted); ok {
		edit = &saved.Step{Name: t.asEdit(), Plan: fitted.Plan.State()}
	}
	return strings.Join(append([]string{t.name + " has finished."}, t.notices...), " "), edit
}

func (t *tuning) asEdit() string { return strings.TrimPrefix(t.name, "The ") }

func (m *model) tuningEnded(t *tuning, done backend.Done) {
	if done.Err != nil {
		m.declined = t.key
	}
	switch err := failure(done); {
	case err != nil && t.form != nil && m.dialog == nil:
		m.dialog, t.form.problem = t.form, err.Error()
	case err != nil:
		m.tell(t.name+" failed", []string{err.Error()})
	case done.Err != nil:
		m.warn(t.name + " was stopped; it resumes when you ask again")
	default:
		if fitted, ok := t.result.(backend.Fitted); ok {
			m.change(fitted.Plan, t.asEdit())
			if verdict := m.calibrated().Verdict(m.plan); verdict != "" {
				m.say(t.asEdit() + ": " + verdict)
			}
		}
		if t.then != nil {
			t.then(t.result)
		}
		m.tell(t.name+" has finished", t.notices)
	}
}

// thinCoverage lists the tokens of each expert, in the layers where one saw few.
func thinCoverage(layers []backend.Coverage) (notes []string) {
	const few = 32
	for _, c := range layers {
		if slices.Min(c.Tokens) < few {
			notes = append(notes, fmt.Sprintf("Tokens for each expert of layer %d: %v", c.Layer, c.Tokens))
		}
	}
	return notes
}

func cannotRefine(m *model) string {
	return cmp.Or(cannotRun(m),
		when(m.plan.Method() != quant.Calibrated, m.naming("Only a calibrated plan is refined; {fit} fits one, and {method} changes the method")),
		when(!m.plan.Tuning().Refines(), "At this effort nothing is refined: the figures are already those of the export"),
		when(m.plan.Refinement() != plan.Digest{}, "The plan is refined already"))
}

// busyTuning shows the job that is running, if one is.
func (m *model) busyTuning() bool {
	if m.tuning != nil {
		m.dialog = m.tuning.dialog
	}
	return m.tuning != nil
}

func (m *model) refine() {
	if m.busyTuning() {
		return
	}
	m.tune(backend.Refine{Plan: m.plan}, m.plan, "The refinement", nil, func(result backend.Report) {
		if refined := result.(backend.Refined).Plan; refined.Equal(m.plan) {
			m.adopt(refined)
			m.say("Refined: until the next edit, figures and answers are those of the export")
		}
	})
}

func (m *model) bestGain() *plan.Gain {
	if effects := m.effects(); effects != nil && !m.derived.gainSought {
		if gain, found := effects.BestGain(m.plan); found {
			m.derived.gain = &gain
		}
		m.derived.gainSought = true
	}
	return m.derived.gain
}

func noGain(m *model) string {
	return cmp.Or(when(m.effects() == nil, m.naming("The model is not calibrated yet; {curve} calibrates it")),
		when(m.bestGain() == nil, "No tensor would gain from more bytes"))
}

func (m *model) goToGain() {
	gain := m.bestGain()
	m.clearFilter()
	m.list.reveal(gain.Tensor)
	m.focusTensors()
	if len(m.list.marks) == 0 { // so that one key applies it
		m.fillPicker()
		m.focus, m.picker.cursor = schemePane, max(m.picker.find(gain.Scheme), 0)
	}
	m.say(fmt.Sprintf("%s here would save "+views.Measure+" %s for %s", gain.Scheme, views.SmallKL(gain.KL), views.Change(gain.Bytes)))
}
