//go:build interop

package interop

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"
)

var statusSize = regexp.MustCompile(`(\w+):\s+(\d+) kB`)

// peaks runs the program, and returns the most bytes that each field of its /proc status showed.
// The peak that wait4 reports would include this process's, from before the exec.
func peaks(tb testing.TB, args ...string) map[string]float64 {
	tb.Helper()
	command := exec.CommandContext(tb.Context(), binary(tb), args...)
	must(tb, command.Start())
	ended := make(chan error)
	go func() { ended <- command.Wait() }()
	most := map[string]float64{}
	for {
		select {
		case err := <-ended:
			must(tb, err)
			return most
		case <-time.After(2 * time.Millisecond):
		}
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", command.Process.Pid)) // gone once the program ends
		for _, field := range statusSize.FindAllStringSubmatch(string(status), -1) {
			kB, _ := strconv.ParseFloat(field[2], 64)
			most[field[1]] = max(most[field[1]], kB*1024)
		}
	}
}

// BenchmarkMemory gives an export's memory without the mapped source, and all of a short prompt's on the result.
func BenchmarkMemory(b *testing.B) {
	for name, model := range map[string]string{"large": largeModel(b), "small": smolLM2} {
		b.Run(name, func(b *testing.B) {
			path := filepath.Join(b.TempDir(), "q4_k_m.gguf")
			exporting := peaks(b, "quantize", model, "--preset", "q4_k_m", "-o", path)["RssAnon"]
			prompting := peaks(b, "prompt", path, "Tell me a story.", "--max-tokens", "24")["VmHWM"]
			file, err := os.Stat(path)
			must(b, err)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(exporting/1e6, "export-MB")
			b.ReportMetric(prompting/1e6, "prompt-MB")
			b.ReportMetric(prompting/float64(file.Size()), "prompt×file")
		})
	}
}
