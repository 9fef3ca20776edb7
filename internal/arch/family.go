package arch

import (
	"slices"
	"strings"
)

// A Family is one architecture. Its table of modules serves the readers, the
// writers and the forward pass.
type Family struct {
	Name  string // config.json's model_type
	Class string // config.json's architectures entry
	GGUF  string // general.architecture
	About string // for the manual

	root    string // the prefix of Hugging Face's names
	modules []module
	// keys are those of config.json that it reads, and some other family does not.
	keys []string
	// defaults is what transformers assumes for the keys that a config leaves out.
	defaults string
	// configure applies what is particular to the family. It may be nil.
	configure func(*Config, *settings) error
	// partialRope says that the family reads partial_rotary_factor.
	partialRope bool
	// ggufLacks and mlxLacks are the options that llama.cpp and mlx-lm do not have in this family.
	ggufLacks, mlxLacks []option
	// ggufWindows and mlxWindows say where the runtime keeps to a sliding window, and does not attend past it.
	ggufWindows bool
	mlxWindows  func(*Config) bool
	// These handle the family's own keys. They may be nil.
	writeGGUF func(*Config, *keyWriter)
	readGGUF  func(*keyReader, *settings)
	mlxKeys   func(*Config) object
}

// A module is a row of a family's table. In its names, # stands for the layer.
type module struct {
	role Role
	name string // Hugging Face's, below the root
	gguf string
	mlx  string // if it differs from name
	has  trait
}

type trait int

const (
	biased     trait = 1 << iota // always has a bias
	transposed                   // Hugging Face stores it as [in, out]
	permuted                     // GGUF interleaves the halves of each head
	stacked                      // one matrix for each expert
)

var families = []*Family{
	&llama, &mistral, &mixtral, &qwen2, &qwen3, &qwen3MoE, &gemma, &gemma2, &gemma3, &phi3, &gpt2,
}

// Families lists the families that can be run and converted.
func Families() []*Family { return slices.Clone(families) }

func familyNames() string {
	names := make([]string, len(families))
	for i, family := range families {
		names[i] = family.Name
	}
	return strings.Join(names, ", ")
}

// amend returns a copy of a table in which rows replace those of their role, or are added.
func amend(table []module, rows ...module) []module {
	roles := make([]Role, len(rows))
	for i, row := range rows {
		roles[i] = row.role
	}
	table = append(without(table, roles...), rows...)
	slices.SortFunc(table, func(a, b module) int { return int(a.role - b.role) })
	return table
}

// without returns a copy of a table with no rows of the given roles.
func without(table []module, roles ...Role) []module {
	return slices.DeleteFunc(slices.Clone(table), func(m module) bool { return slices.Contains(roles, m.role) })
}

// marked returns a copy of a table in which the given roles have a trait.
func marked(table []module, t trait, roles ...Role) []module {
	table = slices.Clone(table)
	for i := range table {
		if slices.Contains(roles, table[i].role) {
			table[i].has |= t
		}
	}
	return table
}
