package tui

import (
	"fmt"
	"slices"
	"strconv"
	"sync"

	"gqtui/ioformats/checkpoint"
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
	sorted    bool  // and so not in the model's order
	all       []int // every tensor
	groups    []group
	filter    filter
	rows      []row
	nameWidth int
	atlas     *atlas        // takes the rows' place, unless it is nil
	layered   func() *atlas // nil for a model that has no layers

	cursor, top int
	marked      []bool
	marks       []int // the marked tensors, in order
}

func newList(tensors []*checkpoint.Tensor) *list {
	l := &list{labels: newLabels(tensors), all: make([]int, len(tensors)), marked: make([]bool, len(tensors))}
	for i := range l.all {
		l.all[i] = i
	}
	l.layered = sync.OnceValue(func() *atlas { return newAtlas(l.labels, l.all) })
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
	l.by, l.groups = by, gather(l.labels, l.all, by)
	l.rebuild()
}

func (l *list) setFilter(text string) {
	l.filter = parseFilter(text)
	l.rebuild()
}

// rebuild applies the filter, and keeps the cursor on its tensor if that is still listed.
func (l *list) rebuild() {
	anchor, onMember := -1, false
	if len(l.rows) > 0 {
		anchor, onMember = l.rows[l.cursor].tensors()[0], l.rows[l.cursor].member != wholeGroup
	}
	l.applyFilter()
	l.layOut()
	l.cursor = max(0, slices.IndexFunc(l.rows, func(r row) bool {
		return (!onMember || r.fold() != views.Open) && slices.Contains(r.tensors(), anchor)
	}))
}

func (l *list) applyFilter() {
	if l.filter.isEmpty() {
		for i := range l.groups {
			l.groups[i].tensors = l.groups[i].all
		}
		return
	}
	passes, count := l.filter.sift(l.labels)
	listed := make([]int, 0, count)
	for i := range l.groups {
		from := len(listed)
		for _, tensor := range l.groups[i].all {
			if passes[tensor] {
				listed = append(listed, tensor)
			}
		}
		l.groups[i].tensors = listed[from:len(listed):len(listed)]
	}
}

func (l *list) layOut() {
	l.rows, l.nameWidth = slices.Grow(l.rows[:0], len(l.groups)), 0
	for i := range l.groups {
		g := &l.groups[i]
		l.nameWidth = max(l.nameWidth, len(g.name)+len(" x")+max(len(strconv.Itoa(len(g.all))), 2))
		if len(g.tensors) == 0 {
			continue
		}
		if l.rows = append(l.rows, row{g, wholeGroup}); g.open {
			l.layOutMembers(g)
		}
	}
}

func (l *list) layOutMembers(g *group) {
	if g.memberWidth == 0 {
		for _, tensor := range g.all {
			g.memberWidth = max(g.memberWidth, int32(len(l.labels[tensor].asMember(l.by))))
		}
	}
	l.rows, l.nameWidth = slices.Grow(l.rows, len(g.tensors)), max(l.nameWidth, int(g.memberWidth)+len("  "))
	for member := range g.tensors {
		l.rows = append(l.rows, row{g, member})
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
	for i := range l.groups {
		g := &l.groups[i]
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
		return fmt.Sprintf("%s.%s ×%d", l.labels[here[0]].layer(), l.labels[here[0]].role.name, len(here))
	default:
		return fmt.Sprintf("%s ×%d", l.name(l.rows[l.cursor]), len(here))
	}
}

// moved returns a cursor among count rows after a step.
func moved(cursor, by, count int) int { return max(min(cursor+by, count-1), 0) }

// visible scrolls to the cursor, and returns the rows in sight.
func (l *list) visible(height int) []row {
	top := views.Scroll(l.top, l.cursor, len(l.rows), height)
	if step := top - l.top; step == 1 || step == -1 {
		top = views.Scroll(l.top+step*l.stride(step, height), l.cursor, len(l.rows), height)
	}
	l.top = top
	return l.rows[min(l.top, len(l.rows)):min(l.top+height, len(l.rows))]
}

// stride returns how many rows to scroll at once. In the flat list that is a layer's, if they are
// few: each role then keeps its line, which is calmer to read and takes half the bytes to redraw.
func (l *list) stride(direction, height int) int {
	if l.by != flat || l.sorted || len(l.rows) == 0 {
		return 1
	}
	roleAt := func(row int) *role { return l.labels[l.rows[moved(row, 0, len(l.rows))].tensors()[0]].role }
	for rows := 1; rows <= height*2/3; rows++ {
		if roleAt(l.cursor-direction*rows) == roleAt(l.cursor) {
			return rows
		}
	}
	return 1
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
	l.marks = make([]int, 0, len(l.marks)+len(tensors))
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
	tensors := make([]int, 0, len(l.all))
	for i := range l.groups {
		tensors = append(tensors, l.groups[i].tensors...)
	}
	return tensors
}
