package ioformats

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// The metadata that an export records about itself, in any container.
const (
	versionKey   = "gqtui.version" // of these keys and of our own layouts
	recipeKey    = "gqtui.recipe"
	tensorsKey   = "gqtui.tensors" // JSON: the scheme and shape of each quantized tensor
	filesKey     = "gqtui.files"   // JSON: every file of a folder
	filePrefix   = "gqtui.file."   // then a side file's name, in an export that is one file
	base64Suffix = ".base64"       // after the name of one that is not text

	recordPrefix  = "gqtui."
	recordVersion = "1"
)

// A tensorRecord is a value of tensorsKey.
type tensorRecord struct {
	Scheme string `json:"scheme"`
	Shape  []int  `json:"shape"`
}

func (c *Checkpoint) checkVersion(version string) error {
	if version != "" && version != recordVersion {
		return fmt.Errorf("%s was written by a later gqtui (layout version %q); upgrade to open it", c.Path, version)
	}
	return nil
}

// addField lists an item of metadata, shortened if it is as long as a file.
func (c *Checkpoint) addField(key, value string) {
	const longest = 16 << 10
	if len(value) > longest || !utf8.ValidString(value) || strings.HasPrefix(key, filePrefix) {
		value = fmt.Sprintf("(%d bytes)", len(value))
	}
	c.Metadata = append(c.Metadata, Field{key, value})
}
