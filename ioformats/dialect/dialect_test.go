package dialect

import (
	"bytes"
	"strings"
	"testing"

	"gqtui/ioformats/safetensors"
)

func TestEveryCodeSurvivesJSON(t *testing.T) {
	codes := make([]byte, 256+8)
	for i := range codes {
		codes[i] = byte(i)
	}
	text := string(spell(nil, codes, safetensors.I8)[1:])
	if quickly, _ := parseCodes(nil, text); len(quickly) < 256 || !strings.Contains(text, ",126,127,-128,-127,") {
		t.Errorf("only %d codes were read quickly from %s", len(quickly), text)
	}
	if got, err := parseList(nil, "["+text+"]", safetensors.I8); !bytes.Equal(got, codes) {
		t.Errorf("read %v, %v", got, err)
	}
}
