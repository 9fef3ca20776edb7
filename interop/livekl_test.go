//go:build interop

package interop

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"time"

	"gqtui/backend"
	"gqtui/backend/cpu"
	"gqtui/internal/llm/llmtest"
	"gqtui/internal/plan"
	"gqtui/ioformats/target"
)

// BenchmarkLiveKL times SmolLM2's first estimate: on opening, after an edit of
// the first layer, and after an edit of every tensor. Measuring competes, as in the explorer.
func BenchmarkLiveKL(b *testing.B) {
	model, cores := snapshot(b, smolLM2), runtime.NumCPU()
	spent := map[string]time.Duration{}
	for b.Loop() {
		checkpoint := llmtest.Open(b, model)
		worker := backend.New(checkpoint, cpu.New(cores), cpu.New(1), cores)
		opened := plan.Default(checkpoint, target.GGUF)
		other := opened.WithPreset(plan.Preset{Name: "q3_k_m"})
		first := []int{checkpoint.Tensor("model.layers.0.mlp.down_proj.weight").Index}
		spent["open"] += firstEstimate(b, worker, opened)
		spent["edit"] += firstEstimate(b, worker, opened.Set(first, "q4_0"))
		spent["preset"] += firstEstimate(b, worker, other)
		worker.Close()
	}
	for name, total := range spent {
		b.ReportMetric(total.Seconds()/float64(b.N), name+"-s")
	}
}

func firstEstimate(b *testing.B, worker *backend.Worker, p plan.Plan) (spent time.Duration) {
	b.Helper()
	ctx, cancel := context.WithCancel(b.Context())
	defer cancel()
	start := time.Now()
	worker.Submit(backend.Measure{Plan: p})
	err := worker.Run(ctx, backend.LiveKL{Plan: p}, func(report backend.Report) {
		if _, ok := report.(backend.PlanKL); ok && spent == 0 {
			spent = time.Since(start)
			cancel()
		}
	})
	if err != nil && !errors.Is(err, context.Canceled) {
		b.Fatal(err)
	}
	return spent
}
