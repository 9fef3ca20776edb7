package llm

import (
	"context"
	"math"
	"slices"

	"gqtui/internal/arch"
	"gqtui/internal/nn"
	"gqtui/internal/simd"
)

// PassageLength is the length of the chunks that a Probe takes its passages from.
const PassageLength = 128

const (
	mostPassages  = 8
	partPassages  = 2         // how many passages the KL of one part is measured on
	probeBudget   = 256 << 20 // bytes kept for the passages, unless two take more
	stepsInOneNat = 2048      // the reference's logits are kept in 16 bits, down to 32 nats under the top
)

// A Probe estimates, again and again, the KL of changing versions of one model
// on a few short passages, or the damage that stands for it in an embedder. It keeps the reference's logits, and each layer's
// input so that it can restart at the first layer that has changed. It serves one
// goroutine at a time, and stays usable after a cancelled call.
type Probe struct {
	device   nn.Device
	config   *arch.Config
	passages []*passage
	parts    map[identity]float64 // the KL with only that layer changed
	settled  []float64            // by token, of the last model that was scored on every passage

	logits, reference []float32
}

type passage struct {
	nn.Sequence
	outputs   [][]float32 // the reference's, in a tower with a projector
	logits    []uint16    // the reference's, as distances under each row's top
	reference trail
	latest    trail
	kl        []float64 // of latest, by token; nil if it is unfinished
	agreed    int       // at how many of those tokens it ranks the reference's choice first
}

// A trail is what some model computed on a passage, as far as it went.
type trail struct {
	ends   identity
	layers []identity
	states [][]float32 // the embedding's output, then each layer's; never changed once made
}

// NewProbe picks passages spread evenly over the chunks.
func NewProbe(device nn.Device, config *arch.Config, chunks []nn.Sequence) *Probe {
	length := len(chunks[0].Tokens)
	bytes := length/2*config.Vocab*2 + length*config.Hidden*4
	for _, layer := range config.Tower.Layers {
		bytes += length * layer.In() * 4
	}
	count := min(max(probeBudget/bytes, partPassages), mostPassages, len(chunks))
	p := &Probe{device: device, config: config, parts: map[identity]float64{}}
	for i := range count {
		p.passages = append(p.passages, &passage{Sequence: chunks[i*len(chunks)/count]})
	}
	return p
}

// Passages returns how many passages there are.
func (p *Probe) Passages() int { return len(p.passages) }

// KL estimates a model's mean KL from the first count passages, and returns the number of tokens scored. Once some model has
// been scored on all, the estimate is its figure plus the change on those passages, so that an edit moves it the right way.
func (p *Probe) KL(ctx context.Context, reference, model *Model, count int) (Figure, int, error) {
	var all []float64
	var ends []int
	for i, at := range p.passages[:count] {
		if err := p.prepare(ctx, reference, i); err != nil {
			return Figure{}, 0, err
		}
		if at.latest.rewind(model); at.kl == nil || len(at.latest.layers) < len(model.layers) {
			var err error
			if at.kl, at.agreed, err = p.score(ctx, at, model, &at.latest); err != nil {
				return Figure{}, 0, err
			}
		}
		all, ends = append(all, at.kl...), append(ends, len(all)+len(at.kl))
	}
	if count == len(p.passages) {
		p.settled = all
	} else if p.settled != nil {
		kl := clustered(differences(all, p.settled), ends)
		if kl.Value += mean(p.settled).Value; kl.Value > 0 && mean(all).Value > 0 {
			return kl, len(all), nil
		}
	}
	return clustered(all, ends), len(all), nil
}

// Top1 returns how often the model that was last scored on every passage makes the reference's first choice. It is 0 for an embedder.
func (p *Probe) Top1() (share float64) {
	for i := 0; i < len(p.passages) && p.config.Retrieval == nil; i++ {
		share += float64(p.passages[i].agreed) / float64(len(p.settled))
	}
	return share
}

// MeasurePart finds the KL of the reference with one layer taken from the model.
// For arch.NoLayer it takes the embedding, the final norm and the head.
func (p *Probe) MeasurePart(ctx context.Context, reference, model *Model, layer int) error {
	mixed := &Model{config: p.config, ends: model.ends, layers: slices.Clone(reference.layers)}
	if layer != arch.NoLayer {
		mixed.ends, mixed.layers[layer] = reference.ends, model.layers[layer]
	}
	var all []float64
	for i, at := range p.passages[:min(partPassages, len(p.passages))] {
		if err := p.prepare(ctx, reference, i); err != nil {
			return err
		}
		branch := at.reference.clone()
		branch.rewind(mixed)
		kl, _, err := p.score(ctx, at, mixed, &branch)
		if err != nil {
			return err
		}
		all = append(all, kl...)
	}
	p.parts[model.layer(layer).identity] = mean(all).Value
	return nil
}

