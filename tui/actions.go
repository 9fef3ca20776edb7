package tui

import (
	tea "charm.land/bubbletea/v2"

	"gqtui/views"
)

// A scope is a set of places where keys mean something.
type scope uint

const (
	inTensors scope = 1 << iota
	inMap
	inScheme
	inFigures
	inAnswer
	inQuestion
	inFilter
	inMenu
	inFinder
	inForm
	inNote
	inCloseup
	inCurve
	inProgress

	inPanes    = inTensors | inMap | inScheme | inFigures | inAnswer
	everywhere = inProgress<<1 - 1
)

// An action is something that a key does. The table of them is the one source of
// key handling, the footer, the help, the palette and the key reference.
type action struct {
	name   string // in the config file; actions that do the same in different places share one
	keys   []string
	about  string
	run    func(*model) tea.Cmd
	hint   views.Hint          // in the footer, if it has a label
	paired bool                // its hint stands for the next action too
	off    func(*model) string // why it cannot be done now, if so
	apt    func(*model) bool   // whether its hint is true now; nil for always
}

// A section is the actions of a scope.
type section struct {
	title   string
	scope   scope
	actions []action
}

func act(name, about string, run func(*model), keys ...string) action {
	return start(name, about, func(m *model) tea.Cmd { run(m); return nil }, keys...)
}

// start is act for an action that goes on in the background.
func start(name, about string, run func(*model) tea.Cmd, keys ...string) action {
	return action{name: name, keys: keys, about: about, run: run}
}

// hinted puts the action in the footer, which drops high ranks first.
func (a action) hinted(label string, rank int) action {
	a.hint = views.Hint{Label: label, Rank: rank}
	return a
}

func (a action) hintedOnly(apt func(*model) bool) action {
	a.apt = apt
	return a
}

func (a action) withNext() action {
	a.paired = true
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
		act("up", "up", func(m *model) { m.move(-1) }, "up", "k").hinted("move", 7).withNext().unless(func(m *model) string {
			return when(m.dialog != nil && m.dialog.scrolls() && m.hiddenLines() == 0, "All of it is in sight")
		}),
		act("down", "down", func(m *model) { m.move(1) }, "down", "j"),
		act("page-up", "half a page up", func(m *model) { m.move(-page(m)) }, "pgup", "ctrl+u"),
		act("page-down", "half a page down", func(m *model) { m.move(page(m)) }, "pgdown", "ctrl+d"),
		act("top", "to the top", func(m *model) { m.move(-toTheEnd) }, "home", "g"),
		act("bottom", "to the bottom", func(m *model) { m.move(toTheEnd) }, "end", "G"),
	}
}

func actionTable() []section {
	back := act("back", "back to the tensors", (*model).focusTensors, "esc").hinted("back", 1)
	return append([]section{
		{"Moving in a list, a menu or an answer", inPanes&^inFigures | inMenu | inNote | inCloseup, moves()},
		{"Tensors", inTensors, tensorActions()},
		{"Map", inMap, []action{
			act("left", "previous layer", func(m *model) { m.list.atlas.slide(-1) }, "left", "h").hinted("layer", 7).withNext(),
			act("right", "next layer", func(m *model) { m.list.atlas.slide(1) }, "right", "l"),
			act("view", "colour by bits, error or effect on KL", (*model).nextShade, "v").hinted("colour", 1),
			act("mark-all", "mark this role in every layer", (*model).markListed, "a"),
			act("back", "clear the marks; then back to the list", (*model).leaveMap, "esc").hinted("back", 1),
		}},
		{"Tensors and Map", inTensors | inMap, []action{
			act("scheme", "choose a scheme for the selection", func(m *model) { m.focus = schemePane }, "enter").hinted("scheme", 2),
			act("mark", "mark what the cursor is on; edits then apply to all that is marked", (*model).markRow, "space").hinted("mark", 8),
		}},
		{"Scheme", inScheme, []action{
			act("choose", "give the selection this scheme", (*model).applyOption, "enter", "space").hinted("apply", 0),
			back, act("left", back.about, (*model).focusTensors, "left", "h"),
		}},
		{"Stats and Plan", inFigures, []action{back}},
		{"Answer", inAnswer, answerActions()},
		{"Changing the plan", inPanes, planActions()},
		{"Looking closer", inPanes, lookingActions()},
		{"In any pane", inPanes, paneActions()},
	}, append(typingSections(), dialogSections()...)...)
}

