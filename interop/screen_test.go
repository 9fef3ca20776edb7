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
	"gqtui/internal/testmodel"
)

// explore starts the real binary on the model that GQTUI_BENCH_MODEL names.
func explore(b *testing.B) (term *termtest.Terminal, started time.Time) {
	b.Helper()
	return exploreModel(b, setting(b, "GQTUI_BENCH_MODEL"))
}

func exploreModel(b *testing.B, model string) (term *termtest.Terminal, started time.Time) {
	b.Helper()
	command := exec.CommandContext(b.Context(), binary(b), model)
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

// BenchmarkScreenTraffic counts what is sent while a fit runs out of sight, and then while nothing does.
func BenchmarkScreenTraffic(b *testing.B) {
	const idleFor = 3 * time.Second
	for b.Loop() {
		term, started := exploreModel(b, testmodel.Tiny().Dir(b))
		term.See("q quit")
		first := len(term.Received())
		term.Type("f4\r")
		term.See("x stop")
		term.Type("\x1b")
		term.See("fit to 4 bpw:")
		term.See("most from layer")
		b.ReportMetric(float64(len(term.Received())-first)/time.Since(started).Seconds(), "busy-bytes/s")

		time.Sleep(time.Second)
		sent, ticks := len(term.Received()), term.Ticks()
		time.Sleep(idleFor)
		b.ReportMetric(float64(len(term.Received())-sent), "idle-bytes")
		b.ReportMetric(float64(term.Ticks()-ticks)/idleFor.Seconds(), "idle-%-of-a-core")
		b.ReportMetric(0, "ns/op")
		term.Stop()
	}
}

// BenchmarkScreenMany times the first frame and each kind of key on 100,000 tensors, while they are being measured.
func BenchmarkScreenMany(b *testing.B) {
	tensors := make([]testmodel.Tensor, 100_000)
	for i := range tensors {
		name := fmt.Sprintf("model.layers.%d.mlp.experts.%d.%s_proj.weight", i/1500, i%1500/3, []string{"gate", "up", "down"}[i%3])
		tensors[i] = testmodel.Tensor{Name: name, Shape: []int{1, 256}}
	}
	model, times := testmodel.File(b, nil, tensors...), map[string]waits{}
	for b.Loop() {
		term, started := exploreModel(b, model)
		times["frame"] = append(times["frame"], term.See("q quit").Sub(started))
		press := func(kind, keys, shown string) {
			pause()
			pressed := time.Now()
			term.Type(keys)
			times[kind] = append(times[kind], term.See(shown).Sub(pressed))
		}
		press("group-edit", "+", ": +")
		press("move", "l", "▾")
		for row := range 5 {
			press("move", "j", fmt.Sprintf("─ %d/", row+2))
			press("edit", "-", ": −")
		}
		for typed := range len("/experts.1") {
			press("filter", "/experts.1"[typed:typed+1], "─ "+"/experts.1"[:typed+1])
		}
		term.Stop()
	}
	for kind, w := range times {
		w.report(b, kind)
	}
}
