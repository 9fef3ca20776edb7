package dialect

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"

	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/files"
	"gqtui/ioformats/safetensors"
)

// readJSON reads entrenar's JSON into the parts that its safetensors layout would have.
func readJSON(c *checkpoint.Checkpoint, set *files.Set) error {
	data := bytes.TrimPrefix(set.Weights[0].Data, []byte(files.ByteOrderMark))
	entries, valid := splitJSON(unsafe.String(unsafe.SliceData(data), len(data)))
	if !valid {
		return fmt.Errorf("%s is not valid JSON; it may be cut short", c.Path)
	}
	if len(entries) > safetensors.MaxTensors {
		return fmt.Errorf("%s is over the limit of %d tensors", c.Path, safetensors.MaxTensors)
	}
	p := newPool(0)
	for _, entry := range entries {
		if err := safetensors.CheckName(entry.name); err != nil {
			return fmt.Errorf("%s: %w", c.Path, err)
		}
		if err := p.addJSON(entry.name, entry.fields); err != nil {
			return fmt.Errorf("%s: entry %q: %w", c.Path, entry.name, err)
		}
	}
	if len(p.parts) == 0 {
		return fmt.Errorf("%s holds no tensors", c.Path)
	}
	err := readParts(c, p, set)
	c.Format = "json"
	return err
}

type jsonEntry struct {
	name   string
	fields map[string]gjson.Result
}

// splitJSON validates all but the lists of data, which are checked as they are parsed.
func splitJSON(text string) (entries []jsonEntry, valid bool) {
	text = strings.TrimSpace(text)
	var skeleton []byte
	copied := 0
	gjson.Parse(text).ForEach(func(key, value gjson.Result) bool {
		entry := jsonEntry{strings.Clone(key.String()), value.Map()} // the text is unmapped on closing
		if list := entry.fields["data"]; list.IsArray() && list.Index >= copied {
			skeleton, copied = append(append(skeleton, text[copied:list.Index]...), "[]"...), list.Index+len(list.Raw)
		}
		entries = append(entries, entry)
		return len(entries) <= safetensors.MaxTensors
	})
	return entries, len(entries) > safetensors.MaxTensors || json.Valid(append(skeleton, text[copied:]...))
}

func (p *pool) addJSON(name string, fields map[string]gjson.Result) error {
	var shape []int
	if !fields["data"].IsArray() || json.Unmarshal([]byte(fields["shape"].Raw), &shape) != nil {
		return errors.New("it is not a tensor with data and a shape, so this is not a file of weights")
	}
	if record, ok := fields[recordField]; ok {
		if err := json.Unmarshal([]byte(record.Raw), &p.metadata); err != nil {
			return fmt.Errorf("its %s field: %w", recordField, err)
		}
	}
	parameters, isQuantized := fields["params"]
	if !isQuantized {
		return p.addNumbers(name, safetensors.DType(cmp.Or(strings.Clone(fields["dtype"].Str), "F32")), shape, fields["data"])
	}
	if err := p.addNumbers(name, safetensors.I8, shape, fields["data"]); err != nil {
		return err
	}
	return p.addParameters(name, shape, parameters.Map())
}

func (p *pool) addParameters(name string, shape []int, parameters map[string]gjson.Result) error {
	granularity, mode := parameters["granularity"], parameters["mode"].Str
	form := IntegerForm{int(parameters["bits"].Int()), mode == "Symmetric", granularity.Str == "PerTensor"}
	if form.Bits != 4 && form.Bits != 8 || !form.Symmetric && mode != "Asymmetric" {
		return fmt.Errorf("%d bits in mode %.40q is not implemented", form.Bits, mode)
	}
	switch {
	case form.PerTensor:
		p.runs[name] = checkpoint.Product(shape)
	case granularity.Str == "PerChannel" && len(shape) > 0:
		p.runs[name] = checkpoint.Product(shape[1:])
	case granularity.Get("PerGroup").Int() > 0:
		p.runs[name] = int(granularity.Get("PerGroup").Int())
	default:
		return fmt.Errorf("granularity %.40q is not implemented", granularity.Raw)
	}
	p.records[name] = checkpoint.TensorRecord{Scheme: form.Scheme().Name, Shape: shape}
	count := func(key string) []int { return []int{int(parameters[key].Get("#").Int())} }
	err := p.addNumbers(name+scaleSuffixOfCodes, safetensors.F32, count("scales"), parameters["scales"])
	if zeros := count("zero_points"); err == nil && !form.Symmetric && zeros[0] > 0 {
		return p.addNumbers(name+zeroPointSuffix, safetensors.I32, zeros, parameters["zero_points"])
	}
	return err
}

func (p *pool) addNumbers(name string, dtype safetensors.DType, shape []int, list gjson.Result) error {
	size, err := dtype.Bytes(shape)
	if _, repeated := p.parts[name]; repeated {
		return errors.New("it is listed twice")
	}
	if err != nil {
		return err
	}
	if numberFormats[dtype] == nil {
		return fmt.Errorf("dtype %s is not implemented in JSON", dtype)
	}
	data, err := parseList(make([]byte, 0, min(size, 4*int64(len(list.Raw)))+8), list.Raw, dtype)
	if err != nil {
		return err
	}
	if int64(len(data)) != size {
		return fmt.Errorf("shape %v needs %d values, and it has %d", shape, checkpoint.Product(shape), len(data)*8/dtype.Bits())
	}
	p.add(checkpoint.Part{Name: name, DType: dtype, Shape: shape, Bytes: size, Data: data})
	return nil
}
