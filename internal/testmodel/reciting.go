package testmodel

// Reciting returns a model that answers any prompt with these tokens, and then ends.
// They must all differ, from each other and from the prompt's last.
func Reciting(tokens ...int) *Model {
	d := Small()
	m := Llama(d)
	for i, tensor := range m.Tensors {
		if len(tensor.Shape) == 2 {
			m.Tensors[i].Values = make([]float32, tensor.Shape[0]*tensor.Shape[1])
		}
	}
	// The layers add nothing, so a token's embedding alone says which place comes next.
	embedding, head := m.Tensor("model.embed_tokens.weight").Values, m.Tensor("lm_head.weight").Values
	for token := range d.Vocab {
		embedding[token*d.Hidden] = 1
	}
	for place, token := range tokens {
		head[token*d.Hidden+place] = 1
		embedding[token*d.Hidden], embedding[token*d.Hidden+place+1] = 0, 1
	}
	head[EndToken*d.Hidden+len(tokens)] = 1
	return m
}
