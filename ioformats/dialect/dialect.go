// Package dialect reads each way of storing weights into a checkpoint, and writes those that are also exported.
package dialect

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"gqtui/internal/arch"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/safetensors"
	"gqtui/quant"
)

type object = map[string]any

var le = binary.LittleEndian

// A pool holds a checkpoint's parts until they are claimed by tensors, and what its files say of them.
type pool struct {
	parts    map[string]checkpoint.Part
	stored   map[string]string // how the files spell the names that were unwrapped
	names    []string          // of the parts, in the order of their files
	metadata map[string]string
	records  map[string]checkpoint.TensorRecord
	blobs    map[string]quantizationSettings
	runs     map[string]int // how many weights share a scale, where a file says so
	config   *arch.Config   // may be nil
	settings quantizationSettings
	modules  map[string]json.RawMessage // MLX's settings for single modules
}

// newPool has room for so many parts, and grows for more.
func newPool(parts int) *pool {
	return &pool{
		parts: make(map[string]checkpoint.Part, parts), names: make([]string, 0, parts),
		metadata: map[string]string{}, records: map[string]checkpoint.TensorRecord{},
		blobs: map[string]quantizationSettings{}, runs: map[string]int{},
	}
}

// add reports whether the part's name is new.
func (p *pool) add(stored checkpoint.Part) bool {
	p.parts[stored.Name], p.names = stored, append(p.names, stored.Name)
	return len(p.parts) == len(p.names)
}

// A dialect is one convention for storing a quantized tensor as several parts.
type dialect struct {
	name string
	// claim returns the tensor whose codes are in the part, or nil if it is not of this dialect.
	claim func(*pool, checkpoint.Part) (*checkpoint.Tensor, error)
}

func dialects() []dialect {
	return []dialect{
		{"bitsandbytes", claimCodebooked},
		{"bitsandbytes", claimRowScaled},
		{"entrenar", claimIntegers},
		{"ternary", claimTernary},
		{"mlx", claimMLX},
		{"ollama", claimOllama},
		{"modelopt", claimModelOpt},
		{"compressed-tensors", claimCompressed},
		{"compressed-tensors", claimPackedIntegers},
		{"compressed-tensors", claimServedFP8},
		{"gpt-oss", claimBlocks},
		{"fp8", claimTiled},
		{"gptq", claimGPTQ},
		{"awq", claimAWQ},
	}
}

// knownMethods are the values of quant_method whose tensors some dialect claims.
var knownMethods = []string{"", "awq", "bitsandbytes", "compressed-tensors", "fbgemm_fp8", "fp8", "gptq", "modelopt", "mxfp4", "mxfp8"}

// addMetadata merges a file's metadata. What an Ollama blob says of all its tensors is noted for each.
func (p *pool) addMetadata(header *safetensors.Header) {
	maps.Copy(p.metadata, header.Metadata)
	for _, t := range header.Tensors {
		if t.DType == safetensors.U32 {
			stated := func(key string) string { return cmp.Or(header.Metadata[t.Name+"."+key], header.Metadata[key]) }
			bits, _ := strconv.Atoi(strings.TrimPrefix(stated("quant_type"), "int"))
			group, _ := strconv.Atoi(stated("group_size"))
			p.blobs[t.Name] = quantizationSettings{Bits: bits, GroupSize: group}
		}
	}
}

func readDialects(c *checkpoint.Checkpoint, p *pool) error {
	if !slices.Contains(knownMethods, strings.ToLower(p.settings.Method)) {
		return fmt.Errorf("quant_method %q is not implemented; "+openOriginal, p.settings.Method)
	}
	if text := p.metadata[checkpoint.TensorsKey]; text != "" {
		if err := json.Unmarshal([]byte(text), &p.records); err != nil {
			return fmt.Errorf("metadata %s: %w", checkpoint.TensorsKey, err)
		}
	}
	known := dialects()
	for _, name := range p.mayBeCodes() {
		if err := claim(c, p, name, known); err != nil {
			return fmt.Errorf("tensor %q: %w", name, err)
		}
	}
	for _, name := range p.names {
		if err := p.checkPlain(name); err != nil {
			return fmt.Errorf("tensor %q: %w", name, err)
		}
	}
	c.Tensors = append(c.Tensors, p.plainTensors()...)
	return nil
}

// plainTensors makes a tensor of each part that is unclaimed. Fresh memory is most of the cost, which threads can share.
func (p *pool) plainTensors() []*checkpoint.Tensor {
	const share = 1 << 13
	tensors := make([]*checkpoint.Tensor, len(p.names))
	var threads sync.WaitGroup
	for from := 0; from < len(tensors); from += share {
		threads.Go(func() {
			for i := from; i < min(from+share, len(tensors)); i++ {
				if unclaimed, ok := p.parts[p.names[i]]; ok {
					tensors[i] = checkpoint.PlainTensor(unclaimed)
				}
			}
		})
	}
	threads.Wait()
	return slices.DeleteFunc(tensors, func(t *checkpoint.Tensor) bool { return t == nil })
}

func (p *pool) mayBeCodes() (names []string) {
	for name, stored := range p.parts {
		if !stored.IsFloat() && stored.Bytes > 0 && len(stored.Shape) > 0 {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func claim(c *checkpoint.Checkpoint, p *pool, name string, known []dialect) error {
	codes, unclaimed := p.parts[name]
	if !unclaimed {
		return nil
	}
	for _, d := range known {
		t, err := d.claim(p, codes)
		if err != nil {
			return err
		}
		if t != nil {
			for _, claimed := range t.Parts {
				delete(p.parts, claimed.Name)
			}
			c.Tensors, c.Format = append(c.Tensors, t), d.name
			return nil
		}
	}
	return nil
}

// checkPlain refuses codes that no dialect could pair with their scales.
func (p *pool) checkPlain(name string) error {
	for _, suffix := range []string{".qweight", ".weight_packed", ".weight.absmax", ".SCB", ".q_weight", ".W_q"} {
		if strings.HasSuffix(name, suffix) && p.parts[name].Name != "" {
			return errors.New("it is packed in a way that is not implemented, or its scales are missing; " + openOriginal)
		}
	}
	return nil
}

// first returns the first of the named parts that exists.
func (p *pool) first(names ...string) (checkpoint.Part, bool) {
	for _, name := range names {
		if found, ok := p.parts[name]; ok {
			return found, true
		}
	}
	return checkpoint.Part{}, false
}

func mismatch(companion, codes checkpoint.Part) error {
	return fmt.Errorf("it is %s %v, which does not go with %q, %s %v",
		codes.DType, codes.Shape, companion.Name, companion.DType, companion.Shape)
}

// Named returns the scheme of a name, in any case, or nil.
func Named(schemes []*quant.Scheme, name string) *quant.Scheme {
	if i := slices.IndexFunc(schemes, func(s *quant.Scheme) bool { return strings.EqualFold(s.Name, name) }); i >= 0 {
		return schemes[i]
	}
	return nil
}
