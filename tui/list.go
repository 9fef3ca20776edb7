package tui

import (
	"cmp"
	"fmt"
	"slices"

	"gqtui/ioformats"
	"gqtui/views"
)

// A row is a group, or one of its members.
type row struct {
	group  *group
	member int // its place in group.tensors, or wholeGroup
}

const wholeGroup = -1

func (r row) tensors() []int {
	if r.member == wholeGroup {
		return r.group.tensors
	}
	return r.group.tensors[r.member : r.member+1]
}

func (r row) fold() views.Fold {
	switch {
	case r.member != wholeGroup:
		return views.Member
	case len(r.group.all) == 1:
		return views.Single
	case r.group.open:
		return views.Open
	default:
		return views.Closed
	}
}

// A list is the model's tensors as rows, with the cursor, the filter and the marks.
type list struct {
	labels    []label
	by        grouping
	groups    []*group
	filter    filter
	rows      []row
	nameWidth int
	atlas     *atlas // takes the rows' place, unless it is nil

	cursor, top int
	marked      []bool
	marks       []int // the marked tensors, in order
}

func newList(tensors []*ioformats.Tensor) *list {
	l := &list{labels: make([]label, len(tensors)), marked: make([]bool, len(tensors))}
	for i, t := range tensors {
		l.labels[i] = newLabel(t)
	}
	l.regroup(byRole)
	return l
}

// here returns the tensors under the cursor.
func (l *list) here() []int {
	if l.atlas != nil {
		return l.atlas.here()
	}
	if len(l.rows) == 0 {
		return nil
	}
	return l.rows[l.cursor].tensors()
}

// selection returns what an edit applies to.
func (l *list) selection() []int {
	if len(l.marks) > 0 {
		return l.marks
	}
	return l.here()
}

func (l *list) name(r row) string {
	if r.member == wholeGroup {
		return r.group.name
	}
	return l.labels[r.tensors()[0]].asMember(l.by)
}

func (l *list) regroup(by grouping) {
	l.by, l.groups = by, gather(l.labels, by)
	l.rebuild()
}

func (l *list) setFilter(text string) {
	l.filter = parseFilter(text)
	l.rebuild()
}

// sort orders the groups, and each one's members, by a rising key.
func (l *list) sort(key func(tensors []int) float64) {
	keys := make([]float64, len(l.labels))
	groupKeys := make(map[*group]float64, len(l.groups))
	for _, g := range l.groups {
		g.all = slices.Sorted(slices.Values(g.all))
		groupKeys[g] = key(g.all)
		for i, tensor := range g.all {
			keys[tensor] = key(g.all[i : i+1])
		}
		slices.SortStableFunc(g.all, func(a, b int) int { return cmp.Compare(keys[a], keys[b]) })
	}
	slices.SortStableFunc(l.groups, func(a, b *group) int { return cmp.Compare(groupKeys[a], groupKeys[b]) })
	l.rebuild()
}

// rebuild applies the filter, and keeps the cursor on its tensor if that is still listed.
func (l *list) rebuild() {
	anchor, onMember := -1, false
	if len(l.rows) > 0 {
		anchor, onMember = l.rows[l.cursor].tensors()[0], l.rows[l.cursor].member != wholeGroup
	}
	for _, g := range l.groups {
		g.tensors = g.all
		if !l.filter.isEmpty() {
			g.tensors = slices.DeleteFunc(slices.Clone(g.all), func(i int) bool { return !l.filter.passes(&l.labels[i]) })
		}
	}
	l.layOut()
	l.cursor = max(0, slices.IndexFunc(l.rows, func(r row) bool {
		return (!onMember || r.fold() != views.Open) && slices.Contains(r.tensors(), anchor)
	}))
}

func (l *list) layOut() {
	l.rows, l.nameWidth = l.rows[:0], 0
	for _, g := range l.groups {
		l.nameWidth = max(l.nameWidth, len(g.name)+len(" x00"))
		if len(g.tensors) == 0 {
			continue
		}
		l.rows = append(l.rows, row{g, wholeGroup})
		for member := 0; g.open && member < len(g.tensors); member++ {
			l.rows = append(l.rows, row{g, member})
			l.nameWidth = max(l.nameWidth, len(l.name(row{g, member}))+len("  "))
		}
	}
}

