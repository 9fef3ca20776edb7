// The part of mlx-c 0.6 to 0.8 that gqtui calls, declared here so that building needs
// neither its headers nor its library.

#include <stdbool.h>
#include <stddef.h>

// mlx-c passes every object as a struct of one pointer, which is null when empty.
typedef struct { void *pointer; } handle;
typedef struct { int value; bool given; } maybe_int;
typedef struct { float value; bool given; } maybe_float;

// An operation mlx_NAME takes a place for its result, these parameters, and a
// stream. op_NAME takes the parameters alone and returns the result.
#define UNARY(X, name) X(name, (handle a), (a))
#define BINARY(X, name) X(name, (handle a, handle b), (a, b))
#define REDUCTION(X, name) X(name, (handle a, int axis, bool keep), (a, axis, keep))
#define SHAPED(X, name) X(name, (handle a, const int *list, size_t n), (a, list, n))
#define GATHER(X, name) X(name, (handle a, handle indices, int axis), (a, indices, axis))

#define OPERATIONS(X) \
	UNARY(X, abs) UNARY(X, erf) UNARY(X, exp) UNARY(X, sigmoid) UNARY(X, tanh) \
	BINARY(X, add) BINARY(X, subtract) BINARY(X, multiply) BINARY(X, divide) BINARY(X, matmul) \
	BINARY(X, maximum) BINARY(X, minimum) BINARY(X, less) BINARY(X, equal) BINARY(X, logaddexp) \
	REDUCTION(X, sum_axis) REDUCTION(X, max_axis) \
	REDUCTION(X, argmin_axis) REDUCTION(X, softmax_axis) \
	SHAPED(X, reshape) SHAPED(X, transpose_axes) \
	GATHER(X, take_axis) GATHER(X, take_along_axis) \
	X(astype, (handle a, int dtype), (a, dtype)) \
	X(round, (handle a, int decimals), (a, decimals)) \
	X(contiguous, (handle a, bool columns), (a, columns)) \
	X(where, (handle test, handle a, handle b), (test, a, b)) \
	X(argpartition_axis, (handle a, int kth, int axis), (a, kth, axis)) \
	X(zeros, (const int *shape, size_t n, int dtype), (shape, n, dtype)) \
	X(slice, (handle a, const int *from, size_t f, const int *to, size_t t, const int *steps, size_t s), \
		(a, from, f, to, t, steps, s)) \
	X(slice_update, (handle a, handle part, const int *from, size_t f, const int *to, size_t t, const int *steps, size_t s), \
		(a, part, from, f, to, t, steps, s)) \
	X(gather_mm, (handle x, handle w, handle left, handle right, bool sorted), (x, w, left, right, sorted)) \
	X(dequantize, (handle w, handle scales, handle biases, maybe_int group, maybe_int bits, const char *mode, \
		handle global, maybe_int dtype), (w, scales, biases, group, bits, mode, global, dtype)) \
	X(quantized_matmul, (handle x, handle w, handle scales, handle biases, bool transpose, maybe_int group, \
		maybe_int bits, const char *mode), (x, w, scales, biases, transpose, group, bits, mode)) \
	X(gather_qmm, (handle x, handle w, handle scales, handle biases, handle left, handle right, bool transpose, \
		maybe_int group, maybe_int bits, const char *mode, bool sorted), \
		(x, w, scales, biases, left, right, transpose, group, bits, mode, sorted)) \
	X(fast_rms_norm, (handle x, handle gain, float epsilon), (x, gain, epsilon)) \
	X(fast_layer_norm, (handle x, handle gain, handle bias, float epsilon), (x, gain, bias, epsilon)) \
	X(fast_rope, (handle x, int dims, bool adjacent, maybe_float base, float scale, int offset, handle periods), \
		(x, dims, adjacent, base, scale, offset, periods)) \
	X(fast_scaled_dot_product_attention, (handle q, handle k, handle v, float scale, const char *mode, handle mask, \
		handle sinks), (q, k, v, scale, mode, mask, sinks))

// These gained a parameter under the same name: attention in 0.7, and gather_qmm in 0.8.
// The last one is a bool, passed as a whole word since an older library reads its stream there.
#define REVISIONS(X) \
	X(fast_scaled_dot_product_attention, (handle q, handle k, handle v, float scale, const char *mode, handle mask, \
		handle sinks, size_t force_fused), (q, k, v, scale, mode, mask, sinks, force_fused)) \
	X(gather_qmm, (handle x, handle w, handle scales, handle biases, handle left, handle right, bool transpose, \
		maybe_int group, maybe_int bits, const char *mode, handle global, size_t sorted), \
		(x, w, scales, biases, left, right, transpose, group, bits, mode, global, sorted))

#define DECLARE(name, parameters, arguments) handle op_##name parameters;
#define DECLARE_REVISION(name, parameters, arguments) DECLARE(revised_##name, parameters, arguments)
OPERATIONS(DECLARE)
REVISIONS(DECLARE_REVISION)

// bind_library returns null, or why the file cannot be used.
const char *bind_library(const char *path);
// take_failure returns null, or the first error since it was last called.
const char *take_failure(void);

const char *library_version(void);
bool has_metal(void);
bool has_cuda(void);
void open_stream(bool gpu);
void limit_cache(size_t bytes);
size_t active_memory(void);
size_t memory_limit(void);

handle array_from(const void *data, const int *shape, int rank, int dtype);
handle array_share(handle a);
void array_free(handle a);
void array_eval(handle a);
int array_rank(handle a);
int array_dim(handle a, int axis);
size_t array_bytes(handle a);
const void *array_data(handle a);
