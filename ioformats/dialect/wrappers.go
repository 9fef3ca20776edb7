package dialect

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/folder"
)

var (
	// The compiler, FSDP and activation checkpointing may wrap any module.
	anywhere = regexp.MustCompile(`(^|\.)(?:(?:_orig_mod|_fsdp_wrapped_module|_checkpoint_wrapped_module|_fpw_module)\.)+`)
	// PEFT keeps a base's own weights under these, in the modules that it adapts.
	aroundBase = regexp.MustCompile(`\.(?:(?:token_adapter\.)?base_layer\.|original_module\.)+`)
)

// These wrap the whole model, so they count only where every name begins with them.
const dataParallel, peftModel = "module.", "base_model.model."

// unwrapped returns the names without their wrappers, and whether PEFT's was among them.
func unwrapped(stored []string) (names []string, isPEFT bool) {
	names = slices.Clone(stored)
	for i, name := range names {
		if strings.Contains(name, "_mod") {
			names[i] = anywhere.ReplaceAllString(name, "$1")
		}
	}
	strip := func(prefix string) bool {
		all := len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) })
		for i := 0; all && i < len(names); i++ {
			names[i] = names[i][len(prefix):]
		}
		return all
	}
	for {
		if strip(peftModel) {
			isPEFT = true
		} else if !strip(dataParallel) {
			return names, isPEFT
		}
	}
}

// unwrapModel gives a model's parts the names that they had before training. A lone file's stay as they are.
func (p *pool) unwrapModel(c *checkpoint.Checkpoint) error {
	names, isPEFT := unwrapped(p.names)
	isLowRank, hasConfig := func(name string) bool { return strings.Contains(name, ".lora_") }, c.Side[folder.AdapterConfig] != nil
	if !hasConfig && (isPEFT || c.Config != nil) && slices.ContainsFunc(names, isLowRank) {
		c.Doubt(checkpoint.Broken, "it holds a LoRA adapter, and the %s that says how to merge it is missing; put that beside it", folder.AdapterConfig)
	}
	if c.Lone {
		return nil
	}
	for i, name := range names {
		if (isPEFT || hasConfig) && !isLowRank(name) {
			names[i] = aroundBase.ReplaceAllString(name, ".")
		}
	}
	return p.rename(names)
}

func (p *pool) rename(names []string) error {
	if slices.Equal(names, p.names) {
		return nil
	}
	stored, parts := p.names, p.parts
	p.names, p.parts, p.stored = nil, make(map[string]checkpoint.Part, len(names)), make(map[string]string, len(names))
	for i, name := range names {
		part := parts[stored[i]]
		if part.Name = name; !p.add(part) {
			return fmt.Errorf("%q and %q are the same tensor", p.stored[name], stored[i])
		}
		p.stored[name] = stored[i]
	}
	return nil
}

func (p *pool) restoreNames(tensors []*checkpoint.Tensor) {
	for _, t := range tensors {
		if stored, ok := p.stored[t.StoredName]; ok && stored != t.StoredName {
			t.StoredName, t.Wrapped = stored, true
		}
	}
}
