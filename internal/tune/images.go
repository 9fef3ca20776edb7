package tune

import (
	"context"
	"slices"

	"gqtui/internal/arch"
	"gqtui/internal/llm"
	"gqtui/internal/nn"
	"gqtui/internal/simd"
	"gqtui/internal/vision"
)

// With images, the language model's first passages begin with an image and what the model says of it.
// Their gradients at the image then tell a calibration of the vision tower which of its errors matter.

// An album is the images of a calibration, each as one tile.
type album struct {
	tiles []nn.Sequence
	// Of the first few: where they lie in their passages, and how many tokens describe each.
	positions [][]int
	described []int
}

// work counts as calibrating's progress does.
func (a *album) work(tower *arch.Config) (total int) {
	for i, tile := range a.tiles {
		if total += len(tile.Tokens) * 2 * tower.Layers; i < len(a.positions) {
			total += len(tile.Tokens) * (3*tower.Layers + headWork)
		}
	}
	return total
}

// glancePatches returns about how many patches the vision tower reads of each image.
func (p *Pipeline) glancePatches() int {
	s := p.options.Checkpoint.Config.Vision.Sight
	if s.Cut == arch.Whole {
		return vision.GlanceTokens * s.Merge * s.Merge
	}
	return s.Side * s.Side
}

// imageCounts returns how many images the vision tower surveys at most, and how many of those are also taken backwards.
func (p *Pipeline) imageCounts() (surveyed, probed int) {
	surveyed = max(p.sequences*p.length/p.glancePatches(), 2)
	return surveyed, min(surveyed, p.probes, max(2*p.probes*p.length/p.glancePatches(), 2))
}

// illustrate returns the corpus with images in its first passages.
func (j *job) illustrate(ctx context.Context, corpus Corpus, paths []string) (Corpus, *album, error) {
	model, err := j.loadWhole()
	if err != nil {
		return nil, nil, err
	}
	surveyed, probed := j.imageCounts()
	shuffle(j.random(forSets), paths)
	a, device := new(album), j.options.Device.WithThreads(j.options.Threads)
	corpus, j.layouts = slices.Clone(corpus), make([]nn.Layout, len(corpus))
	for i, path := range paths[:min(len(paths), surveyed)] {
		view, err := vision.Look(j.options.Checkpoint, path, true)
		if err != nil {
			return nil, nil, err
		}
		if a.tiles = append(a.tiles, view.Tiles[0]); i >= min(probed, len(corpus)) {
			continue
		}
		request, err := view.Describe()
		if err != nil {
			return nil, nil, err
		}
		answer, err := model.Answer(ctx, device, request)
		if err != nil {
			return nil, nil, err
		}
		told := slices.Concat(request.Prompt, answer)
		corpus[i] = append(told, corpus[i][min(len(told), len(corpus[i])):]...)
		j.layouts[i], _ = model.See(ctx, device, false, request.Picture) // it has just seen this one
		a.positions, a.described = append(a.positions, request.Picture.Positions), append(a.described, len(answer)+1)
	}
	return corpus, a, nil
}

func (j *job) loadWhole() (*llm.Model, error) {
	byPath, err := llm.Tensors(j.options.Checkpoint, true)
	tensors := map[string]llm.Tensor{}
	for path, t := range byPath {
		if err == nil {
			var loaded llm.Tensor
			loaded.Weights, err = j.options.Device.Load(t.Weights)
			tensors[path] = loaded
		}
	}
	return llm.NewModel(j.config, tensors), err
}

// isPictured reports whether what a position predicts is part of an image, or follows from one of its tokens.
func isPictured(layout nn.Layout, at int) bool {
	return slices.ContainsFunc(layout.Features[min(at, len(layout.Features)):min(at+2, len(layout.Features))], func(row []float32) bool { return row != nil })
}

// keepImageGradients takes those at the first layer's input. They are scaled so that the tower is priced for each token of a description.
func (c *calibrator) keepImageGradients(a *album) {
	patches, described, width := 0, 0, c.tower.Layers[0].In()
	for i, count := range a.described {
		patches, described = patches+len(a.tiles[i].Tokens), described+count
	}
	c.ImageGradients = make([][]float32, len(a.positions))
	for i, positions := range a.positions {
		for _, at := range positions {
			c.ImageGradients[i] = append(c.ImageGradients[i], c.states[i][at*width:][:c.tower.Hidden]...)
		}
		simd.Scale(c.ImageGradients[i], c.ImageGradients[i], sqrt(float32(patches)/float32(described)))
	}
}

// turnToVision has a job go on with the vision tower. That is never rescaled, and is soon done again after a stop.
func (j *job) turnToVision() {
	own := *j.Pipeline
	own.options.Rescale = false
	j.Pipeline, j.off = &own, true
	j.take(j.config.Vision)
}

func (c *calibrator) calibrateVision(a *album) error {
	text := c.Corpus
	defer func() { c.Corpus = text }()
	c.turnToVision()
	c.Corpus, c.layouts = apart(a.tiles)
	c.probes, c.Probed, c.Surveyed, c.narrow = len(a.positions), 0, 0, false
	if err := c.probe(); err != nil {
		return err
	}
	return c.survey()
}
