//go:build cgo && unix

package mlx

// #include "binding.h"
import "C"

import (
	"fmt"
	"slices"
	"unsafe"

	"gqtui/internal/simd"
)

// An array is a node of MLX's lazy graph, for use on MLX's thread only. The
// zero value stands for an argument that is left out.
type array struct{ handle C.handle }

// A dtype is an element type, as mlx-c numbers them.
type dtype int

const (
	boolType     dtype = 0
	uint8Type    dtype = 1
	uint32Type   dtype = 3
	float16Type  dtype = 9
	float32Type  dtype = 10
	bfloat16Type dtype = 12
)

var dtypeBytes = [...]int{boolType: 1, uint8Type: 1, uint32Type: 4, float16Type: 2, float32Type: 4, bfloat16Type: 2}

// made puts the result of a call in the scope.
func made(handle C.handle) array {
	a := array{handle}
	scope = append(scope, a)
	check()
	return a
}

func (a array) given() bool { return a.handle.pointer != nil }

// retain returns a handle that outlives the scope, until it is released.
func (a array) retain() array {
	if !a.given() {
		return a
	}
	shared := array{C.array_share(a.handle)}
	check()
	return shared
}

func (a array) release() {
	if a.given() {
		C.array_free(a.handle)
	}
}

// replace makes a retained handle stand for another array.
func (a *array) replace(other array) {
	other = other.retain()
	a.release()
	*a = other
}

func ints(values []int) (*C.int, C.size_t) {
	list := make([]C.int, len(values)+1)
	for i, value := range values {
		list[i] = C.int(value)
	}
	return &list[0], C.size_t(len(values))
}

// upload copies values, which must not be mapped from a file: a fault inside C ends the process.
func upload[T simd.Element](values []T, kind dtype, shape ...int) array {
	data, size := simd.Bytes(values), dtypeBytes[kind]
	for _, length := range shape {
		size *= length
	}
	if size != len(data) {
		panic(fmt.Sprintf("%d bytes do not fill the shape %v", len(data), shape))
	}
	list, rank := ints(shape)
	return made(C.array_from(unsafe.Pointer(unsafe.SliceData(data)), list, C.int(rank), C.int(kind)))
}

func scalar(value float32) array    { return upload([]float32{value}, float32Type) }
func vector(values []float32) array { return upload(values, float32Type, len(values)) }

func indices(values ...int32) array {
	words := make([]uint32, len(values))
	for i, value := range values {
		words[i] = uint32(value)
	}
	return upload(words, uint32Type, len(words))
}

func zeros(shape ...int) array {
	list, rank := ints(shape)
	return made(C.op_zeros(list, rank, C.int(float32Type)))
}

func (a array) eval() {
	C.array_eval(a.handle)
	check()
}

// alone frees the rest of the scope, so that evaluating can reuse the memory of intermediate arrays.
func (a array) alone() array {
	kept := a.retain()
	freeScope()
	return made(kept.handle)
}

// download evaluates an array and copies it to the start of dst.
func download(dst []float32, a array) {
	a = made(C.op_contiguous(a.handle, false))
	a.eval()
	data, size := C.array_data(a.handle), int(C.array_bytes(a.handle))
	check()
	if size > len(simd.Bytes(dst)) {
		panic(fmt.Sprintf("a result of shape %v does not fit in %d values", a.shape(), len(dst)))
	}
	copy(simd.Bytes(dst), unsafe.Slice((*byte)(data), size))
}

// downloadAll evaluates float32 arrays of one size together, with one wait for the device.
func downloadAll(arrays ...array) [][]float32 {
	size := arrays[0].reshape(-1).dim(0)
	joined := zeros(len(arrays), size)
	for i, a := range arrays {
		joined = joined.with(a.reshape(1, size), 0, i)
	}
	values := make([]float32, len(arrays)*size)
	download(values, joined.alone())
	return slices.Collect(slices.Chunk(values, size))
}

func (a array) shape() []int {
	shape := make([]int, C.array_rank(a.handle))
	for axis := range shape {
		shape[axis] = int(C.array_dim(a.handle, C.int(axis)))
	}
	check()
	return shape
}

func (a array) dim(axis int) int { return a.shape()[axis] }

func (a array) abs() array             { return made(C.op_abs(a.handle)) }
func (a array) erf() array             { return made(C.op_erf(a.handle)) }
func (a array) exp() array             { return made(C.op_exp(a.handle)) }
func (a array) softplus() array        { return made(C.op_logaddexp(a.handle, scalar(0).handle)) }
func (a array) sigmoid() array         { return made(C.op_sigmoid(a.handle)) }
func (a array) tanh() array            { return made(C.op_tanh(a.handle)) }
func (a array) round() array           { return made(C.op_round(a.handle, 0)) }
func (a array) as(kind dtype) array    { return made(C.op_astype(a.handle, C.int(kind))) }
func (a array) add(b array) array      { return made(C.op_add(a.handle, b.handle)) }
func (a array) sub(b array) array      { return made(C.op_subtract(a.handle, b.handle)) }
func (a array) mul(b array) array      { return made(C.op_multiply(a.handle, b.handle)) }
func (a array) div(b array) array      { return made(C.op_divide(a.handle, b.handle)) }
func (a array) matmul(b array) array   { return made(C.op_matmul(a.handle, b.handle)) }
func (a array) atLeast(b array) array  { return made(C.op_maximum(a.handle, b.handle)) }
func (a array) atMost(b array) array   { return made(C.op_minimum(a.handle, b.handle)) }
func (a array) less(b array) array     { return made(C.op_less(a.handle, b.handle)) }
func (a array) equal(b array) array    { return made(C.op_equal(a.handle, b.handle)) }
func (a array) times(by float32) array { return a.mul(scalar(by)) }

