package arch

import (
	"slices"
	"strconv"
	"strings"

	"gqtui/internal/nn"
)

// An Entry is one tensor of a family, with the way that each format spells it.
type Entry struct {
	Place
	nn.Param
	Order int // among the family's tensors
	// Root begins the tensor's names in Hugging Face's files, and Name is Root and Path.
	Root, Name string
	Need       Need
	// HF's name goes after Root. GGUF and MLX have no name for a tensor that their runtime does without.
	HF, GGUF, MLX Spelling

	// Precise says that the narrower floats would change the model, so runtimes keep it as wide as it comes.
	Precise bool

	// Sees says that it is part of a vision tower, in which its Place is.
	Sees bool
	// Implied says that a folder does not have it among the model's weights: it is in a module's own file, or is made from others.
	Implied bool

	// Further spellings, which are only read.
	alsoHF, alsoGGUF []Spelling
}

// A Need says what becomes of a tensor.
type Need int

// The needs.
const (
	Run    Need = iota // the forward pass reads it, so it must be there
	Idle               // it may be missing, and is carried to the formats that have a name for it
	Unused             // no runtime reads it, and some refuse it: a cached table, a copy of a tied head
	// Uncalled is a bias that the config does not call for.
	Uncalled
)

// A Spelling is how a format stores a tensor. Several tensors may be joined under one name.
type Spelling struct {
	Name   string
	Shape  []int
	Layout Layout
	// Apart says that each expert is stored by itself, with its number in the name. Shape is one expert's.
	Apart bool

	// Row, unless nil, gives the place of each row of a matrix, or of each value of anything else.
	Row func(row int) int
	// Period, unless 0, says that rows move only within runs of so many.
	Period int
	// Transposed says that the matrix, or each expert's, is stored a column to a row. Row then counts the stored columns.
	Transposed bool
	// FloatsOnly says that quantized weights are not spelled so.
	FloatsOnly bool
	// Columns, unless nil, gives the place of each of some equal runs of columns.
	Columns []int

	// FirstRow is how many rows are left out. Pieces, unless nil, name equal runs of the rows, or of the columns
	// if SideBySide or for a vector, which are stored apart and have Shape each. Such spellings are only written.
	FirstRow   int
	Pieces     []string
	SideBySide bool

	Offset     float32 // is added to every value
	NegatedExp bool    // x is stored as −eˣ
}

// Place returns where a row goes.
func (s Spelling) Place(row int) int {
	if s.Row == nil {
		return row
	}
	return s.Row(row)
}

// A Layout is a set of spellings that go together in one checkpoint.
type Layout int

// The layouts, in the order in which they are preferred.
const (
	released Layout = iota
	plain           // as gqtui holds it
	inMemory        // as transformers holds it, or a later converter writes it
	inMLX
)

// Joins reports whether a spelling holds more than this tensor.
func (e *Entry) Joins(s Spelling) bool { return !s.Apart && count(s.Shape) > count(e.Shape) }

func count(shape []int) int {
	product := 1
	for _, dim := range shape {
		product *= dim
	}
	return product
}

// CanBeQuantized reports whether the tensor is a matrix or a table.
func (e *Entry) CanBeQuantized() bool { return e.Kind >= nn.Table }

// IsExperts reports whether the tensor is a stack whose experts Hugging Face's files may hold apart.
func (e *Entry) IsExperts() bool { return len(e.Shape) == 3 && strings.Contains(e.Path, expertsWord) }

const expertsWord = ".experts."

// Packed is how Hugging Face's files hold the tensor when it is quantized: whole, or an expert at a time.
func (e *Entry) Packed() Spelling {
	s := e.plainly()
	if e.IsExperts() {
		s.Apart, s.Shape = true, e.Shape[1:]
	}
	return s
}

func (e *Entry) plainly() Spelling {
	return Spelling{Name: e.Path, Shape: e.Shape, Layout: plain, Columns: e.HF.Columns}
}

// ExpertName returns the name of one expert of a stack that is stored apart.
func ExpertName(stack string, expert int) string {
	return strings.Replace(stack, expertsWord, expertsWord+strconv.Itoa(expert)+".", 1)
}

// spellings lists those of safetensors files.
func (e *Entry) spellings() []Spelling {
	return append([]Spelling{e.HF, e.plainly(), e.Packed(), e.MLX}, e.alsoHF...)
}

// biasEntry describes the bias that goes with a weight, which every format spells as it does the weight's rows.
func (e *Entry) biasEntry() *Entry {
	shape := func(s Spelling) []int {
		switch last := len(s.Shape) - 1; {
		case e.Kind < nn.Table:
			return s.Shape[:min(1, last+1)]
		case s.Transposed:
			return slices.Delete(slices.Clone(s.Shape), last-1, last)
		default:
			return s.Shape[:max(last, 0)]
		}
	}
	spell := func(s Spelling) Spelling {
		if s.Name == "" {
			return Spelling{}
		}
		name, hasSuffix := strings.CutSuffix(s.Name, weightSuffix)
		if !hasSuffix {
			return Spelling{Name: name + "_bias", Shape: shape(s), Layout: s.Layout, Row: s.Row}
		}
		bias := Spelling{Name: name + biasSuffix, Shape: shape(s), Layout: s.Layout, Row: s.Row, Apart: s.Apart}
		for _, piece := range s.Pieces {
			if !s.SideBySide {
				bias.Pieces = append(bias.Pieces, strings.TrimSuffix(piece, weightSuffix)+biasSuffix)
			}
		}
		return bias
	}
	own := spell(e.plainly())
	bias := &Entry{
		Sees: e.Sees, Implied: e.Implied, Place: Place{e.Role, e.Layer, true}, Param: nn.Param{Path: own.Name, Shape: own.Shape}, Order: e.Order,
		Root: e.Root, Name: e.Root + own.Name, Need: e.Need, HF: spell(e.HF), GGUF: spell(e.GGUF), MLX: spell(e.MLX),
	}
	for _, s := range e.alsoHF {
		if e.Sees {
			bias.alsoHF = append(bias.alsoHF, spell(s))
		}
	}
	return bias
}

const weightSuffix, biasSuffix = ".weight", ".bias"

// within returns the places of rows that come so many at a time, in records of a stride.
func within(each, stride, offset int) func(int) int {
	return func(row int) int { return row/each*stride + offset + row%each }
}

// join spells matrices under one name, with their rows in turn in each of some groups.
func join(s Spelling, groups int, parts ...*Entry) []Spelling {
	rows, spellings := 0, make([]Spelling, len(parts))
	for _, part := range parts {
		rows += part.Rows()
	}
	s.Shape = slices.Clone(parts[0].Shape)
	last := len(s.Shape) - 1
	if s.Shape[last-1] = rows; s.Transposed {
		s.Shape[last-1], s.Shape[last] = s.Shape[last], rows
	}
	offset := 0
	for i, part := range parts {
		if spellings[i] = s; len(parts) > 1 {
			spellings[i].Row = within(part.Rows()/groups, rows/groups, offset)
		}
		offset += part.Rows() / groups
	}
	return spellings
}
