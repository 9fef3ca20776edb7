package cli

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"gqtui/internal/testmodel"
)

func TestWrongUsage(t *testing.T) {
	model, out := testmodel.Tiny().Dir(t), temp(t, "x")
	for line, want := range map[string]string{
		"inspect":                                       "needs MODEL",
		"inspect M M":                                   "unexpected argument",
		"inspect M --nonsense":                          "--nonsense",
		"inspect M --threads 0":                         "--threads",
		"inspect M --threads many":                      "--threads",
		"inspect M --backend cuda":                      "--backend",
		"quantise M":                                    `nearest command is "quantize"`,
		"schemes --target guff":                         `nearest is "gguf"`,
		"stats M":                                       "needs a plan",
		"stats absent --scheme q4k":                     `nearest is "q4_k"`,
		"stats M --preset q4km":                         `nearest is "q4_k_m"`,
		"stats M --scheme q8_0 --preset q4_k_m":         "only one of",
		"stats M --scheme q8_0 --method best":           "unknown method",
		"stats M --scheme q8_0 --target onnx":           "unknown target",
		"stats M --scheme q8_0 --target mlx":            "cannot hold q8_0",
		"stats M --scheme q8_0 --set q4_0":              "GLOB=SCHEME",
		"stats M --scheme q8_0 --set nothing*=q4_0":     "matches no tensor",
		"stats M --scheme q8_0 --set *=q9":              "unknown scheme",
		"quantize M --scheme q8_0":                      "-o OUT",
		"quantize M -o OUT":                             "needs a plan",
		"quantize M --scheme q8_0 -o OUT.json":          "cannot hold q8_0",
		"quantize M --scheme q8_0 -o OUT.safetensors":   "end OUT in .gguf",
		"quantize M --scheme q8_0 -o OUT --split 1,5GB": "--split",
		"prompt M":                                       "needs TEXT",
		"prompt M two words":                             "quotes",
		"prompt M hi --max-tokens 0":                     "--max-tokens",
		"prompt M hi --temperature NaN":                  "--temperature",
		"prompt M hi --top-p 1.5":                        "--top-p",
		"eval M --text=":                                 "--text is empty",
		"eval M --against=":                              "--against is empty",
		"stats M --recipe= --target gguf":                "--recipe is empty",
		"fit M --bpw 4 --output=":                        "--output is empty",
		"fit M --bpw 4,5":                                `--bpw takes a number such as 0.5, not "4,5"`,
		"prompt M hi --seed -1":                          "--seed takes a whole number",
		"quantize M --scheme q8_0 -o -":                  "standard output",
		"quantize M OUT.gguf Q4_K_M":                     "gqtui quantize MODEL PLAN -o OUT",
		"export M":                                       `nearest command is "quantize"`,
		"eval M --chunks 0":                              "--chunks",
		"eval M --scheme q8_0 --against somebody/theirs": "no plan",
	} {
		args := strings.Fields(line)
		for i, arg := range args {
			if arg == "M" {
				args[i] = model
			} else if suffix, ok := strings.CutPrefix(arg, "OUT"); ok {
				args[i] = out + suffix
			}
		}
		fail(t, exitUsage, want, args...)
	}
	if left := content(t, filepath.Dir(out)); len(left) > 0 {
		t.Errorf("wrong usage wrote %d bytes", len(left))
	}
}

func TestFailuresNameTheFile(t *testing.T) {
	model := testmodel.Tiny().Dir(t)
	fail(t, exitFailed, "dir/x.gguf", "inspect", "dir/x.gguf")
	fail(t, exitFailed, "absent.toml", "stats", model, "--recipe", "absent.toml")
	fail(t, exitFailed, "absent.txt", "eval", model, "--text", "absent.txt")
	fail(t, exitFailed, `nearest command is "doctor"`, "docter")
	if err := os.Truncate(filepath.Join(model, "model.safetensors"), 5000); err != nil {
		t.Fatal(err)
	}
	fail(t, exitFailed, "model.safetensors", model)
}

func TestHelpAndVersion(t *testing.T) {
	contains(t, succeed(t).stdout, "inspect", "quantize", "--preset")
	contains(t, succeed(t, "quantize", "--help").stdout, "--force", "--threads")
	contains(t, succeed(t, "--version").stdout, "gqtui version")
}

