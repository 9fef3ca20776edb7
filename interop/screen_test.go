//go:build interop

package interop

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"gqtui/internal/termtest"
)

// explore starts the real binary on the model that GQTUI_BENCH_MODEL names.
func explore(b *testing.B) (term *termtest.Terminal, started time.Time) {
	b.Helper()
	command := exec.CommandContext(b.Context(), binary(b), setting(b, "GQTUI_BENCH_MODEL"))
	command.Dir = b.TempDir()
	started = time.Now()
	return termtest.Start(b, command, termtest.Options{Width: 120, Height: 40}), started
}

// waits are the times that a user waited for one kind of thing.
type waits []time.Duration

func (w waits) report(b *testing.B, name string) {
	b.Helper()
	slices.Sort(w)
	milliseconds := func(share float64) float64 { return w[int(share*float64(len(w)-1)+0.5)].Seconds() * 1000 }
	b.ReportMetric(milliseconds(0.5), name+"-median-ms")
	b.ReportMetric(milliseconds(0.99), name+"-p99-ms")
	b.ReportMetric(0, "ns/op")
}

var signalShown = regexp.MustCompile(`SQNR +(~?-?\d[\d.]* dB|exact)`)

// BenchmarkScreenStart times the first frame from the start of the process, and the first figures from that frame.
func BenchmarkScreenStart(b *testing.B) {
	var frames, figures waits
	for b.Loop() {
		term, started := explore(b)
		shown := term.See("q quit")
		frames = append(frames, shown.Sub(started))
		figures = append(figures, term.Until("figures", signalShown.MatchString).Sub(shown))
		term.Stop()
	}
	frames.report(b, "frame")
	figures.report(b, "figures")
}

// pause keeps keys from falling into step with frames.
func pause() { time.Sleep(10*time.Millisecond + rand.N(10*time.Millisecond)) }

// BenchmarkScreenKey times a cursor key to its frame. Edits keep every core measuring meanwhile.
func BenchmarkScreenKey(b *testing.B) {
	term, started := explore(b)
	term.See("q quit")
	term.Type("vv")
	term.See("flat")
	var keys waits
	bytes := 0
	for row := 1; b.Loop(); {
		if len(keys)%20 == 0 {
			stepAll(term, []string{"-", "+", "+", "-"}[len(keys)/20%4])
		}
		key, step := "j", 1
		if len(keys)/10%2 == 1 {
			key, step = "k", -1
		}
		row += step
		pause()
		before, pressed := len(term.Received()), time.Now()
		term.Type(key)
		keys = append(keys, term.See(fmt.Sprintf("─ %d/", row)).Sub(pressed))
		bytes += len(term.Received()) - before
	}
	keys.report(b, "key")
	b.ReportMetric(term.Stop().Seconds()/time.Since(started).Seconds(), "busy-cores")
	b.ReportMetric(float64(bytes)/float64(len(keys)), "bytes/key")
}

var bitsShown = regexp.MustCompile(`[\d.]+ bpw`)

func stepAll(term *termtest.Terminal, key string) {
	before := bitsShown.FindString(term.Screen())
	term.Type("a" + key + "a")
	term.Until("the edit", func(screen string) bool { return bitsShown.FindString(screen) != before })
}

// BenchmarkScreenFigures times a jump to a tensor that was out of sight, to its first figures.
func BenchmarkScreenFigures(b *testing.B) {
	var figures waits
	for b.Loop() {
		term, _ := explore(b)
		term.See("q quit")
		term.Type("vv")
		term.See("flat")
		pause()
		pressed := time.Now()
		term.Type("/down_proj\rG")
		figures = append(figures, term.Until("figures", func(screen string) bool {
			return atLastRow(screen) && strings.Contains(screen, "/down_proj") && signalShown.MatchString(screen)
		}).Sub(pressed))
		term.Stop()
	}
	figures.report(b, "figures")
}

var rowCounter = regexp.MustCompile(`─ (\d+)/(\d+) ─╯`)

func atLastRow(screen string) bool {
	return slices.ContainsFunc(rowCounter.FindAllStringSubmatch(screen, -1), func(counter []string) bool { return counter[1] == counter[2] })
}
