package tune

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gqtui/internal/llm"
	"gqtui/internal/testmodel"
)

// A file is a name and its content.
type file [2]string

func jsonSet(text string) file { return file{"set.jsonl", text} }

// drawn returns the passages as text, after checking that there are all that the effort takes.
func drawn(t *testing.T, tuner *rig, sets ...file) (passages, notices []string) {
	t.Helper()
	corpus, notices, err := tuner.read(sets...)
	succeed(t, err)
	load := workloads[tuner.Effort]
	if len(corpus) != load.sequences || slices.ContainsFunc(corpus, func(passage []int32) bool { return len(passage) != load.length }) {
		t.Fatalf("got %v, want %d passages of %d", corpus, load.sequences, load.length)
	}
	for _, passage := range corpus {
		passages = append(passages, must(tuner.Checkpoint.Tokenizer()).Decode(passage))
	}
	return passages, notices
}

func countWith(passages []string, part string) int {
	return len(slices.DeleteFunc(slices.Clone(passages), func(passage string) bool { return !strings.Contains(passage, part) }))
}

func TestOneTextGivesItsChunksShuffledBySeed(t *testing.T) {
	tuner := newRig(t, testmodel.Tiny())
	tuner.Seed = 7
	load, text := workloads[tuner.Effort], llm.EvalText[:5000]
	want := must(llm.Chunks(must(must(tuner.Checkpoint.Tokenizer()).Encode(text)), load.length, llm.NoBOS))
	tuner.pipeline().random(0).Shuffle(len(want), func(a, b int) { want[a], want[b] = want[b], want[a] })
	if got := tuner.readText(text); !slices.EqualFunc(got, want[:load.sequences], slices.Equal) {
		t.Errorf("got %v", got)
	}
}

func TestFilesShareThePassages(t *testing.T) {
	tuner := newRig(t, testmodel.Tiny())
	large, records := file{"text.txt", strings.Repeat("X", 50000)}, jsonSet(strings.Repeat(`{"text":"YYY"}`, 500))
	passages, _ := drawn(t, tuner, large, records, file{"text.txt", "tiny"})
	if x, y := countWith(passages, "X")-1, countWith(passages, "Y"); countWith(passages, "tiny") != 1 || max(x-y, y-x) > 1 {
		t.Errorf("got %q", passages)
	}
}

func TestALongRecordDoesNotCrowdOutTheOthers(t *testing.T) {
	tuner := newRig(t, testmodel.Tiny())
	load := workloads[tuner.Effort]
	text := fmt.Sprintf("%q", strings.Repeat("#", 50000))
	for i := range load.sequences - 1 {
		text += fmt.Sprintf("%q", strings.Repeat(string(rune('A'+i)), 2*load.length-2)) // a blank line completes two passages
	}
	passages, _ := drawn(t, tuner, jsonSet(text))
	for i := range load.sequences - 1 {
		if countWith(passages, string(rune('A'+i))) != 1 {
			t.Fatalf("got %q", passages)
		}
	}
	if passages, _ = drawn(t, tuner, jsonSet(text[:50002])); countWith(passages, "#") != load.sequences {
		t.Errorf("the long record alone gives %q", passages)
	}
}

func TestRecordsComeFromAllOverAFileBySeed(t *testing.T) {
	tuner := newRig(t, testmodel.Tiny())
	var text strings.Builder
	for i := range 10000 {
		fmt.Fprintf(&text, `"#%04d"`, i)
	}
	set := jsonSet(text.String())
	first, _ := drawn(t, tuner, set)
	again, _ := drawn(t, tuner, set)
	tuner.Seed++
	other, _ := drawn(t, tuner, set)
	if !slices.Equal(first, again) || slices.Equal(first, other) || countWith(first, "#0") == 0 || countWith(first, "#9") == 0 {
		t.Errorf("got %q, then %q, and from another seed %q", first, again, other)
	}
}

func TestConversationsGoThroughTheTemplate(t *testing.T) {
	const good, bad = `[{"from":"human","value":"q"}]` + "\n", `[{"from":"gpt","value":"a"}]` + "\n"
	with := func(template string) *rig {
		model := testmodel.Tiny()
		model.Files["tokenizer_config.json"].(map[string]any)["chat_template"] = template
		return newRig(t, model)
	}
	strict := with("{% if messages[0].role != 'user' %}{{ raise_exception('users first') }}{% endif %}" + testmodel.ChatTemplate)
	corpus, notices, err := strict.read(jsonSet(good + bad + good))
	succeed(t, err)
	turn := must(must(strict.Checkpoint.Tokenizer()).Encode("<|im_start|>user\nq<|im_end|>\n"))
	if !slices.Equal(corpus[0], slices.Repeat(turn, 2)) || corpus[0][0] != testmodel.StartToken {
		t.Errorf("got %v, want %v twice", corpus, turn)
	}
	if len(notices) != 1 || !strings.Contains(notices[0], "set.jsonl: the chat template refuses 1 of the 3 conversations drawn, such as line 2") {
		t.Errorf("got the notices %q", notices)
	}
	if _, _, err := strict.read(jsonSet(good + bad + bad)); err == nil || !strings.Contains(err.Error(), "users first") {
		t.Errorf("with most refused: %v", err)
	}
	passages, notices := drawn(t, with(""), jsonSet(strings.Repeat(good, 500)))
	if countWith(passages, "user: q\n\n") != len(passages) || countWith(notices, "no chat template") != 1 {
		t.Errorf("with no template: %q, %q", passages, notices)
	}
}

func TestTheBuiltInTextFillsTheDefaultEffortWithOrWithoutChats(t *testing.T) {
	model := testmodel.Tiny()
	passages, notices := drawn(t, newRig(t, model))
	if countWith(passages, "⁂") > 0 || notices != nil {
		t.Errorf("got %q, and the notices %q", passages, notices)
	}
	model.Files["tokenizer_config.json"].(map[string]any)["chat_template"] = "{{ raise_exception('never') }}"
	if without, notices := drawn(t, newRig(t, model)); slices.Equal(without, passages) || notices != nil {
		t.Errorf("with a template that refuses all: %q, and the notices %q", without, notices)
	}
}

func TestTheModelWritesWhatTheBuiltInTextLacksForTheGreatestEffort(t *testing.T) {
	tuner := newRig(t, testmodel.Tiny())
	p := tuner.greatest()
	p.sequences = math.MaxInt16
	m, err := p.passages()
	builtin := m.Corpus
	succeed(t, err)
	p.sequences = len(builtin) + 2
	corpus := must(p.material(t.Context(), tuner.entry())).Corpus
	if len(corpus) != p.sequences || tuner.forecast[0].Stage != Sampling {
		t.Errorf("got %d passages of %d, after the forecast %v", len(corpus), p.sequences, tuner.forecast)
	}
	if again := must(p.material(t.Context(), tuner.entry())).Corpus; !slices.EqualFunc(again, corpus, slices.Equal) || tuner.forecast[0].Stage != Calibrating {
		t.Errorf("the text was written again, after the forecast %v", tuner.forecast)
	}
}
