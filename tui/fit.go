package tui

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"gqtui/backend"
	"gqtui/internal/plan"
	"gqtui/ioformats/target"
	"gqtui/views"
)

// A fitForm asks for a budget and for how to calibrate. It keeps what was typed.
type fitForm struct {
	budget, context, effort, text, rescale *field
	runOn                                  *field
	imatrix                                *field // in place of effort, text and rescale, for a model that cannot be run; else nil
}

// cannotFit lets a GGUF pass that cannot be run, since its imatrix will do.
func cannotFit(m *model) string {
	return when(m.Checkpoint.GGUF == nil || m.Checkpoint.Lone, cannotRun(m))
}

func (m *model) openFit() {
	if m.busyTuning() {
		return
	}
	if m.fitForm == nil {
		m.fitForm = &fitForm{
			budget:  newField("Budget", "", "such as 90MB or 4.5 bpw; empty shows the curve"),
			context: newField("KV cache for", "", "tokens of context, if the budget is for memory"),
			effort:  newPickedField("Effort", []string{"quick", "normal", "max"}, 1, "a later one takes longer, and loses less"),
			text:    newPathsField("Text", "such as a.txt, b.jsonl; else a built-in one"),
			rescale: newSwitchField("Rescale", false, "may lower KL; adapters then do not fit"),
			runOn:   newPickedField("Run on", target.ProcessorNames, int(m.runOn()), "←→ picks where it must be fast"),
		}
		if cannotRun(m) != "" {
			m.fitForm.imatrix = newPathField("Imatrix", "", "a file that llama-imatrix wrote for this model")
		}
	}
	f := m.fitForm
	f.budget.set("")
	if f.imatrix != nil {
		f.imatrix.set(cmp.Or(m.plan.Tuning().Imatrix.Path, f.imatrix.text()))
		m.dialog = newForm("Fit a budget", "", m.submitFit, f.budget, f.context, f.imatrix, f.runOn)
		m.dialog.text = m.describeFit
		return
	}
	if t := m.plan.Tuning(); t.Digest() != (plan.Tuning{}).Digest() {
		f.effort.set(t.Effort.String())
		f.text.set(strings.Join(t.Texts.Paths(), pathSeparator))
		f.rescale.set(cmp.Or(when(t.Rescale, "yes"), "no"))
	}
	form := newForm("Fit a budget", "", m.submitFit, f.budget, f.context, f.effort, f.text, f.rescale, f.runOn)
	form.text = m.describeFit
	form.tuning = func() plan.Tuning {
		t, _ := f.tuning(m.plan.Tuning())
		return t
	}
	m.dialog = form
}

// tuning returns the settings as typed. A file that is new has not been read.
func (f *fitForm) tuning(t plan.Tuning) (plan.Tuning, error) {
	if f.imatrix != nil {
		return f.imatrixTuning(t.Imatrix)
	}
	if f.text.text() != strings.Join(t.Texts.Paths(), pathSeparator) {
		t.Texts = t.Texts.Named(f.text.paths())
	}
	t.Effort, t.Rescale = []plan.Effort{plan.Quick, plan.Normal, plan.Max}[f.effort.picked()], f.rescale.isYes()
	return t, t.Check()
}

func (f *fitForm) imatrixTuning(known plan.File) (plan.Tuning, error) {
	switch path := f.imatrix.path(); path {
	case "":
		return plan.Tuning{}, errors.New("make an imatrix first: " + backend.ImatrixCommand)
	case known.Path:
		return plan.Tuning{Imatrix: known}, nil
	default:
		return plan.Tuning{Imatrix: plan.File{Path: path}}, nil
	}
}

var bitsForm = regexp.MustCompile(`(?i)^([\d.]+) *(bpw|bits?)?$`)

// mostBits tells a bare number of bits from one of bytes.
const mostBits = 32