func tensorActions() []action {
	return []action{
		act("right", "open the group", func(m *model) { m.list.unfold() }, "right", "l").hinted("open", 3).unless(func(m *model) string {
			return when(m.list.foldHere() != views.Closed && m.list.foldHere() != views.Open, m.naming("This row is one tensor; {scheme} chooses its scheme"))
		}),
		act("left", "close the group", func(m *model) { m.list.fold() }, "left", "h"),
		act("mark-all", "mark all that is listed", (*model).markListed, "a"),
		act("filter", "filter by name, role or range of layers", func(m *model) { m.filtering = true }, "/").hinted("filter", 4),
		act("sort", "sort", (*model).openSort, "s").hinted("sort", 11),
		act("view", "group by role, by layer or not at all", (*model).regroup, "v").hinted("group", 11),
		act("back", "clear the filter, then the marks", (*model).clearSelection, "esc").hinted("clear", 1).unless(func(m *model) string {
			return when(m.list.filter.isEmpty() && len(m.list.marks) == 0, m.naming("Nothing is filtered or marked; {quit} quits"))
		}),
	}
}

func answerActions() []action {
	return []action{
		act("left", "previous token", func(m *model) { m.prompt.stepToken(-1) }, "left", "h").hinted("token", 1).withNext().unless(unanswered),
		act("right", "next token", func(m *model) { m.prompt.stepToken(1) }, "right", "l").unless(unanswered),
		act("view", "show both answers, KL by token, or the quantized answer", (*model).nextView, "v").hinted("view", 1),
		act("reword", "change the prompt", (*model).startTyping, "enter"),
		act("reply", "reply to the answer, in the same conversation", (*model).startReply, "n").hinted("reply", 4).unless(cannotReply),
		act("sampling", "sampling settings and the system message", (*model).openSampling, "s").hinted("sampling", 5),
		act("back", "stop the answer; then back to the tensors", (*model).leaveAnswer, "esc").hinted("back", 1),
		act("hide", "hide the prompt", (*model).hidePrompt, "x").hinted("hide", 7),
	}
}

func planActions() []action {
	return []action{
		act("more", "more bits for the selection", func(m *model) { m.step(1) }, "+", "=").hinted("bits", 1).withNext(),
		act("fewer", "fewer bits for the selection", func(m *model) { m.step(-1) }, "-", "_"),
		act("undo", "undo", func(m *model) { m.travel(-1) }, "u").hinted("undo", 2).unless(func(m *model) string {
			return when(m.work.At == 0, "Nothing to undo")
		}),
		act("redo", "redo", func(m *model) { m.travel(1) }, "U", "ctrl+r").hinted("redo", 6).unless(func(m *model) string {
			return when(m.work.At == len(m.work.Steps)-1, "Nothing to redo")
		}),
		act("fit", "fit a budget of size, bits or memory", (*model).openFit, "f").hinted("fit", 1).unless(cannotFit),
		act("curve", "slide along the curve of KL against size", (*model).openCurve, "c").hinted("curve", 5).unless(cannotFit),
		act("refine", "refine the plan now, as its export will be", (*model).refine, "R").unless(cannotRefine),
		act("preset", "start from a preset", (*model).openPresets, "P").hinted("preset", 4),
		act("target", "switch target", (*model).openTargets, "t").hinted("target", 9),
		act("method", "choose the method", (*model).openMethods, "m"),
		act("snapshots", "take, restore and compare snapshots", (*model).openSnapshots, "S").hinted("snapshots", 10),
		act("save", "save the plan as a recipe", (*model).openSaveRecipe, "w"),
		act("open", "open a recipe, or take a quantized model's mix", (*model).openLoadRecipe, "o"),
	}
}

