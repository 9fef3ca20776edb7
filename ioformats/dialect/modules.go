package dialect

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"gqtui/internal/arch"
	"gqtui/internal/tokenizer"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/files"
	"gqtui/ioformats/folder"
)

// The files of sentence-transformers that lie beside the model's own.
const readingFile, promptsFile = "sentence_bert_config.json", "config_sentence_transformers.json"

// A moduleReader follows the steps that an embedder's modules.json lists.
type moduleReader struct {
	*checkpoint.Checkpoint
	arch.Retrieval
	dense []*checkpoint.Tensor
	err   error
}

// readModules makes the model an embedder or a reranker, if its files say so.
func readModules(c *checkpoint.Checkpoint) {
	if isQwen3Reranker(c) {
		readVerdict(c)
		return
	}
	if c.Side[folder.ModuleList] == nil || c.Retrieval().Ranks() {
		return
	}
	m := &moduleReader{Checkpoint: c}
	if m.read(); m.err == nil {
		m.err = c.Config.Retrieve(m.Retrieval)
	}
	if m.err == nil {
		c.Tensors = append(c.Tensors, m.dense...)
		return
	}
	c.Doubt(checkpoint.Within, "its %s makes it an embedder, and %v; to use the model without those steps, remove that file", folder.ModuleList, m.err)
}

func (m *moduleReader) fail(format string, args ...any) {
	m.err = cmp.Or(m.err, fmt.Errorf(format, args...))
}

// json has no members for a file that is not there.
func (m *moduleReader) json(name string) gjson.Result {
	text, err := m.ReadSide(name)
	if text != nil && name != folder.ModuleList {
		err = tokenizer.CheckFile(name, text)
	}
	if err != nil {
		m.fail("its %s cannot be read: %w", name, err)
	}
	return gjson.ParseBytes(text)
}

func (m *moduleReader) read() {
	for i, module := range m.json(folder.ModuleList).Array() {
		class, dir := module.Get("type").Str, module.Get("path").Str
		switch kind := path.Ext(class); {
		case !strings.HasPrefix(class, "sentence_transformers."):
			m.fail("its module %.80q is not implemented", class)
		case kind == ".Transformer" && i == 0:
		case kind == ".Pooling" && m.Pooling == 0:
			m.readPooling(dir)
		case kind == ".Dense" && m.Pooling != 0 && !m.Normalize:
			m.readDense(dir)
		case kind == ".Normalize" && m.Pooling != 0:
			m.Normalize = true
		default:
			m.fail("its module %.80q is not implemented in that place", class)
		}
	}
	if m.Pooling == 0 {
		m.fail("it lists no pooling")
	}
	reading, settings := m.json(readingFile), m.json(promptsFile)
	m.Lowercase, m.MaxTokens = reading.Get("do_lower_case").Bool(), int(max(reading.Get("max_seq_length").Int(), 0))
	if longest := m.json("tokenizer_config.json").Get("model_max_length").Num; m.MaxTokens == 0 && longest > 0 && longest < float64(m.Config.Context) {
		m.MaxTokens = int(longest)
	}
	prompts := settings.Get("prompts").Map()
	usual := prompts[settings.Get("default_prompt_name").Str].Str
	m.QueryPrompt, m.PassagePrompt = cmp.Or(prompts["query"].Str, usual), cmp.Or(prompts["document"].Str, prompts["passage"].Str, prompts["corpus"].Str, usual)
}

// poolings are by their names in the later configs and in the earlier.
var poolings = map[string]arch.Pooling{
	"mean": arch.Mean, "cls": arch.First, "lasttoken": arch.Last,
	"pooling_mode_mean_tokens": arch.Mean, "pooling_mode_cls_token": arch.First, "pooling_mode_lasttoken": arch.Last,
}

func (m *moduleReader) readPooling(dir string) {
	name := dir + "/" + folder.Config
	settings, modes := m.json(name), []string(nil)
	for key, value := range settings.ForEach {
		if strings.HasPrefix(key.Str, "pooling_mode_") && value.Bool() {
			modes = append(modes, key.Str)
		}
	}
	for _, mode := range settings.Get("pooling_mode").Array() {
		modes = append(modes, mode.Str)
	}
	switch {
	case !settings.Exists():
		m.fail("its %.80s is missing", name)
	case len(modes) != 1 || poolings[modes[0]] == 0:
		m.fail("the pooling %.80q of its %.80s is not implemented", modes, name)
	default:
		m.Pooling, m.SkipsPrompt = poolings[modes[0]], settings.Get("include_prompt").Type == gjson.False
	}
}

