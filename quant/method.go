package quant

import (
	"fmt"
	"strings"
)

// A Method is how a scheme's scales and codes are chosen.
type Method int

const (
	// Search tries many scales for each group and keeps the best.
	Search Method = iota
	// Nearest takes the scale that the format's own quantizer starts from, and rounds.
	Nearest
	// Calibrated is Search with what running the model on text has taught. It is for
	// plans: an Encoder is given Search, and the importances that were measured.
	Calibrated
)

func (m Method) String() string { return [...]string{"search", "nearest", "calibrated"}[m] }

// ParseMethod reads a method's name, in any case.
func ParseMethod(name string) (Method, error) {
	for _, method := range []Method{Search, Nearest, Calibrated} {
		if strings.EqualFold(name, method.String()) {
			return method, nil
		}
	}
	return 0, fmt.Errorf("unknown method %q: use search, nearest or calibrated", name)
}
