package tui

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gqtui/internal/arch"
)

// A filter passes the tensors that hold all of its words, and have any of its roles and layers.
type filter struct {
	words  words
	roles  []arch.Role
	layers [][2]int // first and last
	byRole bool     // even if no role has the name
}

var layerRange = regexp.MustCompile(`^(\d+)(-(\d*))?$`)

func parseFilter(text string) (f filter) {
	for word := range strings.FieldsSeq(strings.ToLower(text)) {
		kind, list, _ := strings.Cut(word, ":")
		switch {
		case kind == "role" && word != kind:
			f.roles, f.byRole = append(f.roles, rolesNamed(list)...), true
		case (kind == "layer" || kind == "layers") && word != kind:
			f.layers = append(f.layers, layerRanges(list)...)
		case strings.Contains(word, "-") && layerRange.MatchString(word):
			f.layers = append(f.layers, layerRanges(word)...)
		default:
			f.words = append(f.words, parseWords(word)...)
		}
	}
	return f
}

// rolesNamed returns the roles with a word that begins as one of a list's does. Norms answer only to "norm".
func rolesNamed(list string) (roles []arch.Role) {
	for name := range strings.SplitSeq(list, ",") {
		for role := range arch.RoleCount {
			names := strings.Fields(role.String())
			if role.IsNorm() {
				names = []string{"norm"}
			}
			if slices.ContainsFunc(names, func(word string) bool { return strings.HasPrefix(word, name) }) {
				roles = append(roles, role)
			}
		}
	}
	return roles
}

// layerRanges reads "3", "3-10" and "3-", between commas. What it cannot read holds no layer.
func layerRanges(list string) (ranges [][2]int) {
	for text := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		first, last := 1, 0
		if parts := layerRange.FindStringSubmatch(text); parts != nil {
			first, _ = strconv.Atoi(parts[1])
			if last = first; parts[2] == "-" {
				last = math.MaxInt
			} else if parts[2] != "" {
				last, _ = strconv.Atoi(parts[3])
			}
		}
		ranges = append(ranges, [2]int{first, last})
	}
	return ranges
}

func (f *filter) isEmpty() bool { return f.words == nil && f.layers == nil && !f.byRole }

// sift says which tensors pass.
func (f *filter) sift(labels []label) (passes []bool, count int) {
	passes = make([]bool, len(labels))
	for i := range labels {
		if passes[i] = f.passes(&labels[i]); passes[i] {
			count++
		}
	}
	return passes, count
}

func (f *filter) passes(l *label) bool {
	inRange := func(r [2]int) bool { return r[0] <= l.place.Layer && l.place.Layer <= r[1] }
	return (!f.byRole || slices.Contains(f.roles, l.place.Role)) &&
		(f.layers == nil || slices.ContainsFunc(f.layers, inRange)) && f.words.pass(l.search)
}

// words are what a text must all hold. Each is its parts between stars.
type words [][]string

func parseWords(text string) (w words) {
	for word := range strings.FieldsSeq(strings.ToLower(text)) {
		w = append(w, strings.Split(word, "*"))
	}
	return w
}

func (w words) pass(text string) bool {
	for _, parts := range w {
		rest := text
		for _, part := range parts {
			at := strings.Index(rest, part)
			if at < 0 {
				return false
			}
			rest = rest[at+len(part):]
		}
	}
	return true
}
