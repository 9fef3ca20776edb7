// Package arch describes model families: their configs, the roles of their
// tensors, and the names and layouts that each format gives those tensors.
package arch

import (
	"strconv"
	"strings"
)

// A Role is the job of a tensor. A bias has the role of its weight.
type Role int

// The roles, in the order of a forward pass.
const (
	Other Role = iota
	Embedding
	Positions
	AttentionNorm
	Query
	Key
	Value
	QKV
	QueryNorm
	KeyNorm
	Output // the attention's output projection
	PostAttentionNorm
	FeedForwardNorm
	Router
	Gate
	Up
	GateUp
	Down
	PostFeedForwardNorm
	FinalNorm
	Head
	OtherNorm
)

// RoleCount is the length of an array indexed by role.
const RoleCount = OtherNorm + 1

var roleNames = [RoleCount]string{
	"other", "embedding", "positions", "attention norm", "query", "key", "value", "qkv", "query norm", "key norm",
	"attention output", "post-attention norm", "feed-forward norm", "router", "gate", "up", "gate and up", "down",
	"post-feed-forward norm", "final norm", "head", "norm",
}

func (r Role) String() string { return roleNames[r] }

// IsNorm reports whether the role is a normalization's gain.
func (r Role) IsNorm() bool {
	switch r {
	case AttentionNorm, QueryNorm, KeyNorm, PostAttentionNorm, FeedForwardNorm, PostFeedForwardNorm, FinalNorm, OtherNorm:
		return true
	default:
		return false
	}
}

// Linked returns the roles that runtimes fuse with this one into a single
// matrix, itself included, or nil. Within a layer they share a global scale.
func (r Role) Linked() []Role {
	switch r {
	case Query, Key, Value:
		return []Role{Query, Key, Value}
	case Gate, Up:
		return []Role{Gate, Up}
	default:
		return nil
	}
}

// NoLayer is the layer of a tensor outside the repeated blocks.
const NoLayer = -1

// A Place says where in a model a tensor belongs.
type Place struct {
	Role  Role
	Layer int
	Bias  bool
}

// layerOf returns the first number that follows a word such as "layers" and is not the last of a name.
func layerOf(name string) int {
	const mostDigits = 6
	stack, rest, _ := strings.Cut(name, ".")
	for {
		word, after, more := strings.Cut(rest, ".")
		if !more {
			return NoLayer
		}
		isStack := stack == "layers" || stack == "layer" || stack == "h" || stack == "blk" || strings.HasSuffix(strings.TrimSuffix(stack, "s"), "block")
		if isStack && len(word) <= mostDigits {
			if layer, err := strconv.ParseUint(word, 10, 32); err == nil {
				return int(layer)
			}
		}
		stack, rest = word, after
	}
}

// Classify guesses a tensor's place from its name alone, in any family. Where
// there is a Config, its Lookup is exact.
func Classify(name string) Place {
	place := Place{Layer: layerOf(name)}
	module, bias := splitSuffix(name)
	place.Bias = bias
	last := module[strings.LastIndexByte(module, '.')+1:]
	place.Role = roleByLastWord[last]
	switch {
	case strings.HasSuffix(module, "mlp.c_proj"):
		place.Role = Down
	case place.Layer != NoLayer && (place.Role == FinalNorm || place.Role == Head):
		place.Role = Other
	}
	if place.Role == Other && strings.Contains(strings.ToLower(last), "norm") {
		place.Role = OtherNorm
	}
	return place
}

// roleByLastWord gives a word the role that it has in the first family that uses it.
var roleByLastWord = func() map[string]Role {
	roles := map[string]Role{}
	for _, family := range families {
		for _, m := range family.modules {
			for _, name := range []string{m.name, m.gguf} {
				last := name[strings.LastIndexByte(name, '.')+1:]
				if _, taken := roles[last]; !taken {
					roles[last] = m.role
				}
			}
		}
	}
	return roles
}()

// splitSuffix parts a tensor's name into its module and whether it is a bias.
func splitSuffix(name string) (module string, bias bool) {
	if module, bias = strings.CutSuffix(name, ".bias"); bias {
		return module, true
	}
	return strings.TrimSuffix(name, ".weight"), false
}