func lookingActions() []action {
	return []action{
		act("map", "show the map of roles by layers, or the list", (*model).toggleMap, "M").hinted("map", 3),
		act("detail", "the tensor's detail: errors, outlier channels, a block's codes", (*model).openCloseup, "d").hinted("detail", 9),
		act("gain", "go to the tensor that would gain most from more bytes", (*model).goToGain, "b").hinted("best gain", 6).unless(noGain),
		act("against", "compare the plan with somebody else's file", (*model).openRival, "A").unless(cannotRun),
		act("metadata", "search the model's metadata", (*model).openMetadata, "i"),
	}
}

func paneActions() []action {
	return []action{
		act("prompt", "prompt the model", (*model).startTyping, "p").hinted("prompt", 1).unless(cannotRun),
		act("rerun", "ask the last prompt again", (*model).askAgain, "r").hinted("rerun", 3).unless(func(m *model) string {
			return when(len(m.work.Prompts) == 0, m.naming("Nothing has been asked yet; {prompt} prompts"))
		}),
		act("check", "run the checks: test prompts, judged beside the original's answers", (*model).runChecks, "C").hinted("check", 7).unless(cannotCheck),
		act("checks-file", "run your own checks, from a file", (*model).openChecksFile, "ctrl+o").unless(cannotCheck),
		act("export", "export", (*model).openExport, "e").hinted("export", 0),
		act("release", "release several sizes, with a model card", (*model).openRelease, "E"),
		start("copy", "copy the command that exports the plan", (*model).copyCommand, "y"),
		act("next-pane", "next pane", func(m *model) { m.cycleFocus(1) }, "tab").hinted("pane", 6),
		act("previous-pane", "previous pane", func(m *model) { m.cycleFocus(-1) }, "shift+tab"),
		act("zoom", "zoom the pane to the whole screen, or back", func(m *model) { m.zoomed = !m.zoomed }, "z").hinted("zoom", 10),
		act("palette", "find an action by name", (*model).openPalette, ":", "ctrl+p").hinted("actions", 4),
		act("help", "help", (*model).openHelp, "?").hinted("help", 0),
		start("quit", "quit", (*model).quit, "q").hinted("quit", 0),
	}
}

func typingSections() []section {
	return []section{
		{"Typing a prompt", inQuestion, []action{
			act("submit", "ask", (*model).askTyped, "enter").hinted("ask", 0),
			act("new-line", "begin another line", func(m *model) { m.prompt.input.edit(tea.PasteMsg{Content: "\n"}) }, "alt+enter", "ctrl+j").hinted("new line", 3),
			act("earlier", "an earlier prompt", func(m *model) { m.recall(-1) }, "up").hinted("history", 1).withNext(),
			act("later", "a later prompt", func(m *model) { m.recall(1) }, "down"),
			act("prompt-sampling", "sampling settings", (*model).openSampling, "ctrl+s").hinted("sampling", 2),
			act("prompt-next-pane", "next pane", func(m *model) { m.cycleFocus(1) }, "tab"),
			act("cancel", "stop typing", (*model).stopTyping, "esc").hinted("back", 0),
		}},
		{"Typing a filter", inFilter, []action{
			act("submit", "keep the filter", func(m *model) { m.filtering = false }, "enter", "down", "up", "tab").hinted("keep", 0),
			act("cancel", "clear the filter", (*model).clearFilter, "esc").hinted("clear", 0),
		}},
		{"Forms", inForm, []action{
			start("submit", "go ahead", (*model).submitForm, "enter").hinted("confirm", 0),
			act("complete", "complete the path, or else go to the next field", (*model).completeField, "tab").hinted("complete", 1).unless(func(m *model) string {
				return when(len(m.dialog.fields) < 2 && !m.dialog.fields[0].isPath, "There is no other field")
			}).hintedOnly(func(m *model) bool { return m.dialog.fields[m.dialog.cursor].isPath }),
			act("earlier", "previous field", func(m *model) { m.moveInDialog(-1) }, "up", "shift+tab").hinted("field", 2).withNext().unless(func(m *model) string {
				return when(len(m.dialog.fields) < 2, "There is no other field")
			}),
			act("later", "next field", (*model).nextField, "down"),
			act("cancel", "close", (*model).closeDialog, "esc").hinted("close", 0),
		}},
		{"Searching actions, metadata or models", inFinder, []action{
			act("earlier", "up", func(m *model) { m.move(-1) }, "up", "ctrl+p").hinted("move", 2).withNext(),
			act("later", "down", func(m *model) { m.move(1) }, "down", "ctrl+n"),
			start("submit", "choose", (*model).takeChoice, "enter").hinted("choose", 0),
			act("complete", "complete the name", func(m *model) { m.dialog.finder.complete() }, "tab"),
			act("cancel", "close", (*model).closeDialog, "esc").hinted("close", 0),
		}},
	}
}