// PartKL returns what MeasurePart found for this part of any model, or 0 for one like the reference's.
func (p *Probe) PartKL(reference, model *Model, layer int) (kl float64, ok bool) {
	part := model.layer(layer).identity
	kl, ok = p.parts[part]
	return kl, ok || part == reference.layer(layer).identity
}

// prepare runs the reference on a passage, once.
func (p *Probe) prepare(ctx context.Context, reference *Model, index int) error {
	at := p.passages[index]
	if at.logits != nil || at.outputs != nil {
		return nil
	}
	var logits []uint16
	var outputs [][]float32
	err := p.follow(ctx, at, reference, &at.reference, func(row []float32) error {
		if p.config.Retrieval != nil {
			outputs = append(outputs, row)
			return nil
		}
		logits = slices.Grow(logits, len(at.Tokens)/2*len(row)-len(logits))
		top := row[simd.ArgMax(row)]
		for _, logit := range row {
			logits = append(logits, uint16(min((top-logit)*stepsInOneNat+0.5, math.MaxUint16)))
		}
		return nil
	})
	if err != nil {
		return err
	}
	at.logits, at.outputs, at.latest, at.kl = logits, outputs, at.reference.clone(), make([]float64, len(outputs)+len(logits)/p.config.Vocab)
	if at.agreed = len(at.kl); index >= partPassages {
		at.reference = trail{}
	}
	return nil
}

// score returns a model's KL for each scored token of a passage, and at how many its first choice is the reference's.
func (p *Probe) score(ctx context.Context, at *passage, model *Model, t *trail) (kls []float64, agreed int, err error) {
	p.reference = simd.Resize(p.reference, p.config.Vocab)
	err = p.follow(ctx, at, model, t, func(row []float32) error {
		if r := p.config.Retrieval; r != nil {
			kls = append(kls, damage(r, at.outputs[len(kls)], row))
			return nil
		}
		for i, distance := range at.logits[len(kls)*len(row):][:len(row)] {
			p.reference[i] = float32(distance) * (-1.0 / stepsInOneNat)
		}
		if p.reference[simd.ArgMax(row)] == 0 {
			agreed++
		}
		kl, err := divergence(p.reference, row)
		kls = append(kls, kl)
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	return kls, agreed, nil
}

// follow extends a trail through the model's remaining layers, and visits the logits of the passage's second half, or a projector's outputs.
func (p *Probe) follow(ctx context.Context, at *passage, model *Model, t *trail, visit func(row []float32) error) error {
	pass := newPass(p.device, p.config, false, len(at.Tokens))
	defer pass.Close()
	pass.Layout = at.Layout
	if err := t.extend(ctx, pass, model, at.Tokens); err != nil {
		return err
	}
	if p.config.Retrieval != nil {
		outputs, err := pass.outputs(model.ends, pass.Input(t.states[len(t.layers)], p.config.Hidden))
		for i := 0; i < len(outputs) && err == nil; i++ {
			err = visit(outputs[i])
		}
		return err
	}
	scored := len(at.Tokens) / 2
	p.logits = simd.Resize(p.logits, logitBatch*p.config.Vocab)
	rows := Logits{pass: pass, ends: model.ends, hidden: t.states[len(t.layers)][(len(at.Tokens)-scored)*p.config.Hidden:], buffer: p.logits}
	for range scored {
		row, err := rows.Next()
		if err != nil {
			return err
		}
		if err := visit(row); err != nil {
			return err
		}
	}
	return nil
}

func (t *trail) clone() trail { return trail{t.ends, slices.Clone(t.layers), slices.Clone(t.states)} }

// rewind drops what the model would compute differently.
func (t *trail) rewind(model *Model) {
	if len(t.states) == 0 || t.ends != model.ends.identity {
		*t = trail{}
		return
	}
	same := 0
	for same < len(t.layers) && t.layers[same] == model.layers[same].identity {
		same++
	}
	t.layers, t.states = t.layers[:same], t.states[:same+1]
}

func (t *trail) extend(ctx context.Context, pass *pass, model *Model, tokens []int32) error {
	if err := CheckTokens(tokens, model.config.Vocab); err != nil {
		return err
	}
	layers := model.config.Tower.Layers
	if pass.Count, pass.Alone = len(tokens), true; len(t.states) == 0 {
		state := make([]float32, len(tokens)*layers[0].In())
		if err := pass.Eval(pass.embed(model, tokens), state); err != nil {
			return err
		}
		t.ends, t.states = model.ends.identity, [][]float32{state}
	}
	for layer := len(t.layers); layer < len(model.layers); layer++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		state := make([]float32, len(tokens)*layers[layer].Out())
		if err := pass.Eval(pass.layer(model, layer, pass.Input(t.states[layer], layers[layer].In())), state); err != nil {
			return err
		}
		t.layers, t.states = append(t.layers, model.layers[layer].identity), append(t.states, state)
	}
	return nil
}
