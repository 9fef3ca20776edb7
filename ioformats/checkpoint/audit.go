package checkpoint

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"gqtui/internal/arch"
	"gqtui/ioformats/folder"
)

// audit enters in the ledger whatever a model of a known family holds beyond its family's table, or lacks of it.
// It drops the config if the tensors disagree with it.
func (c *Checkpoint) audit() {
	for _, key := range c.Config.Unread {
		c.Doubt(Within, "its config has %s, which is not implemented for %s; if the model does not use it, remove that key", key, c.Config.Family.Name)
	}
	if class := c.Config.OtherClass; class != "" {
		c.Doubt(Beside, "it is a %.80q, and only %s is implemented; if it is that, say so under architectures in %s", class, c.Config.Class(), folder.Config)
	}
	c.auditExtras()
	c.auditDrafts()
	err := checkWhole(c.Config, slices.DeleteFunc(slices.Clone(c.Tensors), (*Tensor).Sees))
	if err == nil {
		return
	}
	// A classifier or an embedder is whole without a head.
	reach := Broken
	if missing, _ := errors.AsType[missingError](err); len(missing) == 1 && missing[0] == c.Config.Entry(arch.Head).Name && (c.isEmbedder() || c.Config.BodyOnly) {
		reach = Beside
	} else if errors.Is(err, errNoScales) {
		reach = Within
	}
	c.Doubt(reach, "%v; use the weights and the config that were saved together", err)
	c.Config, c.ConfigErr = nil, fmt.Errorf("%s: %w", c.Path, err)
}

// isEmbedder reports whether the model reads a text to give a vector or a label.
func (c *Checkpoint) isEmbedder() bool {
	return c.Config.OtherClass != "" || c.Config.Retrieval != nil || c.Side[folder.ModuleList] != nil
}

var errNoScales = errors.New("no scales, so its weights are unknown")

// A missingError lists the tensors that a config calls for in vain.
type missingError []string

func (e missingError) Error() string {
	return "the config calls for tensor " + Some(e) + ", which is missing"
}

// checkWhole reports the first tensor that disagrees with a config, or else those that are missing.
func checkWhole(config *arch.Config, tensors []*Tensor) error {
	var missing missingError
	present := map[string]*Tensor{}
	for _, t := range tensors {
		switch {
		case t.Entry == nil || t.Entry.Need != arch.Run:
		case t.Weights == nil:
			return fmt.Errorf("tensor %q is %s with %w", t.StoredName, t.Scheme, errNoScales)
		case !t.FitsEntry():
			return fmt.Errorf("tensor %q has shape %v, but the config implies %v", t.StoredName, t.Shape, t.wantedShape())
		case present[t.Entry.Path] != nil:
			return fmt.Errorf("%q and %q are the same tensor", present[t.Entry.Path].StoredName, t.StoredName)
		default:
			present[t.Entry.Path] = t
		}
	}
	for _, entry := range config.Tensors() {
		if present[entry.Path] == nil {
			missing = append(missing, entry.Name)
		}
	}
	if missing != nil {
		return missing
	}
	return nil
}

// FitsEntry reports whether the tensor is one of a family's, in the shape that its config implies.
func (t *Tensor) FitsEntry() bool {
	return t.Entry != nil && (t.Origin != nil || t.Spelling.Apart) && slices.Equal(t.Shape, t.Entry.Shape)
}

func (t *Tensor) wantedShape() []int {
	if t.Origin == nil && !t.Spelling.Apart {
		return t.Spelling.Shape
	}
	return t.Entry.Shape
}

// auditDrafts counts the layer that predicts further tokens, if it is whole. Fine-tunes often lose it.
// That, and any other tensor that is not run and does not fit, is then of no use to a runtime.
func (c *Checkpoint) auditDrafts() {
	present := map[string]bool{}
	for _, t := range c.Tensors {
		if t.FitsEntry() && t.Weights != nil {
			present[t.Entry.Path] = true
		}
	}
	wanted := c.Config.DraftTensors()
	if len(wanted) > 0 && !slices.ContainsFunc(wanted, func(e *arch.Entry) bool { return !present[e.Path] }) {
		c.Config.Drafts = 1
	}
	for _, t := range c.Tensors {
		if t.Entry != nil && t.Entry.Need == arch.Idle && (!present[t.Entry.Path] || t.Layer >= c.Config.Layers+c.Config.Drafts) {
			t.Entry.Need = arch.Unused
		}
	}
}

var cacheScales = regexp.MustCompile(`\.(k|v|kv|q|prob)_(scale|zero_point)$`)

// IsCacheScale reports whether the tensor only serves to quantize the attention cache, in a runtime that is told to.
func (t *Tensor) IsCacheScale() bool { return t.Count() == 1 && cacheScales.MatchString(t.Name) }

// auditExtras sorts the tensors that the config does not call for.
func (c *Checkpoint) auditExtras() {
	var biases []string
	unknown := map[Reach][]string{}
	for _, t := range c.Tensors {
		switch {
		case t.Entry != nil && t.Entry.Need != arch.Uncalled, t.Tower() != "" && c.Config.IsMultimodal():
		case t.Entry != nil && t.isZero():
			t.Spare = "a bias of zeros, which the config does not call for"
		case t.Entry != nil:
			biases = append(biases, t.StoredName)
		case t.IsCacheScale():
			t.Spare = "a scale for the attention cache, which the export does not quantize"
		case c.isInLayers(t.Name):
			unknown[Within] = append(unknown[Within], t.StoredName)
		default:
			unknown[Beside] = append(unknown[Beside], t.StoredName)
		}
	}
	if biases != nil && c.GGUF != nil { // llama.cpp adds any bias that it finds
		c.Doubt(Beside, "no %s can call for its biases %s", folder.Config, Some(biases))
	} else if biases != nil {
		c.Doubt(Broken, "the biases %s are not zero, and its config does not call for them; "+
			"if the model uses them, set attention_bias or mlp_bias in %s, and else remove them", Some(biases), folder.Config)
	}
	for _, reach := range []Reach{Within, Beside} {
		if names := unknown[reach]; names != nil {
			c.Doubt(reach, "%s has no place for tensor %s; if the model does not use that, save it without", c.Config.Family.Name, Some(names))
		}
	}
}

func (c *Checkpoint) isInLayers(name string) bool {
	layer := arch.Classify(name).Layer
	return layer != arch.NoLayer && layer < c.Config.Layers
}

func (t *Tensor) isZero() bool {
	isOther := func(value float32) bool { return value != 0 }
	return len(t.Parts) > 0 && !slices.ContainsFunc(t.Parts, func(p Part) bool { return !p.IsFloat() || slices.ContainsFunc(p.Floats(), isOther) })
}
