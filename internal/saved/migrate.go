package saved

import (
	"strings"

	"gqtui/ioformats/checkpoint"
)

// migrate reports whether it changed a header of the first release. That knows a model by the stamps
// of its files, in brackets, and orders its tensors without taking the wrappers out of their names.
func migrate(h *header, c *checkpoint.Checkpoint, fingerprint string) bool {
	rest := h.Fingerprint
	for _, stamp := range c.Sources.Stamps() {
		rest = strings.ReplaceAll(rest, stamp, "")
	}
	if rest == h.Fingerprint || strings.Trim(rest, "[ ]") != "" {
		return false
	}
	h.Fingerprint = fingerprint
	if order := c.WrappedOrder(); order != nil {
		for _, steps := range [][]Step{h.Work.Steps, h.Work.Snapshots} {
			for i := range steps {
				steps[i].Plan = steps[i].Plan.Reordered(order)
			}
		}
	}
	return true
}
