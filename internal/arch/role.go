// Package arch describes model families: their configs, the blocks that they are
// composed from, and the names and layouts that each format gives their tensors.
package arch

// A Role labels a tensor's job, for presets, filters and the map. A bias has the role of its weight.
type Role int

// The roles, in the order in which tensors are listed.
const (
	Other Role = iota
	Embedding
	Positions
	LayerEmbedding
	AttentionNorm
	Query
	Key
	Value
	QKV
	Latent     // into or out of a narrow space
	MixerInput // of a recurrence or a convolution
	Convolution
	Decay // what sets a recurrence's speed
	QueryNorm
	KeyNorm
	InnerNorm
	MixerOutput
	Output // the attention's output projection
	PostAttentionNorm
	FeedForwardNorm
	Router
	Gate
	Up
	GateUp
	Down
	PostFeedForwardNorm
	LayerInput
	Scale
	Draft // joins the embedding to the last layer's output, to predict a further token
	FinalNorm
	Head
	Pooler // after the pooling, or in a vision tower's projector
	Vision // any tensor of a vision tower
	OtherNorm
)

// RoleCount is the length of an array indexed by role.
const RoleCount = OtherNorm + 1

var roleNames = [RoleCount]string{
	"other", "embedding", "positions", "per-layer table", "attention norm", "query", "key", "value", "qkv",
	"latent", "mixer input", "convolution", "decay", "query norm", "key norm", "inner norm", "mixer output",
	"attention output", "post-attention norm", "feed-forward norm", "router", "gate", "up", "gate and up", "down",
	"post-feed-forward norm", "per-layer input", "scale", "draft", "final norm", "head", "pooler", "vision", "norm",
}

func (r Role) String() string { return roleNames[r] }

// IsNorm reports whether the role is a normalization's gain.
func (r Role) IsNorm() bool {
	switch r {
	case AttentionNorm, QueryNorm, KeyNorm, InnerNorm, PostAttentionNorm, FeedForwardNorm, PostFeedForwardNorm, FinalNorm, OtherNorm:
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
	case QKV, MixerInput:
		return []Role{QKV, MixerInput}
	case Decay:
		return []Role{Decay}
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
