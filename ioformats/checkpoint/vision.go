package checkpoint

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gqtui/internal/arch"
)

var (
	towers      = regexp.MustCompile(`^(?:model\.|thinker\.)?(\w*(?:vision|visual|audio|speech|image)\w*|\w*(?:connector|projector)|mlp1|resampler|vpm|apm|aligner)\.`)
	soundTowers = regexp.MustCompile(`audio|speech|apm`)
)

// Tower names the part of a multimodal model that the tensor is in, if that reads images or sound. It is empty for any other.
func (t *Tensor) Tower() string {
	if !t.Model.Multimodal {
		return ""
	}
	if match := towers.FindStringSubmatch(t.Name); match != nil {
		return match[1]
	}
	return ""
}

// Sees reports whether the tensor is part of a vision tower that gqtui understands.
func (t *Tensor) Sees() bool { return t.Entry != nil && t.Entry.Sees }

// HasVision reports whether the model has a vision tower that gqtui understands.
func (c *Checkpoint) HasVision() bool { return c.Config != nil && c.Config.Vision != nil }

// SightErr returns why the model cannot be shown an image, or nil.
func (c *Checkpoint) SightErr() error {
	switch err := c.Runnable(); {
	case err != nil:
		return err
	case c.Config.VisionErr != nil:
		return fmt.Errorf("%s cannot be shown an image: in its vision tower, %w", c.Name, c.Config.VisionErr)
	case c.GGUF != nil:
		return fmt.Errorf("%s cannot be shown an image, as a GGUF has no vision tower; open the model that it was made from", c.Name)
	case !c.HasVision():
		return fmt.Errorf("%s cannot be shown an image, as it has no vision tower", c.Name)
	case c.Config.Vision.Sight.Cut == arch.ExportOnly:
		return fmt.Errorf("gqtui exports the vision tower of %s, and does not run it; try the export in llama.cpp or mlx-vlm", c.Name)
	}
	return nil
}

// applyVision gives the vision tower's tensors their form, or else leaves them all as they are and says why.
func (c *Checkpoint) applyVision() {
	vision := c.Config.Vision
	if vision == nil {
		return
	}
	var stored, others []*Tensor
	for _, t := range c.Tensors {
		// SigLIP's own head is saved with some models, and never run.
		if t.Model = c; t.Entry == nil && t.Tower() != "" && !soundTowers.MatchString(t.Tower()) && !strings.Contains(t.Name, ".head.") {
			stored = append(stored, new(*t))
		} else {
			others = append(others, t)
		}
	}
	tensors, err := assemble(vision, stored)
	if err == nil {
		err = errors.Join(checkVision(vision, tensors), c.readProcessor(vision.Sight))
	}
	if err != nil {
		c.Config.Vision, c.Config.VisionErr = nil, err
		return
	}
	c.Tensors = slices.Concat(others, tensors)
}

func checkVision(vision *arch.Config, tensors []*Tensor) error {
	if at := slices.IndexFunc(tensors, func(t *Tensor) bool { return t.Entry == nil || t.Entry.Need == arch.Uncalled }); at >= 0 {
		return fmt.Errorf("there is no place for tensor %q", tensors[at].StoredName)
	}
	return checkWhole(vision, tensors)
}

func (c *Checkpoint) readProcessor(sight *arch.Sight) error {
	for _, name := range []string{"preprocessor_config.json", "processor_config.json"} {
		text, err := c.ReadSide(name)
		if err == nil && text != nil {
			err = sight.ReadProcessor(text)
		}
		if err != nil {
			return fmt.Errorf("its %s: %w", name, err)
		}
	}
	return nil
}