func dialogSections() []section {
	closing := act("back", "close", (*model).closeDialog, "esc").hinted("close", 0)
	return []section{
		{"Menus", inMenu, []action{
			start("choose", "choose", (*model).takeChoice, "enter", "space").hinted("choose", 0),
			start("quit", "close; when asked whether to quit, go on quitting", (*model).quitOrClose, "q"),
			closing,
		}},
		{"The curve", inCurve, []action{
			act("left", "smaller", func(m *model) { m.curve.slide(-1) }, "left", "h").hinted("slide", 0).withNext(),
			act("right", "larger", func(m *model) { m.curve.slide(1) }, "right", "l"),
			act("page-up", "much smaller", func(m *model) { m.curve.slide(-8) }, "pgup", "H"),
			act("page-down", "much larger", func(m *model) { m.curve.slide(8) }, "pgdown", "L"),
			act("choose", "fit this size", (*model).fitAtCursor, "enter", "space").hinted("fit this size", 0),
			act("fit", "type a budget", (*model).openFit, "f").hinted("type a budget", 1),
		}},
		{"A tensor's detail", inCloseup, []action{
			act("left", "previous block", func(m *model) { m.stepBlock(-1) }, "left", "h").hinted("block", 1).withNext(),
			act("right", "next block", func(m *model) { m.stepBlock(1) }, "right", "l"),
			act("previous-row", "previous row", func(m *model) { m.stepRow(-1) }, "[").hinted("row", 2).withNext(),
			act("next-row", "next row", func(m *model) { m.stepRow(1) }, "]"),
			act("outlier", "the block of the largest input channel", (*model).goToOutlier, "o").hinted("outlier", 3),
		}},
		{"Help and reports", inNote, []action{
			act("copy", "copy one of the commands that are shown", (*model).openCopying, "y").hinted("copy a command", 1).unless(func(m *model) string {
				return when(m.dialog.commands == nil, "No command is shown")
			}),
			act("dismiss", "close", (*model).closeDialog, "enter", "?"),
		}},
		{"The curve, a detail, help and reports", inCurve | inCloseup | inNote, []action{closing, act("quit", "close", (*model).closeDialog, "q")}},
		{"During an export or a fit", inProgress, []action{
			act("stop", "stop it", (*model).stopShownJob, "x").hinted("stop", 0),
			act("back", "go on exploring while it runs", (*model).closeDialog, "esc").hinted("hide", 0),
			start("quit", "quit", (*model).quit, "q"),
		}},
		{"Anywhere", everywhere, []action{
			start("interrupt", "quit; twice, quit without asking", (*model).interrupt, "ctrl+c"),
			start("suspend", "suspend", func(*model) tea.Cmd { return tea.Suspend }, "ctrl+z"),
		}},
	}
}

func when(condition bool, reason string) string {
	if condition {
		return reason
	}
	return ""
}
