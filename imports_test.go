package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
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
	{"internal/estimate", "internal/publish"},
	{"internal/tune"},
	{"internal/vision"},
	{"internal/llm"},
	{"internal/plan", "internal/config"},
	{"ioformats", "internal/dataset", "internal/checks"},
	{"ioformats/target", "ioformats/lora"},
	{"ioformats/dialect"},
	{"ioformats/export"},
	{"ioformats/checkpoint"},
	{"ioformats/files"},
	{"ioformats/hub", "ioformats/imatrix", "ioformats/torch"},
	{"ioformats/folder"},
	{"internal/arch", "internal/tokenizer", "ioformats/gguf", "ioformats/safetensors"},
	{"internal/tape"},
	{"internal/scan"},
	{"internal/nn"},
	{"quant", "internal/store", "internal/dense"},
	{"internal/simd", "internal/child", "internal/crash", "internal/atomicfile", "internal/tomlfile", "internal/shell", "internal/picture", "views"},
}

// tools serve tests and builds, and are no part of the program.
var tools = []string{"backend/conformance", "internal/docgen", "internal/estimate/measure", "internal/llm/llmtest", "internal/simd/gen", "internal/tape/tapetest", "internal/termtest", "internal/testmodel", "interop", "release"}

func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, pkg) })
}

// eachSource visits the program's files, but for its tests and tools.
func eachSource(t *testing.T, visit func(path string, file *ast.File)) {
	t.Helper()
	err := filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != "." && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") || slices.Contains(tools, filepath.Dir(path)) {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err == nil {
			visit(path, file)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestImportsRunOneWay(t *testing.T) {
	eachSource(t, func(path string, file *ast.File) {
		pkg := filepath.Dir(path)
		if layerOf(pkg) < 0 {
			t.Errorf("%s has no layer", pkg)
		}
		for _, spec := range file.Imports {
			if imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "gqtui/"); ours && layerOf(imported) <= layerOf(pkg) {
				t.Errorf("%s imports %s, which is not below it", path, imported)
			}
		}
	})
}

func TestNobodyAsksWhichTargetItHas(t *testing.T) {
	targets := []string{"GGUF", "MLX", "CompressedTensors", "Safetensors", "JSON"}
	eachSource(t, func(path string, file *ast.File) {
		for node := range ast.Preorder(file) {
			if member, ok := node.(*ast.SelectorExpr); ok && types.ExprString(member.X) == "target" && slices.Contains(targets, member.Sel.Name) {
				t.Errorf("%s names the target %s", path, member.Sel.Name)
			}
		}
	})
}
