package backend

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"gqtui/quant"
)

// A tally gathers the figures of a tensor's tiles, in any order and from any threads.
type tally struct {
	key  Key
	name string
	cols int

	mutex   sync.Mutex
	tiles   []outcome
	missing int
}

type outcome struct {
	done     bool
	firstRow int
	figures  quant.Figures
	err      error
}

func (w *Worker) newTally(e *encoding) *tally {
	return &tally{
		key: e.Key, name: w.checkpoint.Tensors[e.Tensor].Name, cols: e.cols,
		tiles: make([]outcome, e.tiles()), missing: e.tiles(),
	}
}

func (t *tally) has(tile int) bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.tiles[tile].done
}

// add records a tile, and reports whether it was the last one missing.
func (t *tally) add(tile tile) (last bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.tiles[tile.index].done {
		return false
	}
	t.tiles[tile.index] = outcome{true, tile.firstRow, tile.figures, tile.err}
	t.missing--
	return t.missing == 0
}

// sum adds the tiles of a finished tally in order, so that rounding is the same on every run.
func (t *tally) sum() Measured {
	result := Measured{Key: t.key}
	var nonFinite *quant.NonFiniteError
	var first error
	for _, tile := range t.tiles {
		if bad, ok := errors.AsType[*quant.NonFiniteError](tile.err); ok {
			if nonFinite == nil {
				nonFinite = &quant.NonFiniteError{First: tile.firstRow*t.cols + bad.First}
				first = nonFinite
			}
			nonFinite.NaNs += bad.NaNs
			nonFinite.Infs += bad.Infs
		} else if first == nil {
			first = tile.err
		}
		result.Figures.Add(tile.figures)
	}
	if first != nil {
		return Measured{Key: t.key, Err: fmt.Errorf("tensor %q: %w", t.name, first)}
	}
	return result
}

// refusal returns why a finished tally's tensor cannot be written or run, or nil.
func (t *tally) refusal(e *encoding) error {
	for _, tile := range t.tiles {
		if err := e.refusal(tile.err); err != nil {
			return cmp.Or(e.refusal(t.sum().Err), fmt.Errorf("tensor %q: %w", t.name, err))
		}
	}
	return nil
}
