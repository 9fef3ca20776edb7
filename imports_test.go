package main

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// layers run from the top down. A package imports only from layers below its own.
var layers = [][]string{
	{"."},
	{"internal/cli"},
	{"tui", "backend/cpu", "backend/mlx"}, // side by side, so that only cli imports a device
	{"backend", "internal/saved"},
	{"internal/tune"},
	{"internal/llm"},
	{"internal/plan", "internal/config"},
	{"ioformats"},
	{"ioformats/hub", "ioformats/imatrix"},
	{"internal/arch", "internal/tokenizer", "ioformats/gguf", "ioformats/safetensors"},
	{"quant", "internal/store"},
	{"internal/simd", "internal/child", "internal/crash", "internal/atomicfile", "internal/tomlfile", "views"},
}

// tools serve tests and builds, and are no part of the program.
var tools = []string{"backend/conformance", "internal/docgen", "internal/llm/llmtest", "internal/simd/gen", "internal/termtest", "internal/testmodel", "interop", "release"}

func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, pkg) })
}

func TestImportsRunOneWay(t *testing.T) {
	err := filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != "." && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		pkg := filepath.Dir(path)
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") || slices.Contains(tools, pkg) {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		if layerOf(pkg) < 0 {
			t.Errorf("%s has no layer", pkg)
		}
		for _, spec := range file.Imports {
			if imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "gqtui/"); ours && layerOf(imported) <= layerOf(pkg) {
				t.Errorf("%s imports %s, which is not below it", path, imported)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
