//go:build interop

package interop

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"gqtui/internal/termtest"
	"gqtui/internal/testmodel"
)

// explore starts the real binary on the large model.
func explore(b *testing.B) (term *termtest.Terminal, started time.Time) {
	b.Helper()
	return exploreModel(b, largeModel(b))
}

func exploreModel(b *testing.B, model string, flags ...string) (term *termtest.Terminal, started time.Time) {
	b.Helper()
	command := exec.CommandContext(b.Context(), binary(b), append(flags, model)...)
	command.Dir = b.TempDir()
	command.Env = []string{"COLORTERM=truecolor"} // which takes the most bytes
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
	for row := 1; b.Loop(); {
		if len(keys)%20 == 0 {
			stepAll(term, []string{"-", "+", "+", "-"}[len(keys)/20%4])
		}
		key, by := "j", 1
		if len(keys)/10%2 == 1 {
			key, by = "k", -1
		}
		row += by
		pause()
		pressed := time.Now()
		term.Type(key)
		keys = append(keys, term.See(fmt.Sprintf("─ %d/", row)).Sub(pressed))
	}
	keys.report(b, "key")
	b.ReportMetric(term.Stop().Seconds()/time.Since(started).Seconds(), "busy-cores")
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
			name := downAtCursor.FindStringSubmatch(screen)
			return name != nil && atLastRow(screen) && strings.Contains(screen, "Stats ─ "+name[1]) && signalShown.MatchString(screen)
		}).Sub(pressed))
		term.Stop()
	}
	figures.report(b, "figures")
}

var (
	rowCounter   = regexp.MustCompile(`─ (\d+)/(\d+) ─╯`)
	downAtCursor = regexp.MustCompile(`❯ +(\S+down_proj)`)
)

func atLastRow(screen string) bool {
	return slices.ContainsFunc(rowCounter.FindAllStringSubmatch(screen, -1), func(counter []string) bool { return counter[1] == counter[2] })
}

// BenchmarkScreenTraffic counts what is sent while a job runs and nobody types, and while nothing runs.
// One thread and the slowest scheme keep each job going for some seconds.
func BenchmarkScreenTraffic(b *testing.B) {
	lone := filepath.Join(b.TempDir(), "lone.safetensors") // with no config, so that no KL goes ahead of the measuring
	must(b, os.Symlink(filepath.Join(largeModel(b), "model.safetensors"), lone))
	for _, job := range []struct{ name, model, keys, running string }{
		{"measuring", lone, "vvG", "measuring "}, {"opening", smolLM2, "", "measuring |KL ~|layers to go"},
		{"fitting", smolLM2, "f4.5\r", "x stop"}, {"exporting", lone, "e\r", "Writing"},
	} {
		b.Run(job.name, func(b *testing.B) {
			for b.Loop() {
				term, _ := exploreModel(b, job.model, "--scheme", "iq1_m", "--threads", "1")
				term.See("q quit")
				term.Type(job.keys)
				term.Find("(" + job.running + ")")
				reportTraffic(b, term, regexp.MustCompile(job.running).MatchString)
				term.Stop()
			}
		})
	}
	b.Run("idle", func(b *testing.B) {
		for b.Loop() {
			term, _ := exploreModel(b, testmodel.Tiny().Dir(b))
			term.See("embed+head")
			time.Sleep(time.Second) // for the last figures
			b.ReportMetric(reportTraffic(b, term, func(string) bool { return true }), "%-of-a-core")
			term.Stop()
		}
	})
}

// BenchmarkScreenMove counts all that a cursor move sends, until every pane has its exact figures for a tensor
// that is new to it. In a group the tensors are alike; in the flat list each has other schemes and charts than the last.
func BenchmarkScreenMove(b *testing.B) {
	for _, model := range []struct{ name, path string }{{"small", smolLM2}, {"large", largeModel(b)}} {
		term, _ := exploreModel(b, model.path)
		for last := ""; !strings.Contains(last, "embed+head"); last = term.Screen() { // the large model's KL outlasts one wait
			term.Until("progress", func(screen string) bool { return screen != last })
		}
		b.Run(model.name+"/in-a-group", func(b *testing.B) { reportMoves(b, term, "jjl") })
		b.Run(model.name+"/flat", func(b *testing.B) { reportMoves(b, term, "vvg") })
		term.Stop()
	}
}

