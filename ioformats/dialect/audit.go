package dialect

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"gqtui/internal/tokenizer"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/files"
	"gqtui/ioformats/folder"
)

// auditCodes finds what belongs to a quantized weight and was not read with it, such as a scale for its input.
func auditCodes(c *checkpoint.Checkpoint, p *pool) {
	quantized := map[string]bool{}
	for _, t := range c.Tensors {
		if t.IsQuantized() && strings.HasSuffix(t.Name, checkpoint.WeightSuffix) && p.metadata[checkpoint.VersionKey] == "" {
			quantized[checkpoint.ModuleOf(t.Name)] = true
		}
	}
	if len(quantized) == 0 && p.settings.Method == "" {
		return
	}
	var unread []string
	for _, t := range c.Tensors {
		module, last := t.Name[:max(strings.LastIndexByte(t.Name, '.'), 0)], filepath.Ext(t.Name)
		isCompanion := quantized[strings.TrimSuffix(checkpoint.ModuleOf(module), ".input_quantizer")] && last != ".bias" && last != checkpoint.WeightSuffix && !t.IsCacheScale()
		if isCompanion || p.settings.Method != "" && t.Weights == nil && last == checkpoint.WeightSuffix && len(t.Shape) > 1 {
			unread = append(unread, t.StoredName)
		}
	}
	if slices.Sort(unread); unread != nil {
		c.Doubt(checkpoint.Broken, "tensor %s is part of a quantized layer in a way that is not implemented; "+openOriginal, checkpoint.Some(unread))
	}
}

// settleLone decides whether tensors that no config describes are only that, or a model that has lost its description.
func settleLone(c *checkpoint.Checkpoint, set *files.Set) {
	const wayOut = "; to export the tensors alone, move their file to a folder of its own"
	isKnown := func(t *checkpoint.Tensor) bool { _, known := c.Config.Lookup(t.Name); return known }
	if c.Config != nil && !slices.ContainsFunc(c.Tensors, isKnown) {
		prefix := unknownPrefix(c)
		if prefix != "" {
			c.Doubt(checkpoint.Broken, "its tensors' names begin with %.80q, which is no wrapper that gqtui knows; save the model inside it", prefix)
		} else if set.IsFolders() {
			c.Doubt(checkpoint.Broken, "it has none of the tensors that its %s describes"+wayOut, folder.Config)
		}
		c.Config, c.Lone, c.ConfigErr = nil, true, fmt.Errorf("%s has none of the tensors that the %s beside it describes", c.Path, folder.Config)
	} else if c.Lone && set.IsFolders() && slices.ContainsFunc(tokenizer.Forms, func(name string) bool { return c.Side[name] != nil }) {
		c.Doubt(checkpoint.Broken, "it has a tokenizer but no %s with a model_type; put the model's beside it, or"+wayOut[1:], folder.Config)
	}
}

// unknownPrefix returns what stands before names that the family knows, or "".
func unknownPrefix(c *checkpoint.Checkpoint) string {
	for _, t := range c.Tensors[:min(len(c.Tensors), 64)] {
		for at, char := range t.Name {
			if char != '.' {
				continue
			}
			if entry, known := c.Config.Lookup(t.Name[at+1:]); known && slices.Equal(entry.Shape, t.Shape) {
				return t.Name[:at+1]
			}
		}
	}
	return ""
}

// AuditFiles accounts for the files that no export holds, in the folders that the model was read from.
func AuditFiles(c *checkpoint.Checkpoint, sets ...*files.Set) {
	if c.Lone || c.GGUF != nil {
		c.Side = nil // whatever lies beside it is another model's
		return
	}
	for _, set := range sets {
		auditOthers(c, set)
	}
	auditSide(c)
}

const noLoader = "no loader reads it"

// listedModules returns the folders that an embedder's modules.json names.
func listedModules(c *checkpoint.Checkpoint) (dirs []string) {
	list, _ := c.ReadSide(folder.ModuleList) // an export reads it again, and reports the error
	for _, dir := range gjson.GetBytes(list, "#.path").Array() {
		dirs = append(dirs, dir.Str)
	}
	return dirs
}

// isUnlisted tells a file of the user's own, in a folder that is only named like a module.
func isUnlisted(name string, modules []string) bool {
	dir, _, isNested := strings.Cut(name, "/")
	return isNested && folder.KindOf(name) == folder.Module && !slices.Contains(modules, dir)
}

func auditOthers(c *checkpoint.Checkpoint, set *files.Set) {
	var strays []string
	modules := listedModules(c)
	for _, name := range set.Others {
		reason := noLoader
		switch kind := folder.KindOf(name); {
		case kind == folder.TrainerState:
			reason = "a trainer's state"
		case slices.Contains(modules, name):
			c.Doubt(checkpoint.Broken, "its module %s is not a folder with a name like 2_Dense; make it one, also in %s", name, folder.ModuleList)
		case isUnlisted(name, modules):
		case kind == folder.Description, kind == folder.Module, name == tokenizer.TemplateFolder:
			c.Doubt(checkpoint.Broken, "its %s is a folder within a part, or a link that leads out of the model; put the files themselves there", name)
		case kind.IsSide():
			reason = "a link that leads out of the folder"
		case kind != folder.Tensors:
		case !set.IsFolder, set.OnHub, folder.IsCopy(name),
			files.MetadataText(filepath.Join(filepath.Dir(set.Weights[0].Path), name), checkpoint.VersionKey) != "": // an export of ours
			reason = "other weights, which the model's loader does not read"
		default:
			strays = append(strays, name)
		}
		c.LeftOutFiles = append(c.LeftOutFiles, checkpoint.LeftOut{Name: name, Reason: reason})
	}
	if strays != nil {
		c.Doubt(checkpoint.Broken, "beside it lies %s, which may be part of the model; if not, name %s in place of the folder",
			checkpoint.Some(strays), filepath.Base(set.Weights[0].Path))
	}
}

// auditSide accounts for the side files that are read, but not carried.
func auditSide(c *checkpoint.Checkpoint) {
	for _, name := range c.SortCode() {
		c.LeftOutFiles = append(c.LeftOutFiles, checkpoint.LeftOut{Name: name, Reason: "a script that the model does not refer to"})
	}
	reasons := map[folder.Kind]string{folder.Card: "it describes the source", folder.Settings: "it describes how the source is stored"}
	modules := listedModules(c)
	for _, name := range slices.Sorted(maps.Keys(c.Side)) {
		reason := reasons[folder.KindOf(name)]
		if isUnlisted(name, modules) {
			reason = noLoader
			delete(c.Side, name)
		}
		if reason != "" {
			c.LeftOutFiles = append(c.LeftOutFiles, checkpoint.LeftOut{Name: name, Reason: reason})
		}
	}
}
