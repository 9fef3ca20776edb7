package backend

import (
	"errors"
	"strconv"

	"gqtui/internal/store"
	"gqtui/internal/tune"
	"gqtui/quant"
)

// A shelf keeps a refinement's parts in an entry: each as a file of bytes and a list of what they are.
type shelf struct {
	entry   *store.Entry
	schemes []*quant.Scheme
	result  *refinement
	parts   map[int][]tune.Encoded
}

type shelved struct {
	Tensor, Rows, Cols int
	Global             []float32
	Figures            quant.Figures
}

// planeAlignment lets kernels read a plane as wider numbers.
const planeAlignment = 64

func padding(length int) int { return -length & (planeAlignment - 1) }

func partNames(part int) (list, data string) {
	name := "part" + strconv.Itoa(part)
	return name + ".list", name + ".data"
}

// Save implements the tuner's store.
func (s *shelf) Save(part int, tensors []tune.Encoded) error {
	var list []shelved
	var pieces [][]byte
	for _, t := range tensors {
		list = append(list, shelved{t.Tensor, t.Matrix.Rows, t.Matrix.Cols, t.Matrix.Global, t.Figures})
		for _, plane := range [][]byte{t.Matrix.Data, t.Matrix.Scales, t.Matrix.Biases} {
			pieces = append(pieces, plane, make([]byte, padding(len(plane))))
		}
	}
	listName, dataName := partNames(part)
	if err := s.entry.Write(dataName, pieces...); err != nil {
		return err
	}
	if err := s.entry.Save(listName, list); err != nil {
		return err
	}
	if _, ok := s.read(part); !ok {
		return errors.New("the cache lost what was just written to it; set " + store.DirVariable + " to another folder")
	}
	return nil
}

// Load implements the tuner's store.
func (s *shelf) Load(part int) ([]tune.Encoded, bool) {
	if tensors, ok := s.parts[part]; ok {
		return tensors, true
	}
	return s.read(part)
}

func (s *shelf) read(part int) (tensors []tune.Encoded, ok bool) {
	var list []shelved
	listName, dataName := partNames(part)
	if !s.entry.Load(listName, &list) {
		return nil, false
	}
	mapping, ok := s.entry.Map(dataName)
	if !ok {
		return nil, false
	}
	s.result.mappings = append(s.result.mappings, mapping)
	rest := mapping.Data
	take := func(length int) []byte {
		plane := rest[:length:length]
		rest = rest[length+padding(length):]
		return plane
	}
	for _, t := range list {
		m := quant.Matrix{Scheme: s.schemes[t.Tensor], Rows: t.Rows, Cols: t.Cols, Global: t.Global}
		data, scales, biases := m.Scheme.RowBytes(m.Cols)
		m.Data, m.Scales, m.Biases = take(m.Rows*data), take(m.Rows*scales), take(m.Rows*biases)
		s.result.tensors[t.Tensor] = tune.Encoded{Tensor: t.Tensor, Matrix: m, Figures: t.Figures}
		tensors = append(tensors, s.result.tensors[t.Tensor])
	}
	s.parts[part] = tensors
	return tensors, true
}

func (s *shelf) hasAll(parts []int) bool {
	for _, part := range parts {
		if _, ok := s.Load(part); !ok {
			return false
		}
	}
	return true
}
