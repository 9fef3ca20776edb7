package export

import (
	"strings"
	"testing"
)

func TestTooLittleSpaceIsNamed(t *testing.T) {
	if err := CheckSpace("x", t.TempDir(), 1<<62); err == nil || !strings.Contains(err.Error(), "needs 4.6 EB") {
		t.Errorf("got %v", err)
	}
}
