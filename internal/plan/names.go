package plan

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// DisplayName shortens a tensor's name by the parts that nearly all share.
func DisplayName(name string) string {
	return strings.TrimSuffix(strings.TrimPrefix(name, "model."), ".weight")
}

// fold gives a scheme, preset, target or method name its one spelling.
func fold(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// matches reports whether a glob matches a tensor's whole name or its displayed name.
func matches(glob, name string) bool {
	shown := DisplayName(name)
	return glob == name || glob == shown || globMatches(glob, name) || globMatches(glob, shown)
}

func globMatches(glob, name string) bool {
	// path.Match stops * at slashes, which mean nothing in a tensor's name.
	matched, _ := path.Match(strings.ReplaceAll(glob, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
	return matched
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// unknown is the error for a name that is not among the valid ones.
func unknown(kind, name string, valid []string) error {
	const fewEnoughToList = 8
	if len(valid) == 0 {
		return fmt.Errorf("unknown %s %q", kind, name)
	}
	hint := ""
	if len(valid) <= fewEnoughToList {
		hint = " (there are " + strings.Join(valid, ", ") + ")"
	}
	return fmt.Errorf("unknown %s %q: the nearest is %q%s", kind, name, nearestName(name, valid), hint)
}

// nearestName returns the first of the names that the fewest edits separate from word.
func nearestName(word string, names []string) string {
	best, least := "", 0
	for _, name := range names {
		if distance := levenshtein.ComputeDistance(skeleton(word), skeleton(name)); best == "" || distance < least {
			best, least = name, distance
		}
	}
	return best
}

// skeleton drops what people vary freely, so that Q4-KM is near q4_k_m.
func skeleton(name string) string {
	const longest = 200 // a distance takes quadratic time
	return separators.Replace(fold(name[:min(len(name), longest)]))
}

var separators = strings.NewReplacer("_", "", "-", "")

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
