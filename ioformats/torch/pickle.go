package torch

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nlpodyssey/gopickle/pickle"
	"github.com/nlpodyssey/gopickle/types"

	"gqtui/internal/child"
	"gqtui/ioformats/safetensors"
)

// The library allocates whatever a pickle asks for, so it works in a process of its own.
var unpickleJob = child.Job[[]byte, []Tensor]{Name: "unpickle", Limit: 20 * time.Second, Work: func(data []byte) ([]Tensor, error) {
	child.LimitMemory(1 << 30)
	return unpickle(data)
}}

func init() { unpickleJob.Serve() }

// dtypes go by the name of a class of storage, or of a torch.dtype.
var dtypes = map[string]safetensors.DType{
	"DoubleStorage": safetensors.F64, "FloatStorage": safetensors.F32, "HalfStorage": safetensors.F16, "BFloat16Storage": safetensors.BF16,
	"LongStorage": "I64", "IntStorage": safetensors.I32, "ShortStorage": "I16", "CharStorage": safetensors.I8,
	"ByteStorage": safetensors.U8, "BoolStorage": "BOOL", "UntypedStorage": safetensors.U8,
	"float32": safetensors.F32, "float16": safetensors.F16, "bfloat16": safetensors.BF16,
	"float8_e4m3fn": safetensors.F8E4M3, "float8_e5m2": "F8_E5M2", "uint16": "U16", "uint32": safetensors.U32,
}

// A function stands in for one of Python's.
type function func(args ...any) (any, error)

func (f function) Call(args ...any) (any, error) { return f(args...) }

// findGlobal knows what a dictionary of tensors needs, and refuses all else.
func findGlobal(module, name string) (any, error) {
	if dtype, ok := dtypes[name]; ok && (module == "torch" || module == "torch.storage") {
		return dtype, nil
	}
	switch module + "." + name {
	case "torch._utils._rebuild_tensor_v2", "torch._utils._rebuild_tensor_v3":
		return function(rebuildTensor), nil
	case "torch._utils._rebuild_parameter", "torch._utils._rebuild_parameter_with_state", "torch.Size", "torch.device", "__builtin__.set":
		return function(func(args ...any) (any, error) { return item[any](args, 0), nil }), nil
	}
	return nil, fmt.Errorf("it names the Python object %.100q, and only tensors and plain data are read", module+"."+name)
}

// item returns an element of a tuple, or the zero value if it is absent or of another type.
func item[T any](tuple []any, index int) (value T) {
	if index < len(tuple) {
		value, _ = tuple[index].(T)
	}
	return value
}

// loadStorage reads ("storage", class, key, device, length).
func loadStorage(id any) (any, error) {
	fields, ok := id.(*types.Tuple)
	if !ok || item[string](*fields, 0) != "storage" {
		return nil, errors.New("it refers to something that is not a storage")
	}
	return Tensor{DType: item[safetensors.DType](*fields, 1), Storage: item[string](*fields, 2)}, nil
}

// rebuildTensor reads (storage, offset, shape, strides, requires_grad, hooks), and then a dtype or flags.
func rebuildTensor(args ...any) (any, error) {
	t, shape, strides := item[Tensor](args, 0), item[*types.Tuple](args, 2), item[*types.Tuple](args, 3)
	if t.DType == "" || shape == nil || strides == nil {
		return nil, errors.New("a tensor has no storage or shape")
	}
	if dtype := item[safetensors.DType](args, 6); dtype != "" {
		t.DType = dtype
	} else if flags := item[*types.Dict](args, 6); flags != nil && flags.Len() > 0 {
		return nil, errors.New("a tensor is a negated or conjugate view")
	}
	numbers := slices.Concat(args[1:2], *shape, *strides)
	whole := make([]int, len(numbers))
	for i, number := range numbers {
		var ok bool
		if whole[i], ok = number.(int); !ok {
			return nil, errors.New("a tensor's shape is not whole numbers")
		}
	}
	t.Start, t.Shape, t.Strides = int64(whole[0]), whole[1:][:shape.Len()], whole[1+shape.Len():]
	return &t, nil
}

func unpickle(data []byte) ([]Tensor, error) {
	u := pickle.NewUnpickler(bytes.NewReader(data))
	u.FindClass, u.PersistentLoad = findGlobal, loadStorage
	root, err := u.Load()
	if err != nil {
		return nil, fmt.Errorf("%.300w", err)
	}
	return stateDict(entriesOf(root))
}

func entriesOf(value any) (entries types.Dict) {
	switch dict := value.(type) {
	case *types.Dict:
		return *dict
	case *types.OrderedDict:
		for element := dict.List.Front(); element != nil; element = element.Next() {
			entry := element.Value.(*types.OrderedDictEntry)
			entries.Set(entry.Key, entry.Value)
		}
	}
	return entries
}

// modelKeys are where training loops put the model, beside their own state.
var modelKeys = []string{"state_dict", "model_state_dict", "model", "module"}

func stateDict(entries types.Dict) (tensors []Tensor, err error) {
	for _, key := range modelKeys {
		if inner, _ := entries.Get(key); entriesOf(inner) != nil {
			entries = entriesOf(inner)
			break
		}
	}
	for _, entry := range entries {
		name, _ := entry.Key.(string)
		if t, ok := entry.Value.(*Tensor); ok && name != "" {
			tensors = append(tensors, *t)
			tensors[len(tensors)-1].Name = name
		} else if !isScalar(entry.Value) {
			return nil, fmt.Errorf("its item %.100q is not a tensor, and it has no model under %s", name, strings.Join(modelKeys, ", "))
		}
	}
	if len(tensors) == 0 {
		return nil, errors.New("it holds no dictionary of tensors")
	}
	return tensors, nil
}

// isScalar tells what is only a note among the tensors, such as the number of steps.
func isScalar(value any) bool {
	switch value.(type) {
	case nil, bool, int, float64, string:
		return true
	}
	return false
}
