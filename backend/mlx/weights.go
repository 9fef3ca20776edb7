//go:build cgo && unix

package mlx

import "slices"

// weights are a matrix on the device: floats, or packed codes.
type weights struct {
	rows, cols int

	floats      array
	parts       []part // whose sum is the matrix
	multipliers array  // one for each row; may be left out
}

// A part is packed weights, of which a mask may select the columns that count.
// MLX has no integer groups of 16, so two parts share the codes of such a matrix,
// and each has the scales for one half of every group of 32.
type part struct {
	packed
	mask array
}

// handles lists the arrays, to be retained and released together.
func (w *weights) handles() []*array {
	handles := []*array{&w.floats, &w.multipliers}
	for i := range w.parts {
		p := &w.parts[i]
		handles = append(handles, &p.codes, &p.scales, &p.biases, &p.mask)
	}
	return handles
}

func (w *weights) Free() {
	_ = do(func() { // freeing cannot fail
		for _, handle := range w.handles() {
			handle.replace(array{})
		}
	})
}

// scaled multiplies by an array that may be left out.
func (a array) scaled(by array) array {
	if !by.given() {
		return a
	}
	return a.mul(by)
}

func (w *weights) sumOfParts(term func(p part) array) array {
	sum := term(w.parts[0])
	for _, p := range w.parts[1:] {
		sum = sum.add(term(p))
	}
	return sum
}

// gather decodes the given rows only.
func (w *weights) gather(ids array) array {
	if w.floats.given() {
		return w.floats.take(ids).as(float32Type)
	}
	rows := w.sumOfParts(func(p part) array {
		p.codes, p.scales, p.biases = p.codes.take(ids), p.scales.take(ids), p.biases.take(ids)
		return p.dequantize().scaled(p.mask)
	})
	if w.multipliers.given() {
		rows = rows.mul(w.multipliers.take(ids).reshape(-1, 1))
	}
	return rows
}

// vector returns the first row.
func (w *weights) vector() array {
	if w.floats.given() {
		return w.floats.reshape(w.cols).as(float32Type)
	}
	return w.gather(indices(0)).reshape(w.cols)
}

// multiply returns x·wᵀ.
func (w *weights) multiply(x array) array {
	if w.floats.given() {
		return x.matmul(w.floats.as(float32Type).transpose(1, 0))
	}
	return w.sumOfParts(func(p part) array { return p.matmul(x.scaled(p.mask)) }).scaled(w.multipliers)
}

// multiplyExperts multiplies x, of shape [tokens, 1 or used, 1, cols], by the
// experts chosen for each token, of shape [tokens, used].
func (w *weights) multiplyExperts(x, chosen array, count int) array {
	stacked := func(a array) array {
		if !a.given() {
			return a
		}
		return a.reshape(count, w.rows/count, -1)
	}
	if w.floats.given() {
		return multiplyFloatExperts(x, stacked(w.floats), chosen)
	}
	products := w.sumOfParts(func(p part) array {
		p.codes, p.scales, p.biases = stacked(p.codes), stacked(p.scales), stacked(p.biases)
		return p.gatherMatmul(x.scaled(p.mask), chosen)
	})
	if w.multipliers.given() {
		// gather_qmm takes no global scale before mlx-c 0.8.
		products = products.mul(w.multipliers.reshape(count, 1, -1).take(chosen))
	}
	return products
}

// multiplyFloatExperts widens the chosen experts or the whole stack, whichever is less.
func multiplyFloatExperts(x, stack, chosen array) array {
	if chosen.dim(0)*chosen.dim(1) < stack.dim(0) {
		return x.matmul(stack.take(chosen).as(float32Type).transpose(0, 1, 3, 2))
	}
	return x.gatherMatmul(stack.as(float32Type).transpose(0, 2, 1), chosen)
}

// halfMask selects the first or second half of every group.
func halfMask(half, group, cols int) array {
	pattern := make([]float32, group)
	for i := range group / 2 {
		pattern[half*group/2+i] = 1
	}
	return vector(slices.Repeat(pattern, cols/group))
}
