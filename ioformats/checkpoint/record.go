package checkpoint

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// The metadata that an export records about itself, in any container.
const (
	VersionKey   = "gqtui.version" // of these keys and of our own layouts
	RecipeKey    = "gqtui.recipe"
	RescaledKey  = "gqtui.rescaled" // "true" where scales were moved between tensors, so that adapters no longer fit
	TensorsKey   = "gqtui.tensors"  // JSON: the scheme and shape of each quantized tensor
	FilesKey     = "gqtui.files"    // JSON: every file of a folder
	FilePrefix   = "gqtui.file."    // then a side file's name, in an export that is one file
	Base64Suffix = ".base64"        // after the name of one that is not text

	RecordPrefix  = "gqtui."
	RecordVersion = "1"
)

// A TensorRecord is a value of TensorsKey.
type TensorRecord struct {
	Scheme string `json:"scheme"`
	Shape  []int  `json:"shape"`
}

// CheckVersion refuses a value of VersionKey that a later release wrote.
func (c *Checkpoint) CheckVersion(version string) error {
	if version != "" && version != RecordVersion {
		return fmt.Errorf("%s was written by a later gqtui (layout version %q); upgrade to open it", c.Path, version)
	}
	return nil
}

// AddField lists an item of metadata, shortened if it is as long as a file.
func (c *Checkpoint) AddField(key, value string) {
	const longest = 16 << 10
	if len(value) > longest || !utf8.ValidString(value) || strings.HasPrefix(key, FilePrefix) {
		value = fmt.Sprintf("(%d bytes)", len(value))
	}
	c.Metadata = append(c.Metadata, Field{key, value})
}
