package backend_test

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gqtui/backend"
	"gqtui/internal/plan"
	"gqtui/internal/testmodel"
	"gqtui/quant"
)

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestExportIsWhatWasShownAtAnyThreadCount(t *testing.T) {
	dir, recipe := testmodel.Tiny().Dir(t), plan.Recipe{Preset: "q4_k_m"}
	one, many := open(t, dir, 1), open(t, dir, 5)
	first, reports := one.export(one.plan(recipe))
	second, _ := many.export(many.plan(recipe))
	data := read(t, first)
	if !bytes.Equal(data, read(t, second)) {
		t.Error("the thread count changed the file")
	}
	if sized := last[backend.Sized](one.do(backend.Size{Plan: one.plan(recipe)})); sized != (backend.Sized{Bytes: int64(len(data)), Exact: true}) {
		t.Errorf("%+v for a file of %d bytes", sized, len(data))
	}
	if !maps.Equal(exactFigures(reports), exactFigures(many.do(backend.Measure{Plan: many.plan(recipe)}))) {
		t.Error("measuring and exporting gave different figures")
	}
}

// failedExport returns an export's error, having checked that it left nothing.
func (r rig) failedExport(p plan.Plan) error {
	r.t.Helper()
	dir := r.t.TempDir()
	_, err := r.try(backend.Export{Plan: p, Path: filepath.Join(dir, "out.gguf")})
	if left, _ := os.ReadDir(dir); err == nil || len(left) > 0 {
		r.t.Fatalf("the export gave %v and left %v", err, left)
	}
	return err
}

func TestNonFiniteValuesPassOnlyThroughFloats(t *testing.T) {
	r := open(t, withNonFinite().Dir(t), 2)
	err := r.failedExport(r.uniform("q8_0"))
	if checkNonFinite(t, err); !strings.Contains(err.Error(), up) {
		t.Errorf("%v does not name the tensor", err)
	}
	for _, scheme := range []string{"keep", "f32"} {
		path, _ := r.export(r.uniform(scheme))
		again := open(t, path, 1)
		for _, m := range all[backend.Measured](again.do(backend.Measure{Plan: plan.Stored(again.checkpoint)})) {
			if m.Key.Tensor == again.up() {
				checkNonFinite(t, m.Err)
			}
		}
	}
}

func TestValuesOutOfRangeAreRefused(t *testing.T) {
	m := testmodel.Tiny()
	m.Tensor(up).Values = spiked(map[int]float32{9: 7e4, 90000: 1e9})
	r := open(t, m.Dir(t), 2)
	for _, scheme := range []string{"f16", "q8_0"} {
		err := r.failedExport(r.uniform(scheme))
		if _, ok := errors.AsType[*quant.RangeError](err); !ok || !strings.Contains(err.Error(), up) {
			t.Errorf("%s: got %v", scheme, err)
		}
	}
}

func TestCancelledExportLeavesNothing(t *testing.T) {
	r, dir := open(t, testmodel.Tiny().Dir(t), 2), t.TempDir()
	id := r.Submit(backend.Export{Plan: r.uniform("q4_k"), Path: filepath.Join(dir, "out.gguf")})
	r.Cancel(id)
	err := r.await(id)
	if left, _ := os.ReadDir(dir); !errors.Is(err, context.Canceled) || len(left) > 0 {
		t.Errorf("the export gave %v and left %v", err, left)
	}
}

func TestKeepCopiesAQuantizedSource(t *testing.T) {
	r := open(t, testmodel.Tiny().Dir(t), 2)
	first, _ := r.export(r.uniform("q4_k"))
	quantized := open(t, first, 2)
	second, reports := quantized.export(quantized.uniform("keep"))
	for _, tensor := range open(t, second, 1).checkpoint.Tensors {
		source := quantized.checkpoint.Tensor(tensor.Name)
		if !bytes.Equal(tensor.Weights.Slice(0, tensor.Rows()).Data, source.Weights.Slice(0, source.Rows()).Data) {
			t.Errorf("%s changed", tensor.Name)
		}
	}
	for key, figures := range exactFigures(reports) {
		if !figures.Lossless() {
			t.Errorf("%+v has %+v", key, figures)
		}
	}
}

func TestKeepGivesMLXAGPTQModelsOwnCodes(t *testing.T) {
	m, module := testmodel.Tiny(), strings.TrimSuffix(up, ".weight")
	m.Tensors = append(slices.DeleteFunc(m.Tensors, func(t testmodel.Tensor) bool { return t.Name == up }),
		testmodel.Tensor{Name: module + ".qweight", DType: "I32", Shape: []int{32, 512}, Raw: []byte("\x43\x65\x87")}, // far from the ends of the range
		testmodel.Tensor{Name: module + ".qzeros", DType: "I32", Shape: []int{2, 64}, Raw: []byte("\x66")},
		testmodel.Tensor{Name: module + ".scales", Shape: []int{2, 512}})
	r := open(t, m.Dir(t), 2)
	p := r.plan(plan.Recipe{Scheme: "keep", Target: "mlx"})
	path := filepath.Join(t.TempDir(), "out")
	db, _ := exactFigures(r.do(backend.Export{Plan: p, Path: path}))[backend.KeyOf(p, r.up(), p.Choice(r.up()).Scheme)].SQNR()
	was, is := r.checkpoint.Tensor(up).Weights.Slice(0, 512), open(t, path, 1).checkpoint.Tensor(up).Weights.Slice(0, 512)
	if !bytes.Equal(was.Data, is.Data) || is.Scheme.ScaleType() != quant.BF16 || db < 40 {
		t.Errorf("it has other codes, or scales in %v, or an SQNR of %g", is.Scheme.ScaleType(), db)
	}
}
