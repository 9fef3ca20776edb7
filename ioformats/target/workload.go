package target

import (
	"gqtui/internal/arch"
	"gqtui/ioformats/checkpoint"
)

// weightsPerToken returns how many of a tensor's weights a token is multiplied by.
func weightsPerToken(t *checkpoint.Tensor) Phases {
	weights := float64(t.Count())
	switch {
	case len(t.Shape) < 2, t.Model.Config != nil && !t.IsRun():
		return Phases{}
	case t.Role == arch.Head, t.Role == arch.Embedding && t.Model.HasTiedHead() && t.Model.Retrieval() == nil:
		return Phases{Decoding: weights} // of a prompt, only the last token reaches the head
	case t.Role == arch.Embedding, t.Role == arch.LayerEmbedding, t.Role == arch.Positions:
		return Phases{}
	}
	weights *= shareInUse(t)
	return Phases{weights, weights}
}

// shareInUse is below 1 for a stack of experts.
func shareInUse(t *checkpoint.Tensor) float64 {
	switch c := t.Model; {
	case c.Config != nil && t.Experts() > 0:
		return float64(c.Config.ExpertsUsed) / float64(t.Experts())
	case c.Config == nil && c.GGUF != nil && len(t.Shape) == 3:
		keys := keysOf(c)
		if experts, used := keys.get("expert_count"), keys.get("expert_used_count"); used > 0 && experts == float64(t.Shape[0]) {
			return min(used/experts, 1)
		}
	}
	return 1
}
