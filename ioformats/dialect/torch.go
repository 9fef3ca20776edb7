package dialect

import (
	"fmt"

	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/files"
	"gqtui/ioformats/torch"
)

// readTorchShard lists a file that torch.save wrote.
func readTorchShard(in files.Input) (shard, error) {
	archive, err := readHeader(in, torch.Read)
	if err != nil {
		return shard{}, err
	}
	parts := make([]checkpoint.Part, len(archive.Tensors))
	for i, t := range archive.Tensors {
		parts[i] = checkpoint.Part{Name: t.Name, DType: t.DType, Shape: t.Shape}
		parts[i].Bytes, _ = t.DType.Bytes(t.Shape) // the archive has checked it
		if in.Data == nil {
			continue
		}
		if parts[i].Data, err = archive.Data(t, in.Data); err != nil {
			return shard{}, fmt.Errorf("%s: %w", in.Path, err)
		}
	}
	return shard{parts: parts}, nil
}
