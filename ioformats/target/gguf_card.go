package target

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"gqtui/internal/tokenizer"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/files"
	"gqtui/ioformats/folder"
	"gqtui/ioformats/gguf"
	"gqtui/ioformats/hub"
)

// A card is the YAML at the head of a model's README.md.
type card map[string]yaml.Node

// readCard lays an adapter's card over its base's. One that cannot be read says nothing, as to the hub.
func readCard(c *checkpoint.Checkpoint) card {
	const longest = 1 << 20
	merged := card{}
	for _, read := range []files.SideFile{c.Side[folder.ModelCard], c.AdapterCard} {
		if read == nil {
			continue
		}
		text, _ := read()
		head, opens := bytes.CutPrefix(bytes.TrimSpace(text), []byte("---"))
		head, _, closes := bytes.Cut(head, []byte("\n---"))
		var own card
		if opens && closes && len(head) <= longest && yaml.Unmarshal(bytes.ReplaceAll(head, []byte("\t"), []byte("  ")), &own) == nil {
			if own.texts("license") != nil { // its name and link go with it
				maps.DeleteFunc(merged, func(key string, _ yaml.Node) bool { return strings.HasPrefix(key, "license") })
			}
			maps.Copy(merged, own)
		}
	}
	return merged
}

// texts gathers the values of some keys, each a scalar or a list.
func (c card) texts(keys ...string) (texts []string) {
	for _, key := range keys {
		node := c[key]
		for _, item := range append([]*yaml.Node{&node}, node.Content...) {
			if node.Kind != yaml.MappingNode && item.Kind == yaml.ScalarNode && item.Tag != "!!null" && item.Value != "" {
				texts = append(texts, item.Value)
			}
		}
	}
	return texts
}

// publicTags leaves out those into which a trainer writes its own paths, as exports get published.
func publicTags(tags []string) []string {
	return slices.DeleteFunc(tags, func(tag string) bool { return strings.HasPrefix(tag, "base_model:") })
}

// InheritedCard returns the keys of a model's card that hold for its quantizations too.
func InheritedCard(c *checkpoint.Checkpoint) map[string]any {
	card, fields := readCard(c), map[string]any{}
	for _, key := range []string{"license", "license_name", "license_link", "pipeline_tag"} {
		if texts := card.texts(key); texts != nil {
			fields[key] = texts[0]
		} else if c.GGUF != nil && c.GGUF.Metadata.Text("general."+strings.Replace(key, "_", ".", 1)) != "" {
			fields[key] = c.GGUF.Metadata.Text("general." + strings.Replace(key, "_", ".", 1))
		}
	}
	if languages := card.texts("languages", "language"); languages != nil {
		fields["language"] = languages
	}
	ofOtherFiles := []string{"safetensors", "onnx", "transformers.js", "pytorch", "gguf", "mlx", "openvino"}
	fields["tags"] = slices.DeleteFunc(publicTags(card.texts("tags")), func(tag string) bool { return slices.Contains(ofOtherFiles, tag) })
	return fields
}

// describeOrigin writes the general keys that llama.cpp's converter takes from a card.
func describeOrigin(c *checkpoint.Checkpoint, metadata *gguf.Metadata) {
	card := readCard(c)
	for _, key := range [][2]string{
		{"license", "license"}, {"license.name", "license_name"}, {"license.link", "license_link"}, {"author", "author"}, {"author", "model_creator"},
		{"organization", "organization"}, {"version", "version"}, {"description", "description"}, {"source.url", "url"}, {"source.doi", "doi"},
	} {
		if texts := card.texts(key[1]); texts != nil {
			metadata.Set("general."+key[0], strings.Join(texts, ","))
		}
	}
	if tags := publicTags(card.texts("tags", "pipeline_tag")); len(tags) > 0 {
		metadata.Set("general.tags", tags)
	}
	if languages := card.texts("languages", "language"); languages != nil {
		metadata.Set("general.languages", languages)
	}
	bases := card.texts("base_model")
	if c.Base != "" {
		bases = []string{c.Base}
	}
	describeRepositories(metadata, "general.base_model.", "https://huggingface.co/", bases)
	describeRepositories(metadata, "general.dataset.", "https://huggingface.co/datasets/", card.texts("datasets"))
}

func describeRepositories(metadata *gguf.Metadata, prefix, site string, ids []string) {
	const most = 100
	ids = slices.DeleteFunc(ids, files.IsLocal)
	for i, id := range ids[:min(len(ids), most)] {
		id = hub.Repository(id)
		owner, name, _ := strings.Cut(id, "/")
		metadata.Set(prefix+"count", uint32(i+1))
		metadata.Set(fmt.Sprint(prefix, i, ".name"), name)
		metadata.Set(fmt.Sprint(prefix, i, ".organization"), owner)
		metadata.Set(fmt.Sprint(prefix, i, ".repo_url"), site+id)
	}
}

// samplingKeys pair the keys under general.sampling with generation_config.json's.
var samplingKeys = []struct {
	gguf, config string
	isWhole      bool
}{
	{"temp", "temperature", false}, {"top_k", "top_k", true}, {"top_p", "top_p", false}, {"min_p", "min_p", false},
	{"penalty_repeat", "repetition_penalty", false}, {"penalty_repeat", "penalty_repeat", false}, {"penalty_last_n", "penalty_last_n", true},
	{"xtc_probability", "xtc_probability", false}, {"xtc_threshold", "xtc_threshold", false},
	{"mirostat", "mirostat", true}, {"mirostat_tau", "mirostat_tau", false}, {"mirostat_eta", "mirostat_eta", false},
}

// describeSampling writes the settings that the model's authors recommend, which llama.cpp then starts from.
func describeSampling(c *checkpoint.Checkpoint, metadata *gguf.Metadata) error {
	text, err := c.ReadSide(tokenizer.GenerationFile)
	for _, key := range samplingKeys {
		switch value := gjson.GetBytes(text, key.config); {
		case value.Type != gjson.Number:
		case key.isWhole:
			metadata.Set("general.sampling."+key.gguf, int32(value.Int()))
		default:
			metadata.Set("general.sampling."+key.gguf, float32(value.Num))
		}
	}
	return err
}
