package checkpoint

import (
	"maps"

	"gqtui/internal/tokenizer"
)

// Overrides are what the user has exports say in place of the model's own. They change nothing that is run.
type Overrides struct {
	Metadata []Field
	Template string

	templated *tokenizer.Tokenizer
}

// OverrideTemplate refuses a chat template that cannot make a prompt. It is for before the checkpoint is shared.
func (c *Checkpoint) OverrideTemplate(text string) error {
	own, err := c.SideFiles()
	if err != nil {
		return err
	}
	files := map[string][]byte{}
	maps.Copy(files, own)
	files[tokenizer.TemplateFile] = []byte(text)
	if c.Overrides.templated, err = tokenizer.Parse(files); err != nil {
		return err
	}
	c.Overrides.Template = text
	_, err = c.Overrides.templated.Chat([]tokenizer.Message{{Role: "user", Content: "Hello"}})
	return err
}

// ExportedTokenizer is the tokenizer with the template that exports have.
func (c *Checkpoint) ExportedTokenizer() (*tokenizer.Tokenizer, error) {
	if c.Overrides.templated != nil {
		return c.Overrides.templated, nil
	}
	return c.Tokenizer()
}
