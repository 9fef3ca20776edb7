//go:build cgo && unix

#include "binding.h"

#include <dlfcn.h>
#include <stdio.h>

#define SPREAD(...) __VA_ARGS__

#define FUNCTIONS(X) \
	X(void, set_error_handler, (void (*)(const char *, void *), void *, void (*)(void *))) \
	X(int, version, (handle *)) \
	X(const char *, string_data, (handle)) \
	X(int, string_free, (handle)) \
	X(int, metal_is_available, (bool *)) \
	X(int, cuda_is_available, (bool *)) \
	X(handle, default_cpu_stream_new, (void)) \
	X(handle, default_gpu_stream_new, (void)) \
	X(int, set_cache_limit, (size_t *, size_t)) \
	X(int, get_active_memory, (size_t *)) \
	X(int, get_memory_limit, (size_t *)) \
	X(handle, array_new_data, (const void *, const int *, int, int)) \
	X(int, array_set, (handle *, handle)) \
	X(int, array_free, (handle)) \
	X(int, array_eval, (handle)) \
	X(size_t, array_ndim, (handle)) \
	X(int, array_dim, (handle, int)) \
	X(size_t, array_nbytes, (handle)) \
	X(const unsigned char *, array_data_uint8, (handle))

#define FUNCTION_POINTER(result, name, parameters) result (*name) parameters;
#define OPERATION_POINTER(name, parameters, arguments) int (*name)(handle *, SPREAD parameters, handle);
#define REVISION_POINTER(name, parameters, arguments) OPERATION_POINTER(revised_##name, parameters, arguments)

// All of this state belongs to the one thread that calls MLX.
static struct {
	FUNCTIONS(FUNCTION_POINTER)
	OPERATIONS(OPERATION_POINTER)
	REVISIONS(REVISION_POINTER)
} mlx;
static handle stream;
static char failure[512];
static bool failed;

static void record_failure(const char *message, void *unused) {
	if (!failed) snprintf(failure, sizeof failure, "%s", message);
	failed = true;
}

const char *take_failure(void) {
	if (!failed) return NULL;
	failed = false;
	return failure;
}

#define BIND(field, name) if (!(*(void **)&mlx.field = dlsym(library, "mlx_" #name))) return "it has no function mlx_" #name;
#define BIND_FUNCTION(result, name, parameters) BIND(name, name)
#define BIND_OPERATION(name, parameters, arguments) BIND(name, name)
#define BIND_REVISION(name, parameters, arguments) BIND(revised_##name, name)

const char *bind_library(const char *path) {
	void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	if (!library) return dlerror();
	FUNCTIONS(BIND_FUNCTION)
	OPERATIONS(BIND_OPERATION)
	REVISIONS(BIND_REVISION)
	// The default handler prints and exits.
	mlx.set_error_handler(record_failure, NULL, NULL);
	return NULL;
}

#define DEFINE(name, parameters, arguments) \
	handle op_##name parameters { \
		handle result = {NULL}; \
		mlx.name(&result, SPREAD arguments, stream); \
		return result; \
	}
#define DEFINE_REVISION(name, parameters, arguments) DEFINE(revised_##name, parameters, arguments)
OPERATIONS(DEFINE)
REVISIONS(DEFINE_REVISION)

const char *library_version(void) {
	static char version[64];
	handle text = {NULL};
	if (mlx.version(&text) == 0) {
		snprintf(version, sizeof version, "%s", mlx.string_data(text));
		mlx.string_free(text);
	}
	return version;
}

bool has_metal(void) {
	bool available = false;
	mlx.metal_is_available(&available);
	return available;
}

bool has_cuda(void) {
	bool available = false;
	mlx.cuda_is_available(&available);
	return available;
}

void open_stream(bool gpu) { stream = gpu ? mlx.default_gpu_stream_new() : mlx.default_cpu_stream_new(); }

void limit_cache(size_t bytes) {
	size_t previous;
	mlx.set_cache_limit(&previous, bytes);
}

size_t active_memory(void) {
	size_t bytes = 0;
	mlx.get_active_memory(&bytes);
	return bytes;
}

size_t memory_limit(void) {
	size_t bytes = 0;
	mlx.get_memory_limit(&bytes);
	return bytes;
}

handle array_from(const void *data, const int *shape, int rank, int dtype) { return mlx.array_new_data(data, shape, rank, dtype); }

handle array_share(handle a) {
	handle other = {NULL};
	mlx.array_set(&other, a);
	return other;
}

void array_free(handle a) { mlx.array_free(a); }
void array_eval(handle a) { mlx.array_eval(a); }
int array_rank(handle a) { return (int)mlx.array_ndim(a); }
int array_dim(handle a, int axis) { return mlx.array_dim(a, axis); }
size_t array_bytes(handle a) { return mlx.array_nbytes(a); }
const void *array_data(handle a) { return mlx.array_data_uint8(a); }
