package tui

import (
	tea "charm.land/bubbletea/v2"

	"gqtui/views"
)

// A scope is a set of places where keys mean something.
type scope uint

const (
	inTensors scope = 1 << iota
	inScheme
	inFigures
	inAnswer
	inQuestion
	inFilter
	inMenu
	inForm
	inNote
	inExport

	inPanes    = inTensors | inScheme | inFigures | inAnswer
	everywhere = inExport<<1 - 1
)

// An action is something that a key does. The table of them is the one source
// of key handling, the footer, the help and the key reference.
type action struct {
	keys  []string
	about string
	run   func(*model) tea.Cmd
	hint  views.Hint          // in the footer, if it has a label
	off   func(*model) string // why it cannot be done now, if so
}

// A section is the actions of a scope.
type section struct {
	title   string
	scope   scope
	actions []action
}

func act(about string, run func(*model), keys ...string) action {
	return start(about, func(m *model) tea.Cmd { run(m); return nil }, keys...)
}

// start is act for an action that goes on in the background.
func start(about string, run func(*model) tea.Cmd, keys ...string) action {
	return action{keys: keys, about: about, run: run}
}

// hinted puts the action in the footer, which drops high ranks first.
func (a action) hinted(key, label string, rank int) action {
	a.hint = views.Hint{Key: key, Label: label, Rank: rank}
	return a
}

func (a action) unless(off func(*model) string) action {
	a.off = off
	return a
}

const toTheEnd = 1 << 30

// moves returns the actions that move a cursor up and down.
func moves() []action {
	page := func(m *model) int { return max(m.size.H/2-2, 1) }
	return []action{
		act("up", func(m *model) { m.move(-1) }, "up", "k").hinted("↑↓", "move", 6).unless(func(m *model) string {
			return when(m.scope() == inNote && m.hiddenLines(m.dialog.text(views.DialogWidth(m.size))) == 0, "All of it is in sight")
		}),
		act("down", func(m *model) { m.move(1) }, "down", "j"),
		act("half a page up", func(m *model) { m.move(-page(m)) }, "pgup", "ctrl+u"),
		act("half a page down", func(m *model) { m.move(page(m)) }, "pgdown", "ctrl+d"),
		act("to the top", func(m *model) { m.move(-toTheEnd) }, "home", "g"),
		act("to the bottom", func(m *model) { m.move(toTheEnd) }, "end", "G"),
	}
}

func actionTable() []section {
	return []section{
		{"Moving in a list, a menu or an answer", inPanes&^inFigures | inMenu | inNote, moves()},
		{"Tensors", inTensors, tensorActions()},
		{"Scheme", inScheme, []action{
			act("give the selection this scheme", (*model).applyOption, "enter", "space").hinted("enter", "apply", 0),
			act("back to the tensors", (*model).focusTensors, "esc", "left", "h").hinted("esc", "back", 1),
		}},
		{"Stats and Plan", inFigures, []action{
			act("back to the tensors", (*model).focusTensors, "esc").hinted("esc", "back", 1),
		}},
		{"Answer", inAnswer, answerActions()},
		{"Changing the plan", inPanes, planActions()},
		{"In any pane", inPanes, paneActions()},
		{"Typing a prompt", inQuestion, []action{
			act("ask", (*model).askTyped, "enter").hinted("enter", "ask", 0),
			act("an earlier prompt", func(m *model) { m.prompt.recall(-1) }, "up").hinted("↑↓", "history", 1),
			act("a later prompt", func(m *model) { m.prompt.recall(1) }, "down"),
			act("sampling settings", (*model).openSampling, "ctrl+s").hinted("ctrl+s", "sampling", 2),
			act("next pane", func(m *model) { m.cycleFocus(1) }, "tab"),
			act("stop typing", (*model).stopTyping, "esc").hinted("esc", "back", 0),
		}},
		{"Typing a filter", inFilter, []action{
			act("keep the filter", func(m *model) { m.filtering = false }, "enter", "down", "up", "tab").hinted("enter", "keep", 0),
			act("clear the filter", (*model).clearFilter, "esc").hinted("esc", "clear", 0),
		}},
		{"Menus", inMenu, []action{
			start("choose", (*model).takeChoice, "enter", "space").hinted("enter", "choose", 0),
			start("close; when asked whether to quit, go on quitting", (*model).quitOrClose, "q"),
			act("close", (*model).closeDialog, "esc").hinted("esc", "close", 0),
		}},
		{"Forms", inForm, []action{
			start("go ahead", (*model).submitForm, "enter").hinted("enter", "confirm", 0),
			act("next field", (*model).nextField, "tab", "down").hinted("tab", "next field", 1).unless(func(m *model) string {
				return when(len(m.dialog.fields) < 2, "There is no other field")
			}),
			act("previous field", func(m *model) { m.moveInDialog(-1) }, "shift+tab", "up"),
			act("close", (*model).closeDialog, "esc").hinted("esc", "close", 0),
		}},
		{"Help and reports", inNote, []action{
			act("close", (*model).closeDialog, "esc", "enter", "q", "?").hinted("esc", "close", 0),
		}},
		{"During an export", inExport, []action{
			act("cancel the export", (*model).cancelExport, "x").hinted("x", "cancel export", 0),
			act("go on exploring while it runs", (*model).closeDialog, "esc").hinted("esc", "hide", 0),
			start("quit", (*model).quit, "q"),
		}},
		{"Anywhere", everywhere, []action{
			start("quit; twice, quit without asking", (*model).interrupt, "ctrl+c"),
			start("suspend", func(*model) tea.Cmd { return tea.Suspend }, "ctrl+z"),
		}},
	}
}

