package plan

import (
	"fmt"

	"gqtui/views"
)

// Verdict names the best usual preset that a plan is predicted to match, if the plan is clearly smaller or better. It is empty otherwise.
// The preset is priced as if it had been calibrated like the plan, so the one that people download is no better.
func (e Effects) Verdict(p Plan) string {
	if e == nil || len(p.Speeds()) == 0 { // with no speeds, no preset is usual for it
		return ""
	}
	own, bytes := e.KL(p), p.Totals().TensorBytes
	for _, name := range p.target.Usual() {
		usual := p.usual(name).Plan
		theirs := e.KL(usual)
		if theirs < own {
			continue
		}
		if saved := usual.Totals().TensorBytes - bytes; saved > bytes/100 {
			return fmt.Sprintf("likely as good as %s, and %s smaller", name, views.Bytes(saved))
		} else if theirs > 1.1*own && saved > -bytes/100 {
			return fmt.Sprintf("likely better than %s at its size", name)
		}
		break
	}
	return ""
}