func (f *fitForm) parseBudget() (b plan.Budget, err error) {
	const longestContext = 1 << 30
	if text := f.context.text(); text != "" {
		if b.Context, err = strconv.Atoi(text); err != nil || b.Context < 1 || b.Context > longestContext {
			return plan.Budget{}, errors.New("the KV cache takes a whole number of tokens, such as 8192")
		}
	}
	if f.budget.text() == "" {
		return b, nil
	}
	if parts := bitsForm.FindStringSubmatch(f.budget.text()); parts != nil {
		if bits, _ := strconv.ParseFloat(parts[1], 64); bits > 0 && (bits <= mostBits || parts[2] != "") {
			if b.BitsPerWeight = bits; b.Context > 0 {
				err = errors.New("only a budget in bytes can count the KV cache")
			}
			return b, err
		}
	}
	if b.Bytes, err = views.ParseBytes(f.budget.text()); err != nil {
		err = fmt.Errorf("%w, or bits a weight such as 4.5 bpw", err)
	}
	return b, err
}

func (m *model) describeFit(width int) views.Block {
	now := fmt.Sprintf("%s, %s bpw, for %s", views.Bytes(m.fileSize.bytes), views.Bits(m.totals.BitsPerWeight()), m.plan.Target().Name)
	block := labelled("Now", views.Plain, now, width)
	block = append(block, views.Labelled(nil, fieldLabelWidth, m.summary().Speeds.Draw(width-fieldLabelWidth))...)
	if b, _ := m.fitForm.parseBudget(); b.Context > 0 {
		cache := views.Bytes(m.plan.CacheBytes(b.Context)) + " of the budget"
		if m.plan.CheckCache(b) != nil {
			cache = "not known for this model"
		}
		block = append(block, labelled("KV cache", views.Plain, cache, width)...)
	}
	pins := "nothing; marked tensors would keep their schemes"
	if len(m.list.marks) > 0 {
		pins = fmt.Sprintf("the %d marked, which keep their schemes", len(m.list.marks))
	}
	block = append(block, labelled("Pinned", views.Plain, pins, width)...)
	if m.fitForm.imatrix != nil {
		return separated(block, views.Faint.Wrap("This model cannot be run, so its KL is estimated from the imatrix.", width))
	}
	if t, _ := m.fitForm.tuning(m.plan.Tuning()); m.calibrations[calibrationOf(m.plan.WithTuning(t))].Effects != nil {
		return append(block, labelled("Calibrated", views.Good, "already, so a fit takes a moment", width)...)
	}
	return separated(block, append(views.Faint.Wrap("The model is calibrated first, unless that is cached:", width), drawForecast(m.forecast.stages, width)...))
}

func (m *model) submitFit() (tea.Cmd, error) {
	budget, err := m.fitForm.parseBudget()
	if err != nil {
		return nil, err
	}
	t, err := m.fitForm.tuning(m.plan.Tuning())
	if err == nil && slices.ContainsFunc(t.Texts, func(f plan.File) bool { return f.SHA256 == "" }) {
		t.Texts, err = t.Texts.Read()
	}
	if err == nil && t.Imatrix.Path != "" && t.Imatrix.SHA256 == "" {
		t.Imatrix, err = plan.ReadImatrix(t.Imatrix.Path)
	}
	switch p := m.plan.WithTuning(t); {
	case err != nil || m.busyTuning():
	case m.fitForm.budget.text() != "":
		budget.RunOn = m.runOn()
		m.startFit(p, m.list.marks, budget, m.lastForm)
	default:
		m.tune(backend.Calibrate{Plan: p}, p, "The calibration", m.lastForm, func(backend.Report) { m.askCurve(p) })
	}
	return nil, err
}

// runOn is the processor that was last picked, or that the command line names.
func (m *model) runOn() target.Processor {
	if m.fitForm == nil {
		return m.Budget.RunOn
	}
	return target.Processor(m.fitForm.runOn.picked())
}

func (m *model) startFit(p plan.Plan, pinned []int, b plan.Budget, form *dialog) {
	name := "The fit to " + views.Bytes(b.Bytes) + when(b.Context > 0, " of memory")
	if b.Bytes == 0 {
		name = fmt.Sprintf("The fit to %g bpw", b.BitsPerWeight)
	}
	name += when(b.RunOn != target.AnyProcessor, " for a "+b.RunOn.String())
	m.tune(backend.Fit{Plan: p, Pinned: pinned, Budget: b}, p, name, form, func(result backend.Report) {
		if fitted, ok := result.(backend.Fitted); ok && len(pinned) == 0 {
			m.lastFit = &backend.Fit{Plan: fitted.Plan, Budget: b}
		}
	})
}
