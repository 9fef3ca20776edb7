package cli

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"gqtui/internal/testmodel"
)

func TestEveryCommandNamesWhatIsWrongWithTheWeights(t *testing.T) {
	model, out := testmodel.Tiny().Dir(t), temp(t, "x")
	path := filepath.Join(model, "model.safetensors")
	whole := string(content(t, path))
	const lying = `{"w":{"dtype":"F32","shape":[1000,1000],"data_offsets":[0,4]}}`
	for cause, damaged := range map[string]string{
		fmt.Sprintf("expected %d bytes, found %d", len(whole), len(whole)-1): whole[:len(whole)-1],
		"inside its header": whole[:100],
		"git lfs pull":      "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 269060552\n",
		`"w": shape`:        string(binary.LittleEndian.AppendUint64(nil, uint64(len(lying)))) + lying + "1234",
		"save_pretrained":   "\x80\x02\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19.",
	} {
		if err := os.WriteFile(path, []byte(damaged), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, args := range [][]string{
			{model}, {"inspect", model}, {"stats", model, "--scheme", "q8_0"}, {"quantize", model, "--scheme", "q8_0", "-o", out},
			{"prompt", model, "Hi"}, {"eval", model}, {"fit", model, "--bpw", "4", "-o", out}, {"imatrix", model, "-o", out},
		} {
			r := execute(t, args...)
			if contains(t, r.stderr, path, cause); r.status != exitFailed || r.stdout != "" || exists(out) {
				t.Errorf("%q: got %+v", args, r)
			}
		}
	}
}
