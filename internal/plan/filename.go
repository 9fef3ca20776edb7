package plan

import (
	"regexp"
	"strings"

	"gqtui/ioformats/checkpoint"
)

var (
	notInFileNames = regexp.MustCompile(`[^\pL\pN_.]+`)
	typeTag        = regexp.MustCompile(`(?i)[-.](b?f16|f32|fp16|(UD-)?[IT]?Q\d_\w+)$`)
)

// Stem turns the model's name, which may come from its metadata, into the start of a plain file name.
func Stem(c *checkpoint.Checkpoint) string {
	const longest = 48
	name := []rune(typeTag.ReplaceAllString(Plain(c.Name), ""))
	if stem := strings.Trim(string(name[:min(len(name), longest)]), "-."); stem != "" {
		return stem
	}
	return "export"
}

// Plain keeps of a text what any file's name can hold.
func Plain(text string) string { return notInFileNames.ReplaceAllString(text, "-") }

// FileName names an export as GGUF's convention does: the model, any further words, and the type.
func (p Plan) FileName(words ...string) string {
	return strings.Join(append(append([]string{Stem(p.checkpoint)}, words...), p.Export("").Tag()), "-") + p.target.Suffix(p.checkpoint)
}