func TestAShellIsOfferedTheNames(t *testing.T) {
	for line, want := range map[string]string{
		"--preset": "q4_k_m", "quantize --scheme": "affine4_g64", "fit --effort": "quick",
		"schemes --target": "mlx", "stats --method": "nearest", "doctor --backend": "cpu",
	} {
		contains(t, succeed(t, append(strings.Fields("__complete "+line), "")...).stdout, want)
	}
}

func TestWithoutATerminalTheExplorerLists(t *testing.T) {
	model := testmodel.Tiny().Dir(t)
	text := succeed(t, model).stdout
	contains(t, text, "q4_k_m", "layers.1.mlp.down_proj", "256×512", "bpw")
	if strings.Contains(text, "\x1b") {
		t.Error("the listing holds escape sequences")
	}
	query(t, model, "--scheme", "q5_0").tensor(down).expect(t, object{"scheme": "q5_0"})
}

func TestControlCharactersAreShownHarmlessly(t *testing.T) {
	const hostile = "a\x1b]0;b\a\r\u009b\u202e"
	path := testmodel.File(t, map[string]string{hostile: hostile}, testmodel.Tensor{Name: hostile + "\n", Shape: []int{2, 40}})
	for _, args := range [][]string{
		{"inspect", path}, {path}, {"stats", path, "--scheme", "q8_0"},
		{"quantize", path, "--scheme", "q8_0", "-v", "-o", temp(t, hostile+".gguf")},
		{"stats", path, "--set", "b=q8_0"}, {"inspect", hostile},
	} {
		if r := execute(t, args...); strings.ContainsAny(r.stdout+r.stderr, "\x1b\a\r\u009b\u202e") {
			t.Errorf("%q printed %+q", args, r.stdout+r.stderr)
		}
	}
	if query(t, "inspect", path).tensor(hostile+"\n") == nil {
		t.Error("JSON does not give the name as it is")
	}
}

func TestInterruptLeavesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var stdout, stderr bytes.Buffer
	out := temp(t, "x.gguf")
	status := run(ctx, []string{"quantize", testmodel.Tiny().Dir(t), "--scheme", "q8_0", "-o", out}, &stdout, &stderr)
	left, _ := os.ReadDir(filepath.Dir(out))
	if status != exitFailed || stdout.Len() > 0 || !strings.Contains(stderr.String(), "interrupted") || len(left) > 0 {
		t.Errorf("status %d, %q, %q, left %v", status, &stdout, &stderr, left)
	}
}

func TestASignalEndsTheWaitForAPipe(t *testing.T) {
	for _, flag := range []string{"--text", "--calibration", "--recipe"} {
		pipe := temp(t, "pipe")
		if err := syscall.Mkfifo(pipe, 0o600); err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		status := make(chan int)
		go func() { status <- run(ctx, []string{"eval", "model", flag, pipe}, io.Discard, io.Discard) }()
		writer, err := os.OpenFile(pipe, os.O_WRONLY, 0) // which waits for the reader
		if cancel(); err != nil || <-status != exitFailed {
			t.Errorf("%s: it did not fail: %v", flag, err)
		}
		writer.Close()
	}
}

func TestThreadsLeaveRoomForKeys(t *testing.T) {
	succeed(t, testmodel.Tiny().Dir(t), "--threads", "7")
	if runtime.GOMAXPROCS(0) <= 7 {
		t.Errorf("GOMAXPROCS is %d", runtime.GOMAXPROCS(0))
	}
}

func TestProgressGoesByLinesWithoutATerminal(t *testing.T) {
	for quiet, want := range map[bool]string{false: "Writing  25%  30s left\n", true: ""} {
		var out bytes.Buffer
		l := &log{out: &out, quiet: quiet, task: "Writing"}
		l.countdown.Left("Writing", 0, time.Now().Add(-10*time.Second))
		l.progress("Writing", 1, 4)
		l.progress("Writing", 2, 4)
		if got := out.String(); strings.Count(got, "\n") != strings.Count(want, "\n") || !strings.HasPrefix(got, want[:len(want)/2]) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
