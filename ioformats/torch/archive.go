// Package torch finds the tensors in a file that torch.save wrote: a zip archive of one pickle, and of the
// storages that it refers to. The pickle is read as data. Nothing that it names is run.
package torch

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"gqtui/ioformats/safetensors"
)

// Advice says what to do with a file that is not read.
const Advice = "if you trust it, load it in Python and save it again with transformers' save_pretrained or safetensors.torch.save_file"

// Limits far above any real model's.
const (
	maxPickleBytes = 64 << 20
	maxCopiedBytes = 1 << 30
)

// A Tensor is a view of a storage.
type Tensor struct {
	Name           string
	DType          safetensors.DType
	Shape, Strides []int
	Storage        string
	Start          int64 // elements into the storage
}

// An Archive is an opened file.
type Archive struct {
	Tensors  []Tensor
	storages map[string]*zip.File
	copied   int64
}

// Read lists an archive's tensors, and checks that each lies within its storage.
func Read(r io.ReaderAt, size int64) (*Archive, error) {
	zipped, err := zip.NewReader(r, size)
	if err != nil {
		return nil, fmt.Errorf("it is cut short or damaged (%w); download it again", err)
	}
	a, records := &Archive{storages: map[string]*zip.File{}}, map[string]*zip.File{}
	for _, file := range zipped.File {
		_, name, _ := strings.Cut(file.Name, "/") // all lie in one folder, of any name
		if dir, key := path.Split(name); dir == "data/" {
			a.storages[key] = file
		} else {
			records[name] = file
		}
	}
	if records["data.pkl"] == nil {
		return nil, errors.New("it is a zip archive, but not a PyTorch checkpoint; unpack it and open what is inside")
	}
	if order, _ := readRecord(records["byteorder"]); string(order) == "big" {
		return nil, errors.New("it was saved on a big-endian machine; " + Advice)
	}
	pickle, err := readRecord(records["data.pkl"])
	if err == nil {
		a.Tensors, err = unpickleJob.Run(pickle)
	}
	if err != nil {
		return nil, fmt.Errorf("its pickle cannot be read: %w; %s", err, Advice)
	}
	for _, t := range a.Tensors {
		if err := a.check(t, size); err != nil {
			return nil, fmt.Errorf("tensor %.200q: %w", t.Name, err)
		}
	}
	return a, nil
}

func readRecord(file *zip.File) ([]byte, error) {
	if file == nil {
		return nil, nil
	}
	if file.UncompressedSize64 > maxPickleBytes {
		return nil, fmt.Errorf("it is over the limit of %d MiB", maxPickleBytes>>20)
	}
	r, err := file.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r) // which fails past the stated size
}

func (a *Archive) check(t Tensor, size int64) error {
	storage := a.storages[t.Storage]
	bytes, err := t.DType.Bytes(t.Shape)
	switch {
	case err != nil:
		return err
	case storage == nil:
		return errors.New("its storage is missing; download the file again")
	case storage.Method != zip.Store:
		return errors.New("it is compressed, so it cannot be mapped; " + Advice)
	case storage.UncompressedSize64 > uint64(size), bytes > 0 && !t.fits(int64(storage.UncompressedSize64)/t.width()):
		return errors.New("it reaches outside its storage; download the file again")
	}
	if !t.isContiguous() {
		if a.copied += min(bytes, maxCopiedBytes+1); a.copied > maxCopiedBytes {
			return fmt.Errorf("with it, the tensors that are not contiguous are over the limit of %d GiB; %s", maxCopiedBytes>>30, Advice)
		}
	}
	return safetensors.CheckName(t.Name)
}

func (t Tensor) width() int64 { return int64(t.DType.Bits() / 8) }

// fits reports whether every element lies in a storage of so many. It subtracts, as adding could overflow.
func (t Tensor) fits(elements int64) bool {
	if t.Start < 0 || t.Start >= elements || len(t.Strides) != len(t.Shape) {
		return false
	}
	left := elements - 1 - t.Start
	for axis, dim := range t.Shape {
		steps, stride := int64(dim-1), int64(t.Strides[axis])
		if stride < 0 || steps > 0 && stride > left/steps {
			return false
		}
		left -= steps * stride
	}
	return true
}

func (t Tensor) isContiguous() bool {
	if slices.Contains(t.Shape, 0) {
		return true
	}
	stride := 1
	for axis, dim := range slices.Backward(t.Shape) {
		if dim != 1 && t.Strides[axis] != stride {
			return false
		}
		stride *= dim
	}
	return true
}

// Data returns a tensor's elements in order, given the whole file. They are copied only if they are not contiguous.
func (a *Archive) Data(t Tensor, file []byte) ([]byte, error) {
	bytes, _ := t.DType.Bytes(t.Shape)
	if bytes == 0 {
		return nil, nil
	}
	storage := a.storages[t.Storage]
	offset, err := storage.DataOffset()
	if err != nil || offset+int64(storage.UncompressedSize64) > int64(len(file)) {
		return nil, fmt.Errorf("the storage of tensor %q is damaged; download the file again", t.Name)
	}
	data := file[offset+t.Start*t.width():]
	if t.isContiguous() {
		return data[:bytes:bytes], nil
	}
	return t.gather(make([]byte, 0, bytes), data, 0), nil
}

func (t Tensor) gather(dst, src []byte, axis int) []byte {
	if axis == len(t.Shape) {
		return append(dst, src[:t.width()]...)
	}
	for i := range t.Shape[axis] {
		dst = t.gather(dst, src[int64(i*t.Strides[axis])*t.width():], axis+1)
	}
	return dst
}
