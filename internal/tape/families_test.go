package tape_test

import (
	"fmt"
	"slices"
	"testing"

	"gqtui/internal/nn"
	"gqtui/internal/tape"
	"gqtui/internal/tape/tapetest"
	"gqtui/internal/testmodel"
)

// tokens are more than the test models' windows hold.
var tokens = []int32{257, 5, 299, 0, 41, 41, 7, 180, 66, 3}

func TestGradientsOfEveryFamily(t *testing.T) {
	for _, family := range testmodel.Writers() {
		t.Run(family.Name, func(t *testing.T) {
			b := newBench(t)
			p := tapetest.Pass(t, b, testmodel.Family(family).Dir(t), len(tokens))
			b.checkLookups(p)
			for i, block := range p.Tower.Residuals() {
				// Small inputs keep the residual stream's own share from hiding the block's, which follows a norm.
				b.checkSlopes(fmt.Sprintf("block %d, a %T", i, block.Block), b.normal(len(tokens), block.In, 0, 0.1), func(x nn.Array) (y, by nn.Array) {
					return p.Run(nn.Layer{block}, x), x
				})
			}
			b.checkSlopes("the head", b.normal(len(tokens), p.Tower.Hidden, 0, 1), func(x nn.Array) (y, by nn.Array) { return p.Logits(x), x })
		})
	}
}

// A substitute looks up other values for one table.
type substitute struct {
	*bench
	table  nn.Weights
	values nn.Array
}

func (s substitute) Embed(table nn.Weights, ids []int32) nn.Array {
	y := s.bench.Embed(table, ids)
	if table == s.table {
		s.View(y).CopyFrom(s.View(s.values))
	}
	return y
}

func (b *bench) checkLookups(p *nn.Pass) {
	b.t.Helper()
	embedding := p.Tower.Embedding
	tables := []*nn.Param{embedding.Tokens}
	if embedding.Positions != nil {
		tables = append(tables, embedding.Positions)
	}
	if embedding.PerLayer != nil {
		tables = append(tables, embedding.PerLayer.Table)
	}
	for _, table := range tables {
		b.checkSlopes(table.Path, b.normal(len(tokens), table.Cols(), 0, 0.1), func(x nn.Array) (y, by nn.Array) {
			own := *p
			own.Stream = substitute{b, p.Weights[table.Path], x}
			y = own.Start(tokens)
			return y, b.Lookups[slices.IndexFunc(b.Lookups, func(use *tape.Use) bool { return use.Path == table.Path })].Y
		})
	}
}
