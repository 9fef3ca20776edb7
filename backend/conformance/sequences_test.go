package conformance

import (
	"fmt"
	"testing"

	"gqtui/internal/nn"
	"gqtui/quant"
)

type step struct{ position, tokens int }

// throughSteps takes each step in two slots, whose states must stay apart.
func (b *bench) throughSteps(steps []step, take func(m *memory, at nn.Cursor, tokens int)) {
	b.stream = b.newStream(true)
	var memories [2]memory
	for _, step := range steps {
		for _, slot := range []int{1, 0} {
			take(&memories[slot], nn.Cursor{Slot: slot, Position: step.position}, step.tokens)
		}
	}
}

func TestAttention(t *testing.T) {
	// A prompt, tokens, growth past a few hundred, a rewind, and a fresh start.
	steps := []step{{0, 7}, {7, 1}, {8, 1}, {9, 250}, {259, 1}, {4, 3}, {7, 1}, {0, 1}, {1, 33}}
	onEachKernel(t, func(b *bench) {
		for _, c := range []struct {
			nn.Attending
			sinks float64 // their spread
		}{
			{nn.Attending{Heads: heads(1, 1, 6, 6), Scale: 10}, 0},
			{nn.Attending{Heads: heads(3, 1, 64, 64), Scale: 0.125}, 2},
			{nn.Attending{Heads: heads(4, 1, 24, 16), Scale: 0.2}, 0},
			{nn.Attending{Heads: heads(4, 2, 20, 20), Scale: 0.3, Window: 5}, 0},
			{nn.Attending{Heads: heads(4, 2, 8, 70), Scale: 0.3, Window: 5}, 200},
			{nn.Attending{Heads: heads(2, 2, 16, 16), Scale: 1, Softcap: 3}, 0},
			{nn.Attending{Heads: heads(4, 2, 8, 12), Scale: 1, Softcap: 2, Window: 40}, 2},
		} {
			a, sinks := c.Attending, grid(nil)
			if c.sinks > 0 {
				var stored quant.Matrix
				stored, sinks = b.encode(b.normal(1, a.Count, c.sinks), quant.BF16)
				a.Sinks = b.load(stored)
			}
			b.throughSteps(steps, func(m *memory, at nn.Cursor, tokens int) {
				q, what := b.normal(tokens, a.Count*a.KeyDim, 1), fmt.Sprintf("Attention %+v at %+v", c, at)
				k, v := b.normal(tokens, a.KeyCount*a.KeyDim, 1), b.normal(tokens, a.KeyCount*a.ValueDim, 1)
				m.write(at.Position, k, v)
				b.expect(what, b.stream.Attention(b.strided(q), b.strided(k), b.strided(v), a, at), m.attend(q, sinks, a, at.Position), exactly)

				// A block that borrows these keys may have only the last few of the queries.
				skip := max(tokens-3, 0)
				q, at.Position = q[skip:].scaled(-1), at.Position+skip
				b.expect("borrowed "+what, b.stream.Attention(b.input(q), nn.None, nn.None, a, at), m.attend(q, sinks, a, at.Position), exactly)
			})
		}
	})
}

func heads(count, keyCount, keyDim, valueDim int) nn.Heads {
	return nn.Heads{Count: count, KeyCount: keyCount, KeyDim: keyDim, ValueDim: valueDim}
}

// A prompt of more than two chunks of a scan, tokens, a whole chunk, and then fresh starts.
var recurrentSteps = []step{{0, 130}, {130, 1}, {131, 1}, {132, 64}, {196, 2}, {0, 1}, {1, 1}, {2, 65}, {0, 3}}

func TestConvolve(t *testing.T) {
	onEachKernel(t, func(b *bench) {
		for _, shape := range []struct{ channels, taps int }{{1, 2}, {37, 3}, {300, 4}} {
			kernel, values := b.weights(shape.channels, shape.taps, quant.BF16)
			b.throughSteps(recurrentSteps, func(m *memory, at nn.Cursor, tokens int) {
				x := b.normal(tokens, shape.channels, 1)
				m.write(at.Position, x)
				b.expect(fmt.Sprintf("Convolve %+v at %+v", shape, at), b.stream.Convolve(b.strided(x), kernel, at), m.convolve(values, at.Position), exactly)
			})
		}
	})
}

