package target

import (
	"fmt"

	"gqtui/internal/arch"
	"gqtui/ioformats/checkpoint"
)

// A runtime is how a target's exports are run.
type runtime interface {
	cacheBytes(c *checkpoint.Checkpoint, context int) int64
	commands(e Contents, files []string) []Command
	notes(e Contents) []string
	speedTables() []*SpeedTable
	usual() []string
	presetsSpare(t *checkpoint.Tensor) bool
}

// The commands for a model that sees ask this of this.
const describeIt, anyImage = "Describe this picture.", "picture.jpg"

// A Command runs an export.
type Command struct {
	Runtime string `json:"runtime"`
	Line    string `json:"line"`
}

// CacheBytes returns the attention cache and the recurrent state that the runtime allocates for a context.
func (g *Target) CacheBytes(c *checkpoint.Checkpoint, context int) int64 {
	if c.Config == nil || context == 0 || c.Config.BothWays { // an encoder keeps none
		return 0
	}
	return g.cacheBytes(c, context)
}

// Commands returns the ways to run the files that were written. There are none for an export that no runtime takes as it is.
func (e Contents) Commands(files []string) []Command {
	if e.Checkpoint.Config == nil {
		return nil
	}
	return e.Target.commands(e, files)
}

// Warnings name the parts of the model that the export lacks although nobody asked for that. They are for before the export.
func (e Contents) Warnings() []string {
	if e.Target != GGUF {
		return nil
	}
	return towerNotes(e)
}

// Notes returns what the user must know about the export.
func (e Contents) Notes() []string {
	c, notes := e.Checkpoint, e.Target.notes(e)
	if c.Lone || c.GGUF != nil && c.Config == nil && e.Target.translates(c) {
		notes = append(notes, "The export is only a set of tensors, with no model around them, so no runtime can load it as a model.")
	}
	return notes
}

func windowNotes(model *arch.Config, runtime string, keepsWindows bool) []string {
	if context := model.RightContext(keepsWindows); context < model.Context {
		return []string{fmt.Sprintf("%s has no sliding window for this family, so the export is for contexts of up to %d tokens.", runtime, context)}
	}
	return nil
}

// stateBytes counts every layer's keys and values, of so many bytes each, given how many tokens a layer with
// some window keeps. Every runtime holds the states of recurrences in F32.
func stateBytes(model *arch.Config, valueBytes int64, tokens func(window int) int) (bytes int64) {
	for _, layer := range model.Tower.Layers {
		f := layer.Footprint()
		bytes += valueBytes*int64(tokens(f.Window))*int64(f.Cached) + 4*int64(f.State)
	}
	return bytes
}

// cachePage is the tokens that llama.cpp and mlx-lm round a cache up to.
const cachePage = 256
