package main

import (
	"fmt"
	"slices"
	"strings"
)

// A kernel is one function of package simd.
type kernel struct {
	name   string
	doc    string // follows the name in the doc comment
	params []param
	body   func(b *builder)
}

// A param is a slice, which the assembly receives as a pointer, or a number.
type param struct {
	name, goType string
	length       string // a slice's least length, as a Go expression
	derived      string // a number that the wrapper computes, as a Go expression
	stride       int    // in an elementwise kernel, a slice's bytes for each element
	chains       int    // of an elementwise kernel's n: how many vectors it takes at a time, if more than one
}

// anyType stands for a slice of any element type, whose length is in bytes.
const anyType = "[]T"

func slice(name, elem, length string) param {
	return param{name: name, goType: "[]" + elem, length: length}
}
func floats(name, length string) param { return slice(name, "float32", length) }
func integer(name string) param        { return param{name: name, goType: "int"} }
func float(name string) param          { return param{name: name, goType: "float32"} }
func pointer(name, to string) param    { return param{name: name, goType: "*" + to} }
func derived(name, from string) param  { return param{name: name, goType: "int", derived: from} }

func (p param) isSlice() bool   { return strings.HasPrefix(p.goType, "[]") }
func (p param) isPointer() bool { return p.isSlice() || strings.HasPrefix(p.goType, "*") }

func (p param) size() int {
	if p.goType == "float32" {
		return 4
	}
	return 8
}

func (k kernel) symbol(suffix string) string {
	return strings.ToLower(k.name[:1]) + k.name[1:] + suffix
}

func (k kernel) existsIn(set *instructionSet) bool {
	return set == avx512 || !strings.HasPrefix(k.name, bfloatTile)
}

func (k kernel) isElementwise() bool {
	return slices.ContainsFunc(k.params, func(p param) bool { return p.stride > 0 })
}

// find returns a parameter and its offset in the frame.
func (k kernel) find(name string) (param, int) {
	offset := 0
	for _, p := range k.params {
		offset = (offset + p.size() - 1) / p.size() * p.size()
		if p.name == name {
			return p, offset
		}
		offset += p.size()
	}
	panic(fmt.Sprintf("%s has no parameter %s", k.name, name))
}

func (k kernel) frameSize() int {
	last, offset := k.find(k.params[len(k.params)-1].name)
	return offset + last.size()
}
