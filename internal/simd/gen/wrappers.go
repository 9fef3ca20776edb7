package main

import (
	"fmt"
	"strings"
)

// apiSource writes the functions that callers use: they check every length, so
// that a mistake is a panic and not a stray access.
func apiSource(kernels []kernel) string {
	var text strings.Builder
	for _, k := range kernels {
		if k.doc != "" {
			fmt.Fprintf(&text, "// %s %s\n", k.name, strings.ReplaceAll(k.doc, "\n", "\n// "))
		}
		fmt.Fprintf(&text, "func %s {\n%s", k.signature(), k.checks())
		if k.isElementwise() {
			count, _ := k.find("n")
			fmt.Fprintf(&text, "whole := n &^ (%d*Lanes - 1)\nif whole > 0 {\n%s(%s)\n}\nif whole < n {\n%s(%s)\n}\n",
				max(count.chains, 1), k.symbol("Active"), k.arguments("", "whole"), k.symbol(portable.name), k.arguments("whole", "n-whole"))
		} else {
			fmt.Fprintf(&text, "%s(%s)\n", k.symbol("Active"), k.arguments("", "n"))
		}
		text.WriteString("}\n\n")
	}
	return text.String()
}

func (k kernel) signature() string {
	var params []string
	name := k.name
	for _, p := range k.params {
		if p.derived == "" {
			params = append(params, p.name+" "+p.goType)
		}
		if p.goType == anyType {
			name = k.name + "[T Element]"
		}
	}
	return name + "(" + strings.Join(params, ", ") + ")"
}

func (k kernel) checks() string {
	var derivations, checks strings.Builder
	for _, p := range k.params {
		switch {
		case p.derived != "":
			fmt.Fprintf(&derivations, "%s := %s\nif %[1]s == 0 {\nreturn\n}\n", p.name, p.derived)
		case p.goType == anyType:
			fmt.Fprintf(&checks, "_ = Bytes(%s)[%s-1]\n", p.name, p.length)
		case p.isSlice():
			fmt.Fprintf(&checks, "_ = %s[%s-1]\n", p.name, p.length)
		}
	}
	return derivations.String() + checks.String()
}

// arguments lists a call's arguments. An elementwise kernel starts at the
// element skip, and takes count elements.
func (k kernel) arguments(skip, count string) string {
	var arguments []string
	for _, p := range k.params {
		argument := p.name
		switch {
		case p.name == "n":
			argument = count
		case p.isSlice():
			argument = "address(" + p.name + ")"
		case p.isPointer():
			argument = "unsafe.Pointer(" + p.name + ")"
		}
		if skip != "" && p.stride > 0 {
			argument = fmt.Sprintf("unsafe.Add(%s, %s*%d)", argument, skip, p.stride)
		}
		arguments = append(arguments, argument)
	}
	return strings.Join(arguments, ", ")
}

// rawParams returns the parameters as the lowered kernels take them, and their names.
func (k kernel) rawParams() (declared, names string) {
	var params, arguments []string
	for _, p := range k.params {
		goType := p.goType
		if p.isPointer() {
			goType = "unsafe.Pointer"
		}
		params, arguments = append(params, p.name+" "+goType), append(arguments, p.name)
	}
	return strings.Join(params, ", "), strings.Join(arguments, ", ")
}

// dispatchSource declares one architecture's assembly, and chooses among its sets.
func dispatchSource(kernels []kernel, sets ...*instructionSet) string {
	var text strings.Builder
	for _, k := range kernels {
		params, names := k.rawParams()
		var choices strings.Builder
		for _, set := range sets {
			if !k.existsIn(set) {
				continue
			}
			fmt.Fprintf(&text, "//go:noescape\nfunc %s(%s)\n\n", k.symbol(set.name), params)
			fmt.Fprintf(&choices, "if active == %s {\n%s(%s)\nreturn\n}\n", set.name, k.symbol(set.name), names)
		}
		fmt.Fprintf(&text, "func %s(%s) {\n%s%s(%s)\n}\n\n", k.symbol("Active"), params, choices.String(), k.symbol(portable.name), names)
	}
	return text.String()
}