func TestScan(t *testing.T) {
	onEachKernel(t, func(b *bench) {
		for _, c := range []struct {
			nn.Heads
			// The mean of each token's decay, and how much of their direction the keys have in common.
			decay, likeness float64
		}{{heads(1, 1, 4, 1), 0.1, 0}, {heads(6, 2, 20, 9), 1e-3, 0}, {heads(3, 1, 8, 70), 4, 0}, {heads(2, 2, 70, 16), 300, 0}, {heads(2, 1, 16, 16), 0, 30}} {
			for _, delta := range []bool{false, true} {
				r := nn.Recurrence{Heads: c.Heads, Delta: delta}
				unit := nn.Normalization{Width: r.KeyDim, GainOffset: nn.InverseRoot(r.KeyDim)}
				b.throughSteps(recurrentSteps, func(m *memory, at nn.Cursor, tokens int) {
					q, v := b.normal(tokens, r.KeyCount*r.KeyDim, 1), b.normal(tokens, r.Count*r.ValueDim, 1)
					k := b.normal(tokens, r.KeyCount*r.KeyDim, 1).affine(1, c.likeness).norm(nil, nil, unit).rounded()
					// Some tokens forget far more than others.
					decays := b.normal(tokens, r.Count, 1).each(func(x float64) float64 { return -c.decay * x * x * x * x / 3 }).rounded()
					rates := b.normal(tokens, r.Count, 2).activate(nn.Sigmoid).rounded()
					m.write(at.Position, q, k, v, decays, rates)
					got := b.stream.Scan(b.strided(q), b.strided(k), b.strided(v), b.strided(decays), b.strided(rates), r, at)
					b.expect(fmt.Sprintf("Scan %+v, delta %v, at %+v", c, delta, at), got, m.scan(r, at.Position), exactly)
				})
			}
		}
	})
}

// Blocks that see a whole sequence take turns in one slot, whatever their shapes.
func TestOneSlotServesSeveralShapes(t *testing.T) {
	onEachDevice(t, func(b *bench) {
		for _, h := range []nn.Heads{heads(2, 2, 8, 8), heads(1, 1, 16, 16), heads(2, 2, 8, 8)} {
			x, gates, r, a := b.normal(5, 16, 1), b.normal(5, h.Count, 1).clamp(-1, 0), nn.Recurrence{Heads: h}, nn.Attending{Heads: h, Scale: 1}
			kernel, values := b.weights(16, 1+h.Count, quant.F32)
			s, at := b.stream, nn.Cursor{}
			b.expect("Attention", s.Attention(b.input(x), b.input(x), b.input(x), a, at), memory{x, x}.attend(x, nil, a, 0), exactly)
			b.expect("Convolve", s.Convolve(b.input(x), kernel, at), memory{x}.convolve(values, 0), exactly)
			b.expect("Scan", s.Scan(b.input(x), b.input(x), b.input(x), b.input(gates), b.input(gates), r, at), memory{x, x, x, gates, gates}.scan(r, 0), exactly)
		}
	})
}

func TestAttentionWithinSpans(t *testing.T) {
	const tokens, text = 150, 37
	a := nn.Attending{Heads: heads(4, 2, 32, 32), Scale: 0.2}
	for at := range tokens {
		a.Spans = append(a.Spans, nn.Span{From: at / text * text, To: min(at/text*text+text, tokens)})
	}
	onEachKernel(t, func(b *bench) {
		b.throughSteps([]step{{0, tokens}}, func(m *memory, at nn.Cursor, _ int) {
			q, k, v := b.normal(tokens, a.Count*a.KeyDim, 1), b.normal(tokens, a.KeyCount*a.KeyDim, 1), b.normal(tokens, a.KeyCount*a.ValueDim, 1)
			m.write(0, k, v)
			b.expect("Attention", b.stream.Attention(b.strided(q), b.strided(k), b.strided(v), a, at), m.attend(q, nil, a, 0), exactly)
		})
	})
}