func tensorActions() []action {
	return []action{
		act("open the group", func(m *model) { m.list.unfold() }, "right", "l").hinted("→", "open", 2).unless(func(m *model) string {
			return when(m.list.foldHere() != views.Closed && m.list.foldHere() != views.Open, "This row is one tensor; enter chooses its scheme")
		}),
		act("close the group", func(m *model) { m.list.fold() }, "left", "h"),
		act("choose a scheme for the selection", func(m *model) { m.focus = schemePane }, "enter").hinted("enter", "scheme", 2),
		act("mark the row; edits then apply to all that is marked", (*model).markRow, "space").hinted("space", "mark", 7),
		act("mark all that is listed", (*model).markListed, "a"),
		act("filter by name; * matches anything", func(m *model) { m.filtering = true }, "/").hinted("/", "filter", 4),
		act("sort", (*model).openSort, "s").hinted("s", "sort", 10),
		act("group by role, by layer or not at all", (*model).regroup, "v").hinted("v", "group", 10),
		act("clear the filter, then the marks", (*model).clearSelection, "esc").hinted("esc", "clear", 1).unless(func(m *model) string {
			return when(len(m.list.filter)+len(m.list.marks) == 0, "Nothing is filtered or marked; q quits")
		}),
	}
}

func answerActions() []action {
	return []action{
		act("previous token", func(m *model) { m.prompt.stepToken(-1) }, "left", "h").hinted("←→", "token", 3).unless(unanswered),
		act("next token", func(m *model) { m.prompt.stepToken(1) }, "right", "l").unless(unanswered),
		act("show both answers, KL by token, or the quantized answer", (*model).nextView, "v").hinted("v", "view", 1),
		act("change the prompt", (*model).startTyping, "enter"),
		act("sampling settings", (*model).openSampling, "s").hinted("s", "sampling", 5),
		act("stop the answer; then back to the tensors", (*model).leaveAnswer, "esc").hinted("esc", "back", 1),
		act("hide the prompt", (*model).hidePrompt, "x").hinted("x", "hide", 7),
	}
}

func planActions() []action {
	return []action{
		act("more bits for the selection", func(m *model) { m.step(1) }, "+", "=").hinted("+/-", "bits", 1),
		act("fewer bits for the selection", func(m *model) { m.step(-1) }, "-", "_"),
		act("undo", (*model).undo, "u").hinted("u", "undo", 2).unless(func(m *model) string {
			return when(len(m.past) == 0, "Nothing to undo")
		}),
		act("redo", (*model).redo, "U", "ctrl+r").hinted("U", "redo", 8).unless(func(m *model) string {
			return when(len(m.future) == 0, "Nothing to redo")
		}),
		act("start from a preset", (*model).openPresets, "P").hinted("P", "preset", 3),
		act("switch target", (*model).openTargets, "t").hinted("t", "target", 8),
		act("choose the method", (*model).openMethods, "m"),
		act("save the plan as a recipe", (*model).openSaveRecipe, "w").hinted("w", "save", 9),
		act("open a recipe, or take a quantized model's mix", (*model).openLoadRecipe, "o"),
	}
}

func paneActions() []action {
	return []action{
		act("prompt the model", (*model).startTyping, "p").hinted("p", "prompt", 1).unless(cannotRun),
		act("ask the last prompt again", (*model).askAgain, "r").hinted("r", "rerun", 3).unless(func(m *model) string {
			return when(len(m.prompt.history) == 0, "Nothing has been asked yet; p prompts")
		}),
		act("export", (*model).openExport, "e").hinted("e", "export", 0),
		act("next pane", func(m *model) { m.cycleFocus(1) }, "tab").hinted("tab", "pane", 5),
		act("previous pane", func(m *model) { m.cycleFocus(-1) }, "shift+tab"),
		act("zoom the pane to the whole screen, or back", func(m *model) { m.zoomed = !m.zoomed }, "z").hinted("z", "zoom", 9),
		act("help", (*model).openHelp, "?").hinted("?", "help", 0),
		start("quit", (*model).quit, "q").hinted("q", "quit", 0),
	}
}

func when(condition bool, reason string) string {
	if condition {
		return reason
	}
	return ""
}
