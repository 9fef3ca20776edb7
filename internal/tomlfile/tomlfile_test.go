package tomlfile

import (
	"fmt"
	"testing"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for data, want := range map[string]string{
		"a = 1\rb = 2\r":          "{1 2} <nil>",
		"\ufeffa = 1\r\nb = 2":    "{1 2} <nil>",
		"\xff\xfea\x00=\x001\x00": "{1 0} <nil>",
		"a = 1\nb =\u00a02":       `{1 0} line 2: unexpected character at start of value in "b =\u00a02"`,
	} {
		var values struct{ A, B int }
		text, err := Text([]byte(data))
		if err == nil {
			err = Decode(text, &values)
		}
		if got := fmt.Sprint(values, err); got != want {
			t.Errorf("%q gave %s", data, got)
		}
	}
}
