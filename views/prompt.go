package views

import (
	"cmp"
	"slices"
	"strings"
)

// A Token is a piece of an answer.
type Token struct {
	Text string
	// KL and the candidates compare the two models at this place.
	KL                  float64
	Original, Quantized []Candidate
}

// A Candidate is a token that a model might have chosen.
type Candidate struct {
	Text        string
	Probability float64
}

// AnswerView is a way to show an answer.
type AnswerView uint8

// The ways to show an answer.
const (
	Compared AnswerView = iota
	ByKL
	Alone
)

// Prompt is the pane in which the model answers.
type Prompt struct {
	Input               Line
	Original, Quantized []Token
	Shared              int // how many tokens the answers begin with in common
	Parted              bool
	Rankings            *Rankings // in place of answers, for an embedder or a reranker
	View                AnswerView
	Cursor              int // the token to keep in sight; negative for the newest, and then the parting
	Asked, Running      bool
	Status              Line
	Settings            string
	Problem             string
	Focused             bool
}

// Draw returns the pane.
func (p Prompt) Draw(size Size) Block {
	room := inside(size)
	room.H--
	var answer Block
	switch {
	case p.Problem != "":
		answer = Warn.Wrap(p.Problem, room.W)
	case p.Rankings != nil && !p.Asked:
		answer = Faint.Wrap("The original and the quantized model rank the passages here, side by side.", room.W)
	case p.Rankings != nil:
		answer = p.Rankings.draw(room, p.Cursor)
	case !p.Asked:
		answer = Faint.Wrap("The original and the quantized model answer here, side by side. No export is needed.", room.W)
	case p.View == Compared:
		answer = p.compared(room)
	case p.View == ByKL:
		answer = p.byKL(room)
	default:
		answer = p.text(p.Quantized, room, func(int) Ink { return Plain })
	}
	f := frame{title: "Prompt", about: Faint.Text(p.Settings), note: p.Status, focused: p.Focused}
	return f.draw(append(Block{Join(Key.Text("› "), p.Input)}, answer...), size)
}

// PromptInputWidth returns the room for the text being typed.
func PromptInputWidth(size Size) int { return inside(size).W - 2 }

// text flows the tokens and keeps the cursor's, or the last, in sight.
func (p Prompt) text(tokens []Token, size Size, ink func(token int) Ink) Block {
	f := flow{width: size.W}
	for i, token := range tokens {
		text, draw := token.Text, ink(i).Text
		if i == p.Cursor && p.View == ByKL {
			text, draw = strings.ReplaceAll(cmp.Or(text, "…"), "\n", "↵\n"), Caret.Text
		}
		if p.View == Compared && p.Parted && i == p.Shared {
			f.add("▸", Bad.Text)
		}
		f.add(text, draw)
		if i == p.Cursor || p.Cursor < 0 && i <= p.Shared {
			f.mark = len(f.done)
		}
	}
	lines := f.lines()
	if p.Cursor < 0 && p.Running || p.Cursor >= len(tokens) {
		f.mark = len(lines)
	}
	return lines.around(f.mark, size.H)
}

func (p Prompt) compared(size Size) Block {
	side := func(title string, tokens []Token, width int, after Ink) Block {
		text := p.text(tokens, Size{W: width, H: size.H - 1}, func(i int) Ink {
			if p.Parted && i >= p.Shared {
				return after
			}
			return Plain
		})
		return append(Block{Faint.Text(title)}, text...).Fit(Size{W: width, H: size.H})
	}
	half := (size.W - 3) / 2
	return Beside(side("original", p.Original, half, Accent), divider(size.H), side("quantized", p.Quantized, size.W-3-half, Warn))
}

func divider(height int) Block { return slices.Repeat(Block{Border.Text(" │ ")}, max(height, 0)) }

func (p Prompt) byKL(size Size) Block {
	right := Size{W: min(size.W/2, 52), H: size.H}
	left := Size{W: size.W - 3 - right.W, H: size.H}
	legend := Join(Faint.Text("KL "), spaced(1, Plain.Text("<.01"), Fair.Text("<.05"), Warn.Text("<.2"), Poor.Text("<.6"), Bad.Text("more")))
	text := p.text(p.Quantized, Size{W: left.W, H: size.H - 1}, func(i int) Ink {
		kl := p.Quantized[i].KL
		for i--; i >= 0 && p.Quantized[i].Text == ""; i-- { // the earlier tokens of a split character
			kl += p.Quantized[i].KL
		}
		if ink := klInk(kl); ink != Good {
			return ink
		}
		return Plain
	})
	var candidates Block
	if p.Cursor >= 0 && p.Cursor < len(p.Quantized) {
		token := p.Quantized[p.Cursor]
		title := Join(Faint.Textf("token %d  KL ", p.Cursor+1), klInk(token.KL).Text(KL(token.KL)))
		half := Size{W: (right.W - 2) / 2, H: size.H - 1}
		candidates = append(Block{title}, Beside(
			candidateList("original", token.Original, half.W).Fit(Size{W: half.W + 2, H: half.H}),
			candidateList("quantized", token.Quantized, half.W).Fit(half))...)
	}
	return Beside(append(Block{legend}, text...).Fit(left), divider(size.H), candidates.Fit(right))
}

func candidateList(title string, candidates []Candidate, width int) Block {
	block := Block{Faint.Text(title)}
	for _, candidate := range candidates {
		text := strings.NewReplacer(" ", "·", "\n", "↵").Replace(candidate.Text)
		block = append(block, apart(Plain.Text(text), Faint.Text(Percent(candidate.Probability)), width))
	}
	return block
}