func reportMoves(b *testing.B, term *termtest.Terminal, keysBefore string) {
	b.Helper()
	answer := func(keys string) int {
		before := len(term.Received())
		term.Type(keys)
		for seen := -1; seen < len(term.Received()); time.Sleep(400 * time.Millisecond) {
			seen = len(term.Received())
		}
		return len(term.Received()) - before
	}
	answer(keysBefore)
	total, most := 0, 0
	for b.Loop() {
		sent := answer("j")
		total, most = total+sent, max(most, sent)
	}
	b.ReportMetric(float64(total)/float64(b.N), "bytes/move")
	b.ReportMetric(float64(most), "most-bytes")
	b.ReportMetric(0, "ns/op")
}

// reportTraffic watches a screen, once the last key has had its answer, for as long as
// a job runs or a few seconds. It returns the program's share of a core.
func reportTraffic(b *testing.B, term *termtest.Terminal, running func(screen string) bool) (percent float64) {
	b.Helper()
	const longest = 5
	time.Sleep(time.Second / 2)
	ticks, seconds, total, most := term.Ticks(), 0.0, 0, 0
	for ; seconds < longest && running(term.Screen()); seconds++ {
		before := len(term.Received())
		time.Sleep(time.Second)
		sent := len(term.Received()) - before
		total, most = total+sent, max(most, sent)
	}
	if seconds == 0 {
		b.Fatalf("it ended too soon:\n%s", term.Screen())
	}
	b.ReportMetric(float64(total)/seconds, "bytes/s")
	b.ReportMetric(float64(most), "bytes-in-the-busiest-s")
	b.ReportMetric(0, "ns/op")
	return float64(term.Ticks()-ticks) / seconds
}

// A step is keys, what they bring on the screen, and the kind of wait that they count as.
type step struct{ kind, keys, shown string }

func stepsOnMany() (steps []step) {
	for typed := range len("/experts.1") {
		steps = append(steps, step{"filter", "/experts.1"[typed : typed+1], "─ " + "/experts.1"[:typed+1]})
	}
	steps = append(steps, step{"filter", "\x15", "×33333"}, step{"other", "\r", "q quit"})
	for range 3 {
		steps = append(steps, step{"group-edit", "+", ": +"}, step{"group-edit", "u", "Undid"})
	}
	steps = append(steps, step{"move", "l", "▾"})
	for row := range 5 {
		steps = append(steps, step{"move", "j", fmt.Sprintf("─ %d/", row+2)}, step{"edit", "-", ": −"})
	}
	return append(steps,
		step{"other", "a", "100000 marked"}, step{"other", "a", "❯     "}, step{"other", "M", "Map ─"}, step{"other", "M", "Tensors ─"},
		step{"other", "v", "by layer"}, step{"other", "v", "flat"}, step{"other", "s", "largest first"}, step{"other", "j", "❯ largest"},
		step{"other", "\r", "flat, largest"}, step{"other", "P", "Preset ─"}, step{"other", "q", "q quit"}, step{"other", "e", "Export ─"})
}

// BenchmarkScreenMany times the first frame and each kind of key on 100,000 tensors. Some
// pauses are long enough for the work that a key sets off to be under way at the next.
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
		for _, s := range stepsOnMany() {
			if pause(); rand.N(5) == 0 {
				time.Sleep(rand.N(500 * time.Millisecond))
			}
			pressed := time.Now()
			term.Type(s.keys)
			wait := term.See(s.shown).Sub(pressed)
			times[s.kind], times["any-key"] = append(times[s.kind], wait), append(times["any-key"], wait)
		}
		term.Stop()
	}
	for kind, w := range times {
		w.report(b, kind)
	}
}
