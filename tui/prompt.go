package tui

import (
	"cmp"
	"fmt"
	"slices"

	"gqtui/backend"
	"gqtui/internal/saved"
	"gqtui/internal/tokenizer"
	"gqtui/views"
)

// A prompt is the question being typed, and the answers to the last one.
type prompt struct {
	input         *field
	shown, typing bool
	recalled      int // the place among the earlier prompts that the input shows
	settings      backend.Prompt
	view          views.AnswerView
	cursor        int
	// The turns before the last prompt, and those that the one being typed follows.
	earlier, replyingTo []tokenizer.Message

	job   backend.JobID
	stale bool // the plan has changed since
	answers
}

type answers struct {
	asked, comparing, running, cancelled bool

	original, quantized side
	loaded              float64
	comparison          *backend.Comparison
	steps               []views.Token
	problem             string

	passages []string // that an embedder or a reranker was given
	rankings *views.Rankings
}

// A side is what one model has said.
type side struct {
	tokens []views.Token
	answer *backend.Answer // once it has ended
}

func newPrompt() prompt {
	p := prompt{input: newLinesField("", "", "ask the model something")}
	p.settings.MaxTokens, p.settings.Sampling.TopP = 128, 1
	return p
}

func cannotRun(m *model) string {
	if err := m.Checkpoint.Runnable(); err != nil {
		return fmt.Sprintf("This model cannot be run: %v", err)
	}
	return ""
}

func unanswered(m *model) string {
	return when(len(m.prompt.steps) == 0, "There is no compared answer to move through yet")
}

func (m *model) startTyping() {
	if reason := cannotRun(m); reason != "" {
		m.warn(reason)
		return
	}
	p := &m.prompt
	if m.focus != promptPane && slices.Contains(m.work.Prompts, p.input.text()) {
		p.input.set("")
	}
	if p.replyingTo = nil; m.focus == promptPane { // the last turn is reworded
		p.replyingTo = p.earlier
	}
	m.focus, p.shown, p.typing, p.recalled = promptPane, true, true, len(m.work.Prompts)
}

func cannotReply(m *model) string {
	return when(m.prompt.quantized.answer == nil, "There is no answer to reply to yet")
}

// startReply has both models go on from the quantized one's answer, so that they can still be compared.
func (m *model) startReply() {
	p := &m.prompt
	m.startTyping()
	p.input.set("")
	p.replyingTo = append(slices.Clip(p.earlier),
		tokenizer.Message{Role: "user", Content: m.work.Prompts[len(m.work.Prompts)-1]}, tokenizer.Message{Role: "assistant", Content: p.quantized.answer.Text})
}

func (m *model) stopTyping() {
	if m.prompt.typing = false; !m.prompt.asked {
		m.hidePrompt()
	}
}

func (m *model) hidePrompt() {
	m.Worker.Cancel(m.prompt.job)
	m.prompt.shown = false
	m.focusTensors()
}

func (m *model) leaveAnswer() {
	if m.prompt.running && !m.prompt.cancelled {
		m.Worker.Cancel(m.prompt.job)
		m.prompt.cancelled = true
		return
	}
	m.focusTensors()
}

func (m *model) recall(by int) {
	p := &m.prompt
	if len(m.work.Prompts) == 0 {
		return
	}
	if p.recalled = moved(p.recalled, by, len(m.work.Prompts)+1); p.recalled < len(m.work.Prompts) {
		p.input.set(m.work.Prompts[p.recalled])
	} else {
		p.input.set("")
	}
}

func (m *model) askTyped() {
	p := &m.prompt
	if text := p.input.text(); text != "" {
		m.record(saved.Change{Prompt: text})
		p.typing, p.earlier = false, p.replyingTo
		m.askAgain()
	}
}

func (m *model) askAgain() {
	p := &m.prompt
	m.Worker.Cancel(p.job)
	job := p.settings
	job.Earlier = p.earlier
	job.Plan, job.Text, job.Compare = m.plan, m.work.Prompts[len(m.work.Prompts)-1], p.view != views.Alone
	p.input.set(job.Text)
	p.shown, p.stale, p.cursor, p.answers = true, false, -1, answers{asked: true, running: true, comparing: job.Compare}
	if m.Checkpoint.Retrieval() == nil {
		p.job = m.Worker.Submit(job)
	} else if ranking := rankJob(job); ranking.Passages != nil {
		p.job, p.passages, p.rankings = m.Worker.Submit(ranking), ranking.Passages, new(views.Rankings)
	} else {
		p.job, p.running, p.problem = 0, false, "Give some passages to rank after the query, each after a "+passageMark+"."
	}
	if m.layout()[promptPane].H == 0 {
		m.focus = promptPane
	}
}

func (m *model) nextView() {
	p := &m.prompt
	p.view, p.cursor = (p.view+1)%(views.Alone+1), -1
	if p.asked && !p.comparing && p.view != views.Alone {
		m.askAgain()
	}
	p.pointAtWorstToken()
}

func (p *prompt) pointAtWorstToken() {
	if p.view != views.ByKL {
		return
	}
	for i, step := range p.steps {
		if p.cursor < 0 || step.KL > p.steps[p.cursor].KL {
			p.cursor = i
		}
	}
}

