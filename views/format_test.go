package views

import "testing"

func TestFormats(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{Bytes(0), "0 B"},
		{Bytes(999), "999 B"},
		{Bytes(1000), "1.00 kB"},
		{Bytes(999_600), "1.00 MB"},
		{Bytes(91_240_000), "91.2 MB"},
		{Bytes(-99_960), "-100 kB"},
		{Count(134_515_008), "135M"},
		{Shape([]int{576, 1536}), "576×1536"},
		{Shape([]int{}), "scalar"},
		{KL(-1e-9), "0.0000"},
		{KL(12.34), "12.3"},
		{Safe("a\x1b[2J\n\u009b\u202e\xff模"), "a␛[2J␊\ufffd\ufffd\ufffd模"},
		{SafeText("a\r\n\tb\x7f"), "a␍\n\tb␡"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func TestParseBytes(t *testing.T) {
	for text, want := range map[string]int64{"500": 500, "1.5 GB": 15e8, "2MiB": 2 << 20, "1,5GB": 0, "0": 0, "-1": 0, "lots": 0} {
		if got, err := ParseBytes(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q gave %d, %v", text, got, err)
		}
	}
}