// Reductions keep their axis, with length 1.
func (a array) sum(axis int) array    { return made(C.op_sum_axis(a.handle, C.int(axis), true)) }
func (a array) max(axis int) array    { return made(C.op_max_axis(a.handle, C.int(axis), true)) }
func (a array) argmin(axis int) array { return made(C.op_argmin_axis(a.handle, C.int(axis), true)) }

func (a array) softmax() array { return made(C.op_softmax_axis(a.handle, -1, true)) }

func where(test, a, b array) array { return made(C.op_where(test.handle, a.handle, b.handle)) }

// smallestFirst returns the positions in each row, with those of its count smallest values first.
func (a array) smallestFirst(count int) array {
	return made(C.op_argpartition_axis(a.handle, C.int(count-1), -1))
}

// take gathers along the first axis.
func (a array) take(indices array) array {
	if !a.given() {
		return a
	}
	return made(C.op_take_axis(a.handle, indices.handle, 0))
}

func (a array) takeColumns(indices array) array {
	return made(C.op_take_axis(a.handle, indices.handle, 1))
}

func (a array) takeAlong(indices array, axis int) array {
	return made(C.op_take_along_axis(a.handle, indices.handle, C.int(axis)))
}

func (a array) reshape(shape ...int) array {
	list, rank := ints(shape)
	return made(C.op_reshape(a.handle, list, rank))
}

func (a array) transpose(axes ...int) array {
	list, rank := ints(axes)
	return made(C.op_transpose_axes(a.handle, list, rank))
}

// bounds selects [from, to) of one axis, and all of the others.
func (a array) bounds(axis, from, to int) (starts, stops, steps *C.int, rank C.size_t) {
	shape := a.shape()
	if from < 0 || from > to || to > shape[axis] {
		panic(fmt.Sprintf("%d to %d is outside axis %d of shape %v", from, to, axis, shape))
	}
	first := make([]int, len(shape))
	first[axis], shape[axis] = from, to
	starts, rank = ints(first)
	stops, _ = ints(shape)
	steps, _ = ints(slices.Repeat([]int{1}, len(shape)))
	return starts, stops, steps, rank
}

func (a array) slice(axis, from, to int) array {
	starts, stops, steps, rank := a.bounds(axis, from, to)
	return made(C.op_slice(a.handle, starts, rank, stops, rank, steps, rank))
}

// with returns the array with a part written over it, from a place on one axis.
func (a array) with(part array, axis, from int) array {
	starts, stops, steps, rank := a.bounds(axis, from, from+part.dim(axis))
	return made(C.op_slice_update(a.handle, part.handle, starts, rank, stops, rank, steps, rank))
}

// concat joins two float32 arrays along an axis.
func concat(a, b array, axis int) array {
	shape := a.shape()
	shape[axis] += b.dim(axis)
	return zeros(shape...).with(a, axis, 0).with(b, axis, a.dim(axis))
}

func (a array) rmsNorm(gain array, epsilon float32) array {
	return made(C.op_fast_rms_norm(a.handle, gain.handle, C.float(epsilon)))
}

func (a array) layerNorm(gain array, epsilon float32) array {
	return made(C.op_fast_layer_norm(a.handle, gain.handle, C.handle{}, C.float(epsilon)))
}

// rope rotates [1, heads, tokens, width] by position/period.
func (a array) rope(periods array, position int) array {
	return made(C.op_fast_rope(a.handle, C.int(2*periods.dim(0)), false, C.maybe_float{}, 1, C.int(position), periods.handle))
}

// text passes a constant that ends in a zero byte.
func text(constant string) *C.char { return (*C.char)(unsafe.Pointer(unsafe.StringData(constant))) }

// fusedAttention is causal, unless a mask says what each query sees.
func fusedAttention(q, k, v array, scale float32, mask, sinks array) array {
	mode := "causal\x00"
	if mask.given() {
		mode = "\x00"
	}
	if revised.attention {
		return made(C.op_revised_fast_scaled_dot_product_attention(q.handle, k.handle, v.handle, C.float(scale), text(mode), mask.handle, sinks.handle, 0))
	}
	return made(C.op_fast_scaled_dot_product_attention(q.handle, k.handle, v.handle, C.float(scale), text(mode), mask.handle, sinks.handle))
}

func (a array) gatherMatmul(stack, indices array) array {
	return made(C.op_gather_mm(a.handle, stack.handle, C.handle{}, indices.handle, false))
}
