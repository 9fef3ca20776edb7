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
)

func (m Method) String() string { return [...]string{"search", "nearest"}[m] }

// ParseMethod reads a method's name, in any case.
func ParseMethod(name string) (Method, error) {
	for _, method := range []Method{Search, Nearest} {
		if strings.EqualFold(name, method.String()) {
			return method, nil
		}
	}
	return 0, fmt.Errorf("unknown method %q: use search or nearest", name)
}