func (m *moduleReader) readDense(dir string) {
	settings := m.json(dir + "/" + folder.Config)
	activation := path.Ext(cmp.Or(settings.Get("activation_function").Str, ".Tanh"))
	if activation != ".Tanh" && activation != ".Identity" || settings.Get("use_residual").Bool() {
		m.fail("the activation or the residual of its module %.80s is not implemented", dir)
	}
	m.Dense = append(m.Dense, arch.Dense{
		Folder: dir, In: int(settings.Get("in_features").Int()), Out: int(settings.Get("out_features").Int()),
		Bias: settings.Get("bias").Type != gjson.False, Tanh: activation == ".Tanh",
	})
	tensors, err := m.readWeights(dir)
	if err != nil {
		m.fail("the weights of its module %.80s cannot be read: %w", dir, err)
	}
	for _, t := range tensors {
		t.Name = dir + "." + t.Name
		t.StoredName, m.dense = t.Name, append(m.dense, t)
	}
}

func (m *moduleReader) readWeights(dir string) ([]*checkpoint.Tensor, error) {
	for _, name := range []string{folder.Weights, folder.TorchWeights} {
		data, err := m.ReadSide(dir + "/" + name)
		if err != nil {
			return nil, err
		} else if data != nil {
			return ReadPlain(&files.Set{Weights: []files.Input{{Path: name, Size: int64(len(data)), Reader: bytes.NewReader(data), Data: data}}})
		}
	}
	return nil, errors.New("it has no " + folder.Weights)
}

// isQwen3Reranker goes by the name, as llama.cpp's converter does, since the config is that of any Qwen3.
func isQwen3Reranker(c *checkpoint.Checkpoint) bool {
	if c.Config.Family.Name != "qwen3" {
		return false
	}
	const name = "qwen3-reranker"
	card, _ := c.ReadSide(folder.ModelCard)
	modules, _ := c.ReadSide(folder.ModuleList)
	return strings.Contains(strings.ToLower(c.Name), name) || bytes.Contains(bytes.ToLower(card), []byte("\n# "+name)) || bytes.Contains(modules, []byte(".LogitScore\""))
}

// readVerdict makes the head's rows for yes and no a matrix of their own. A model that was
// turned into a classifier has their difference.
func readVerdict(c *checkpoint.Checkpoint) {
	width, retrieval := c.Config.Hidden, arch.Qwen3Reranker()
	_ = c.Config.Retrieve(retrieval) // it has no dense layer to disagree with
	var ids []int32
	t, err := c.Tokenizer()
	for _, label := range retrieval.Labels {
		if err == nil {
			ids = append(ids, t.Find(label))
		}
	}
	if err != nil || slices.Contains(ids, tokenizer.NoToken) || int(slices.Max(ids)) >= c.Config.Vocab {
		c.Doubt(checkpoint.Within, "it is a Qwen3 reranker, whose tokenizer has no tokens for yes and no; put its own beside it")
		ids = []int32{0, 0}
	}
	const classifier = "score.weight"
	at := slices.IndexFunc(c.Tensors, func(t *checkpoint.Tensor) bool {
		return t.Name == classifier && t.Weights != nil && slices.Equal(t.Shape, []int{1, width})
	})
	if at >= 0 {
		c.Config.OtherClass = ""
		c.Tensors[at].Assign(arch.Entry{Name: classifier, Place: arch.Place{Role: arch.Pooler, Layer: arch.NoLayer}, Need: arch.Unused})
	}
	rows := checkpoint.Computed(len(ids), width, func(dst []float32, row int) { // only once any adapter is merged
		if clear(dst); at < 0 {
			cmp.Or(c.Find(arch.Head), c.Find(arch.Embedding)).Weights.Slice(int(ids[row]), int(ids[row])+1).Decode(dst)
		} else if row == 0 {
			c.Tensor(classifier).Weights.Slice(0, 1).Decode(dst)
		}
	})
	part := checkpoint.Part{Name: arch.VerdictName, DType: "F32", Shape: []int{len(ids), width}, Bytes: int64(4 * len(ids) * width)}
	c.Tensors = append(c.Tensors, checkpoint.NewTensor(part.Name, part.Shape, "f32", rows, part))
}

// addModules makes the files of sentence-transformers for an embedder that was read from a GGUF.
func addModules(side map[string][]byte, config *arch.Config) {
	r := config.Retrieval
	if r == nil || r.Ranks() {
		return
	}
	var modules []object
	add := func(kind, dir string) {
		modules = append(modules, object{"idx": len(modules), "name": fmt.Sprint(len(modules)), "path": dir, "type": "sentence_transformers.models." + kind})
	}
	add("Transformer", "")
	if add("Pooling", "1_Pooling"); r.Normalize {
		add("Normalize", "2_Normalize")
	}
	for name, content := range map[string]any{
		folder.ModuleList: modules,
		"1_Pooling/" + folder.Config: object{
			"word_embedding_dimension": config.Hidden, "pooling_mode_mean_tokens": r.Pooling == arch.Mean,
			"pooling_mode_cls_token": r.Pooling == arch.First, "pooling_mode_lasttoken": r.Pooling == arch.Last,
		},
		readingFile: object{"max_seq_length": config.LongestText(), "do_lower_case": r.Lowercase},
		promptsFile: object{"prompts": object{"query": r.QueryPrompt, "document": r.PassagePrompt}},
	} {
		side[name] = checkpoint.Marshal(content, "  ")
	}
}
