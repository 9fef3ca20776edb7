// Package interop checks the built program against the runtimes that load its
// exports: llama.cpp, MLX, transformers and compressed-tensors. Its tests are
// behind the build tag "interop"; interop/run installs the tools and runs them.
package interop