func (l *list) move(by int) {
	if a := l.atlas; a != nil {
		a.row = moved(a.row, by, len(a.rows))
	} else {
		l.cursor = moved(l.cursor, by, len(l.rows))
	}
}

// height returns how many lines it takes to show all of it.
func (l *list) height() int {
	if l.atlas != nil {
		return len(l.atlas.rows) + 1
	}
	return len(l.rows)
}

// reveal puts the cursor on a tensor, if it is listed.
func (l *list) reveal(tensor int) {
	if l.atlas != nil {
		l.atlas.goTo(tensor)
		return
	}
	for _, g := range l.groups {
		if member := slices.Index(g.tensors, tensor); member >= 0 {
			if g.open = len(g.all) > 1; !g.open {
				member = wholeGroup
			}
			l.layOut()
			l.cursor = slices.Index(l.rows, row{g, member})
		}
	}
}

// click moves the cursor to a row, or opens or closes the group that has it already.
func (l *list) click(row int) {
	switch {
	case row >= len(l.rows):
	case row != l.cursor:
		l.cursor = row
	case l.foldHere() == views.Open:
		l.fold()
	default:
		l.unfold()
	}
}

// nameHere names the tensors under the cursor, of which there must be some.
func (l *list) nameHere() string {
	switch here := l.here(); {
	case len(here) == 1:
		return l.labels[here[0]].name
	case l.atlas != nil:
		return fmt.Sprintf("%s.%s ×%d", l.labels[here[0]].layer, l.labels[here[0]].role, len(here))
	default:
		return fmt.Sprintf("%s ×%d", l.name(l.rows[l.cursor]), len(here))
	}
}

// moved returns a cursor among count rows after a step.
func moved(cursor, by, count int) int { return max(min(cursor+by, count-1), 0) }

// visible scrolls to the cursor, and returns the rows in sight.
func (l *list) visible(height int) []row {
	l.top = views.Scroll(l.top, l.cursor, len(l.rows), height)
	return l.rows[min(l.top, len(l.rows)):min(l.top+height, len(l.rows))]
}

func (l *list) foldHere() views.Fold {
	if len(l.rows) == 0 {
		return views.Single
	}
	return l.rows[l.cursor].fold()
}

// unfold opens the group under the cursor, or steps into one that is open.
func (l *list) unfold() {
	switch l.foldHere() {
	case views.Closed:
		l.rows[l.cursor].group.open = true
		l.layOut()
	case views.Open:
		l.move(1)
	default:
	}
}

// fold closes the group that the cursor is on or in.
func (l *list) fold() {
	if l.foldHere() != views.Single {
		r := l.rows[l.cursor]
		r.group.open = false
		l.cursor -= r.member + 1
		l.layOut()
	}
}

// toggleMarks marks the tensors, or unmarks them if all are marked.
func (l *list) toggleMarks(tensors []int) {
	mark := slices.ContainsFunc(tensors, func(i int) bool { return !l.marked[i] })
	for _, i := range tensors {
		l.marked[i] = mark
	}
	l.marks = nil
	for i, marked := range l.marked {
		if marked {
			l.marks = append(l.marks, i)
		}
	}
}

func (l *list) countMarked(tensors []int) int {
	count := 0
	for i := 0; len(l.marks) > 0 && i < len(tensors); i++ {
		if l.marked[tensors[i]] {
			count++
		}
	}
	return count
}

// listed returns every tensor that passes the filter, or on the map those of the cursor's role.
func (l *list) listed() []int {
	if a := l.atlas; a != nil {
		return slices.Concat(a.rows[a.row].cells...)
	}
	var tensors []int
	for _, g := range l.groups {
		tensors = append(tensors, g.tensors...)
	}
	return tensors
}
