package files

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"gqtui/ioformats/folder"
)

// An ollamaManifest lists a model's blobs. It lies at MODELS/manifests/HOST/OWNER/NAME/TAG.
type ollamaManifest struct {
	Layers []struct{ MediaType, Digest, Name string }
}

var blobDigest = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

// readManifest returns nil for any other file.
func readManifest(path string, info fs.FileInfo) *ollamaManifest {
	const largestManifest = 16 << 20
	if ollamaRoot(path) == "" || !info.Mode().IsRegular() || info.Size() > largestManifest {
		return nil
	}
	var manifest ollamaManifest
	if text, err := os.ReadFile(path); err != nil || json.Unmarshal(text, &manifest) != nil || len(manifest.Layers) == 0 {
		return nil
	}
	return &manifest
}

func ollamaRoot(manifest string) string {
	absolute, _ := filepath.Abs(manifest)
	if i := strings.LastIndex(absolute, "/manifests/"); i >= 0 {
		return absolute[:i+1]
	}
	return ""
}

func (s *Sources) locateBlobs(path string, manifest *ollamaManifest) (*Set, error) {
	set := &Set{Name: filepath.Base(filepath.Dir(path)) + ":" + filepath.Base(path), Side: map[string]SideFile{}}
	_, err := s.note(path, "")
	for _, layer := range manifest.Layers {
		if !blobDigest.MatchString(layer.Digest) {
			return nil, fmt.Errorf("%s: %q is not a digest", path, layer.Digest)
		}
		blob := filepath.Join(ollamaRoot(path), "blobs", strings.Replace(layer.Digest, ":", "-", 1))
		switch kind := strings.TrimPrefix(layer.MediaType, "application/vnd.ollama.image."); {
		case err != nil:
		case kind == "tensor", kind == "model":
			var in Input
			in, err = s.Open(blob)
			set.Weights = append(set.Weights, in)
		case folder.KindOf(layer.Name).IsSide():
			set.Side[layer.Name], err = s.sideFile(blob, layer.Name)
		}
	}
	if err == nil && len(set.Weights) == 0 {
		err = fmt.Errorf("%s lists no weights", path)
	}
	return set, err
}