// moveToken moves the cursor, which also scrolls a long answer.
func (p *prompt) moveToken(by int) {
	count := max(len(p.original.tokens), len(p.quantized.tokens), len(p.passages))
	if p.view == views.ByKL {
		count = len(p.steps)
	}
	if p.cursor < 0 {
		p.cursor, _ = p.parting()
	}
	p.cursor = moved(p.cursor, by, count)
}

// stepToken moves along the answer in the view that shows the cursor.
func (p *prompt) stepToken(by int) {
	if p.view == views.ByKL {
		p.moveToken(by)
	} else {
		p.view, p.cursor = views.ByKL, min(p.comparison.Same, len(p.steps)-1)
	}
}

func (a *answers) side(which backend.Side) *side {
	if which == backend.Original {
		return &a.original
	}
	return &a.quantized
}

func (p *prompt) take(report backend.Report) {
	switch r := report.(type) {
	case backend.Progress:
		p.loaded = float64(r.Done) / float64(max(r.Total, 1))
	case backend.Token:
		s := p.side(r.Side)
		s.tokens = append(s.tokens, views.Token{Text: r.Text})
	case backend.Answer:
		p.side(r.Side).answer = &r
	case backend.Ranked:
		if ranked := rankedPassages(p.passages, r); r.Side == backend.Original {
			p.rankings.Original = ranked
		} else {
			p.rankings.Quantized = ranked
		}
	case backend.Comparison:
		p.comparison, p.cursor = &r, -1
		for _, step := range r.Steps {
			p.steps = append(p.steps, views.Token{Text: step.Text, KL: step.KL, Original: candidates(step.Original), Quantized: candidates(step.Quantized)})
		}
		p.pointAtWorstToken()
	case backend.Done:
		p.running, p.cancelled = false, r.Err != nil
		if err := failure(r); err != nil {
			p.problem = err.Error()
		}
	}
}

func candidates(list []backend.Candidate) []views.Candidate {
	converted := make([]views.Candidate, len(list))
	for i, c := range list {
		converted[i] = views.Candidate{Text: c.Piece, Probability: float64(c.Probability)}
	}
	return converted
}

// parting returns how many pieces the answers begin with in common, and whether they are known to differ there.
func (a *answers) parting() (shared int, parted bool) {
	original, quantized := a.original.tokens, a.quantized.tokens
	for shared < min(len(original), len(quantized)) && original[shared].Text == quantized[shared].Text {
		shared++
	}
	beyond := func(s, other side) bool {
		return len(s.tokens) > shared && (len(other.tokens) > shared || other.answer != nil)
	}
	return shared, beyond(a.original, a.quantized) || beyond(a.quantized, a.original)
}

func (p *prompt) status(naming func(string) string) views.Line {
	answer := p.quantized.answer
	switch {
	case !p.asked || p.problem != "":
		return nil
	case p.stale:
		return views.Warn.Text(naming("the plan has changed since; {rerun} asks again"))
	case p.cancelled:
		return views.Faint.Text("stopped")
	case p.running && len(p.quantized.tokens)+len(p.original.tokens) == 0:
		return views.Join(views.Faint.Text("loading "), views.Progress(p.loaded, 20))
	case p.rankings != nil:
		return views.Plain.Textf("%d of %d passages moved", p.rankings.Moved(), len(p.passages))
	case p.running || answer == nil:
		return views.Faint.Text(naming("answering… {back} stops"))
	}
	speed := views.Faint.Textf("%.0f tokens/s", answer.Rate)
	if answer.End != backend.Stopped {
		speed = views.Join(speed, views.Faint.Text("  cut short"))
	}
	if p.comparison == nil {
		return speed
	}
	kl := 0.0
	for _, step := range p.steps {
		kl += step.KL / float64(len(p.steps))
	}
	return views.Join(views.Plain.Textf("same for %d of %d tokens  KL %s  ", p.comparison.Same, len(answer.Tokens), views.KL(kl)), speed)
}

func (m *model) drawPrompt(size views.Size) views.Block {
	p := &m.prompt
	pane := views.Prompt{
		Input:    p.input.draw(p.typing, views.PromptInputWidth(size)),
		Original: p.original.tokens, Quantized: p.quantized.tokens, View: p.view, Cursor: p.cursor, Asked: p.asked, Running: p.running,
		Status: p.status(m.naming), Settings: describeSampling(p.settings), Problem: p.problem, Focused: m.focus == promptPane,
	}
	if turns := map[bool][]tokenizer.Message{true: p.replyingTo, false: p.earlier}[p.typing]; turns != nil {
		pane.Settings = fmt.Sprintf("turn %d, %s", len(turns)/2+1, pane.Settings)
	}
	if pane.Shared, pane.Parted = p.parting(); m.Checkpoint.Retrieval() != nil {
		pane.Settings, pane.Rankings = "", cmp.Or(p.rankings, new(views.Rankings))
	}
	if p.view == views.ByKL && len(p.steps) > 0 {
		pane.Quantized = p.steps
	}
	return pane.Draw(size)
}
