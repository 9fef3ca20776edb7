package files

import (
	"gqtui/ioformats/gguf"
	"gqtui/ioformats/safetensors"
)

// MetadataText returns an item of a safetensors or GGUF file's metadata. It is empty for any other file.
func MetadataText(path, key string) string {
	var sources Sources
	defer sources.Close()
	in, err := sources.Open(path)
	if err != nil {
		return ""
	}
	if header, err := gguf.Read(in.Reader, in.Size); err == nil {
		return header.Metadata.Text(key)
	}
	if header, err := safetensors.Read(in.Reader, in.Size); err == nil {
		return header.Metadata[key]
	}
	return ""
}
