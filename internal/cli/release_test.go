package cli

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"gqtui/internal/testmodel"
)

func releaseArgs(model, dir, sizes string, more ...string) []string {
	return append([]string{"release", model, "-o", dir, "--sizes", sizes, "--effort", "quick", "--chunks", "1"}, more...)
}

func checkSums(t *testing.T, dir string) {
	t.Helper()
	for line := range strings.Lines(string(content(t, filepath.Join(dir, "SHA256SUMS")))) {
		sum, name, _ := strings.Cut(strings.TrimSpace(line), "  ")
		if fmt.Sprintf("%x", sha256.Sum256(content(t, filepath.Join(dir, name)))) != sum {
			t.Errorf("%s has another checksum", name)
		}
	}
}

func TestAReleaseScoresWhatItWrote(t *testing.T) {
	model, dir := testmodel.Tiny().Dir(t), temp(t, "release")
	files := query(t, releaseArgs(model, dir, "900kB, 4.8bpw,4.81bpw,q8_0")...).list("files")
	models := 0
	for _, file := range files {
		path := filepath.Join(dir, file["path"].(string))
		if len(content(t, path)) != int(file.number("bytes")) {
			t.Errorf("%s has another size", path)
		}
		if file["kl_mean"] == nil {
			continue
		}
		models++
		query(t, "eval", model, "--against", path, "--chunks", "1").expect(t, object{"kl_mean": file["kl_mean"]})
		again := temp(t, "again.gguf")
		succeed(t, "quantize", model, "--recipe", strings.TrimSuffix(path, "gguf")+"recipe.toml", "-o", again)
		if string(content(t, again)) != string(content(t, path)) {
			t.Errorf("the recipe of %s gives other bytes", path)
		}
	}
	if checkSums(t, dir); models != 4 {
		t.Errorf("%d models were scored", models)
	}
	card := string(content(t, filepath.Join(dir, "README.md")))
	if contains(t, card, "tiny-Q8_0.gguf", "quality.svg", "{prompt}", "llama-cli -m tiny-"); strings.Contains(card+string(content(t, filepath.Join(dir, "release.json"))), model) {
		t.Error("the release says where the model lies")
	}
}

func TestAReleaseGoesOnAndKeepsEdits(t *testing.T) {
	model, dir := testmodel.Tiny().Dir(t), temp(t, "release")
	succeed(t, releaseArgs(model, dir, "q8_0,q4_0")...)
	kept, lost, card := filepath.Join(dir, "tiny-Q8_0.gguf"), filepath.Join(dir, "tiny-Q4_0.gguf"), filepath.Join(dir, "README.md")
	before, _ := os.Stat(kept)
	edited := strings.Replace(string(content(t, card)), "## Files", "Mine.\n\n## Files", 1)
	if err := errors.Join(os.Remove(lost), os.WriteFile(card, []byte(edited), 0o600)); err != nil {
		t.Fatal(err)
	}
	contains(t, succeed(t, releaseArgs(model, dir, "q4_0,q5_0")...).stderr, "your edits")
	if after, _ := os.Stat(kept); !os.SameFile(before, after) || string(content(t, card)) != edited {
		t.Error("a finished model, or the edited card, was written again")
	}
	checkSums(t, dir)
	contains(t, string(content(t, filepath.Join(dir, "README.generated.md"))), "--sizes q8_0,q4_0,q5_0")

	fail(t, exitFailed, "other settings", releaseArgs(model, dir, "q8_0", "--calibration-seed", "2")...)
	if err := os.WriteFile(lost, []byte("somebody else's"), 0o600); err != nil {
		t.Fatal(err)
	}
	fail(t, exitFailed, "has changed", releaseArgs(model, dir, "q4_0")...)
}

func TestEachRepositoryOfAReleaseIsComplete(t *testing.T) {
	model, dir := testmodel.Tiny().Dir(t), temp(t, "release")
	r := query(t, releaseArgs(model, dir, "6bpw,w4a16_g64", "--target", "gguf", "--target", "mlx,compressed-tensors")...)
	repositories, _ := filepath.Glob(filepath.Join(dir, "tiny-*"))
	if len(repositories) != 4 || len(r["upload_commands"].([]any)) != 4 {
		t.Fatalf("there are %v, and %v", repositories, r["upload_commands"])
	}
	for _, repository := range append(repositories, dir) {
		checkSums(t, repository)
		contains(t, string(content(t, filepath.Join(repository, "README.md"))), "## Running it", "```sh")
		contains(t, string(content(t, filepath.Join(repository, "quality.svg"))), "<svg")
	}
}

func TestASplitReleaseIsRunFromItsFirstFile(t *testing.T) {
	dir := temp(t, "release")
	succeed(t, releaseArgs(testmodel.Tiny().Dir(t), dir, "q8_0", "--split", "800kB")...)
	checkSums(t, dir)
	contains(t, string(content(t, filepath.Join(dir, "README.md"))), "llama-cli -m tiny-Q8_0-00001-of-00002.gguf")
}

func TestAModelsTextStaysTextInTheCard(t *testing.T) {
	const licence = "x\n---\n<script>: y"
	m, dir, theirs := testmodel.Tiny(), temp(t, "release"), temp(t, "<b>|[x](y).gguf")
	m.Files["README.md"] = "---\nlicense: " + asJSON(licence) + "\n---\n"
	m.Files["chat_template.jinja"] = "```\n<img src=x>{{ messages[-1]['content'] }}"
	model := m.Dir(t)
	succeed(t, "quantize", model, "--scheme", "q4_0", "-o", theirs)
	succeed(t, releaseArgs(model, dir, "q8_0", "--against", theirs)...)
	front, body, _ := strings.Cut(string(content(t, filepath.Join(dir, "README.md")))[4:], "\n---\n")
	var fields struct{ License string }
	if err := yaml.Unmarshal([]byte(front), &fields); err != nil || fields.License != licence {
		t.Errorf("the licence came back as %q: %v", fields.License, err)
	}
	if contains(t, body, `| \<b\>\|\[x\](y).gguf |`, "````text\n```\n<img"); strings.Contains(string(content(t, filepath.Join(dir, "quality.svg"))), "<b>") {
		t.Error("a name became an element of the plot")
	}
}

func TestAReleaseIsRefusedBeforeItStarts(t *testing.T) {
	model, dir, text := testmodel.Tiny().Dir(t), temp(t, "release"), write(t, "a.txt", strings.Repeat("Some words. ", 99))
	fail(t, exitUsage, `"4" is no size`, releaseArgs(model, dir, "4,5bpw")...)
	fail(t, exitUsage, "none of the sizes is for target mlx", releaseArgs(model, dir, "q8_0", "--target", "gguf,mlx")...)
	fail(t, exitUsage, "also calibrated on", releaseArgs(model, dir, "q8_0", "--text", text, "--calibration", text)...)
	fail(t, exitFailed, "nothing fits", releaseArgs(model, dir, "q8_0,1kB")...)
	fail(t, exitFailed, "no release", releaseArgs(model, model, "q8_0")...)
	if _, err := os.Stat(dir); err == nil {
		t.Error("a refusal left a folder")
	}
}
