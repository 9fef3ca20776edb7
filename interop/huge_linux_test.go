//go:build interop

package interop

import (
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/pbnjay/memory"

	"gqtui/internal/testmodel"
)

var huge = flag.Bool("huge", false, "export a model larger than the machine's memory, for which TMPDIR needs 1.4 times that")

func TestExportLargerThanMemory(t *testing.T) {
	if !*huge {
		t.Skip("give -huge")
	}
	const layerBytes = 436e6 // those of Llama 3 8B
	model := testmodel.Llama(testmodel.Dims{
		Layers: int(float64(memory.TotalMemory())/layerBytes) + 2, Hidden: 4096, FFN: 14336, Heads: 32, KVHeads: 8, HeadDim: 128, Vocab: 32768,
	})
	model.Shards = 6
	source, out := model.Repeat().Dir(t), filepath.Join(t.TempDir(), "huge.gguf")
	binary(t)
	began := time.Now()
	used := watch(t, "quantize", source, "--preset", "q4_k_m", "-o", out)
	took := time.Since(began)
	written, err := os.Stat(out)
	must(t, err)
	read := decode[struct{ Tensors, SourceBytes, WorstSQNR float64 }](t, python(t, "huge.py", source, out))
	t.Logf("%.1f GB to %.1f GB with %.1f GB of memory: %v, %v of processor time, %.0f MB beside the mapped file; the worst SQNR is %.1f dB",
		read.SourceBytes/1e9, float64(written.Size())/1e9, float64(memory.TotalMemory())/1e9, took, used.processor, used.peaks["RssAnon"]/1e6, read.WorstSQNR)
	if read.SourceBytes <= float64(memory.TotalMemory()) || int(read.Tensors) != len(model.Tensors) || read.WorstSQNR < 18 || used.peaks["RssAnon"] > 200e6 {
		t.Errorf("got %+v", read)
	}
	llama(t, "llama-completion", "-m", out, "-p", "1", "-n", "1", "-c", "256", "-no-cnv", "--no-warmup", "--no-repack")
}
