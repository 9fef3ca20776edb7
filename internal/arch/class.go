package arch

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// wrapperClasses are what a config names when a trainer saved the model from inside a wrapper.
var wrapperClasses = []string{"OptimizedModule", "DataParallel", "DistributedDataParallel", "FullyShardedDataParallel", "PeftModel", "PeftModelForCausalLM"}

// IsWrapperClass reports whether a class's name is one that no runtime knows, for a model that they do.
func IsWrapperClass(class string) bool {
	return slices.Contains(wrapperClasses, class) || strings.HasPrefix(class, "FSDP")
}

// generatesText reports whether a class is one of the families', or the body of one, whose head is then implied.
func generatesText(class string) bool {
	class = strings.TrimPrefix(class, "FSDP")
	return slices.ContainsFunc(families, func(f *Family) bool {
		return isKindOf(class, f.Class) || slices.ContainsFunc(f.wrappers, func(w wrapper) bool { return isKindOf(class, w.class) })
	})
}

var classEnding = regexp.MustCompile(`(?i)(ForCausalLM|LMHeadModel|ForConditionalGeneration|(Text)?Model)$`)

const classifying = "ForSequenceClassification"

// preTraining finds the classes of an encoder that sentence-transformers takes for an embedder.
var preTraining = regexp.MustCompile(`(ForMaskedLM|ForPreTraining)$`)

func isKindOf(class, known string) bool {
	return classEnding.MatchString(class) && strings.EqualFold(classEnding.ReplaceAllString(class, ""), classEnding.ReplaceAllString(known, ""))
}

// readClasses notes a class that does something else with the layers, and code that replaces them.
func (c *Config) readClasses(config gjson.Result) {
	for _, class := range config.Get("architectures").Array() {
		k, classifies := c.variant.(interface{ labels() []string })
		switch {
		case classifies && strings.HasSuffix(class.Str, classifying):
			c.Retrieval = &Retrieval{Pooling: First, Labels: k.labels()}
			c.build()
		case c.Family.encodes && preTraining.MatchString(class.Str):
		case !generatesText(class.Str) && !slices.Contains(wrapperClasses, class.Str):
			c.OtherClass = class.Str
		}
		c.BodyOnly = strings.HasSuffix(class.Str, "Model") && !strings.HasSuffix(class.Str, "HeadModel")
	}
	for auto, reference := range config.Get("auto_map").Map() {
		if class := reference.Str[strings.LastIndexByte(reference.Str, '.')+1:]; (auto == "AutoModel" || auto == "AutoModelForCausalLM") && !generatesText(class) {
			c.Unread = append(c.Unread, "auto_map."+auto+" = "+reference.Raw)
		}
	}
	if file := config.Get("model_file"); file.Str != "" { // mlx-lm's form of the same
		c.Unread = append(c.Unread, "model_file = "+file.Raw)
	}
}

// Class returns the name by which runtimes know the model.
func (c *Config) Class() string {
	if c.wrapper != nil {
		return c.wrapper.class
	}
	return c.Family.Class
}

// IsMultimodal reports whether the language model is part of a larger one.
func (c *Config) IsMultimodal() bool { return c.wrapper != nil }
