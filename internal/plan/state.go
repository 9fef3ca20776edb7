package plan

import (
	"bytes"
	"compress/zlib"
	"errors"
	"io"
	"math"
	"path/filepath"
	"slices"
	"sync"

	"gqtui/ioformats/checkpoint"
)

// A State is a plan as saved work holds it. Unlike a recipe it names every tensor's
// scheme, so it is quick to make and stays true when a preset changes, but it suits only one model.
type State struct {
	Recipe  string   `json:"recipe"` // with no rules
	Schemes []string `json:"schemes"`
	// Choices has a byte for each tensor, its place in Schemes, and is compressed.
	Choices []byte `json:"choices"`
	// Assembled says that those are the tensors of a family that the first release lacked, and not the stored ones.
	Assembled bool  `json:"assembled,omitempty"`
	Fitted    bool  `json:"fitted,omitempty"`
	Edited    bool  `json:"edited,omitempty"` // since it was fitted
	Room      int64 `json:"room,omitempty"`
}

// State returns what Restore needs to make the plan again.
func (p Plan) State() State {
	s := State{Recipe: p.settings().withPaths(Absolute).TOML(), Fitted: p.IsFitted(), Room: p.room, Assembled: p.checkpoint.IsOfLaterFamily()}
	s.Edited = s.Fitted && p.IsEdited()
	places, placeOf := make([]byte, len(p.requests)), [math.MaxUint8 + 1]byte{} // the latter counts from 1
	for i, r := range p.requests {
		if placeOf[r] == 0 {
			s.Schemes = append(s.Schemes, requestNames[r])
			placeOf[r] = byte(len(s.Schemes))
		}
		places[i] = placeOf[r] - 1
	}
	s.Choices = pack(places)
	return s
}

// Reordered returns a state whose choices were saved for the tensors in another order.
func (s State) Reordered(order []int) State {
	saved, err := s.places(len(order))
	if err != nil {
		return s // Restore refuses it
	}
	places := make([]byte, len(order))
	for at, tensor := range order {
		places[tensor] = saved[at]
	}
	s.Choices = pack(places)
	return s
}

func pack(places []byte) []byte {
	var packed bytes.Buffer
	packer := packers.Get().(*zlib.Writer)
	defer packers.Put(packer)
	packer.Reset(&packed)
	_, _ = packer.Write(places) // a buffer takes everything
	_ = packer.Close()
	return packed.Bytes()
}

// packers take a megabyte each, which is too much to make for every edit.
var packers = sync.Pool{New: func() any {
	packer, _ := zlib.NewWriterLevel(nil, zlib.BestSpeed)
	return packer
}}

// Absolute returns a path as it is from any folder.
func Absolute(path string) string {
	path, _ = filepath.Abs(path)
	return path
}

var errForeignState = errors.New("the saved plan does not match this model's tensors")

// Restore makes a saved plan again.
func (s State) Restore(c *checkpoint.Checkpoint) (Plan, error) {
	recipe, err := Parse("the saved plan", []byte(s.Recipe))
	if err != nil {
		return Plan{}, err
	}
	p, err := Resolve(c, recipe)
	if err != nil {
		return Plan{}, err
	}
	for _, name := range s.Schemes {
		if err := checkScheme(p.target, name); err != nil {
			return Plan{}, err
		}
	}
	places, err := s.placesIn(c)
	if err != nil {
		return Plan{}, err
	}
	for i, place := range places {
		p.requests[i] = requestFor(s.Schemes[place])
	}
	if p.room = s.Room; s.Edited {
		p.fitted = []request{}
	} else if s.Fitted {
		p.fitted = p.requests
	}
	return p, nil
}

// placesIn gives a tensor that was assembled since the state was saved the choice of the first that it is made from.
func (s State) placesIn(c *checkpoint.Checkpoint) ([]byte, error) {
	if s.Assembled || !c.IsOfLaterFamily() {
		return s.placesOfAll(c)
	}
	stored := c.Unassembled()
	saved, err := s.places(len(stored))
	if err != nil {
		return nil, err
	}
	byName, places := map[string]byte{}, make([]byte, len(c.Tensors))
	for i, t := range stored {
		byName[t.StoredName] = saved[i]
	}
	for i, t := range c.Tensors {
		places[i] = byName[t.AsStored()[0].StoredName]
	}
	return places, nil
}

// placesOfAll also takes a state from before a model's implied tensors were listed, which come last.
func (s State) placesOfAll(c *checkpoint.Checkpoint) ([]byte, error) {
	places, err := s.places(len(c.Tensors))
	if own := slices.IndexFunc(c.Tensors, (*checkpoint.Tensor).IsImplied); err != nil && own > 0 {
		if places, err = s.places(own); err == nil {
			places = append(places, slices.Repeat(places[own-1:], len(c.Tensors)-own)...)
		}
	}
	return places, err
}

func (s State) places(tensors int) ([]byte, error) {
	packed, err := zlib.NewReader(bytes.NewReader(s.Choices))
	if err != nil {
		return nil, errForeignState
	}
	places, err := io.ReadAll(io.LimitReader(packed, int64(tensors)+1))
	if err != nil || len(places) != tensors || slices.ContainsFunc(places, func(place byte) bool { return int(place) >= len(s.Schemes) }) {
		return nil, errForeignState
	}
	return places, nil
}
