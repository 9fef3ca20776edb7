package target

import (
	"fmt"
	"slices"
	"strings"

	"gqtui/internal/arch"
	"gqtui/internal/tokenizer"
	"gqtui/ioformats/checkpoint"
	"gqtui/ioformats/dialect"
	"gqtui/ioformats/export"
	"gqtui/ioformats/folder"
	"gqtui/ioformats/gguf"
	"gqtui/quant"
)

// hasProjector reports whether a GGUF export has a second file, for the vision tower.
func (e Contents) hasProjector() bool { return e.Checkpoint.HasVision() && !e.NoVision }

// addProjector adds that file, as llama.cpp's mtmd loads it.
func addProjector(l *export.Layout, e Contents, outputs []*export.Output) error {
	c, metadata := e.Checkpoint, gguf.Metadata{}
	for _, key := range c.Config.Vision.ProjectorKeys() {
		metadata.Set(key.Key, key.Value)
	}
	metadata.Set(dialect.NameKey, c.Name)
	describeOrigin(c, &metadata)
	metadata.Set("general.file_type", fileTypes[e.commonestOf(func(t *checkpoint.Tensor, _ *quant.Scheme) bool { return t.Sees() }).Name])
	metadata.Set("general.quantization_version", uint32(2))
	metadata.Set(checkpoint.VersionKey, checkpoint.RecordVersion)
	if token := c.Config.Vision.Sight.Break; token != "" {
		row, err := checkpoint.Derive(c, token, func() ([]float32, error) { return embeddingOf(c, token) })
		if err != nil {
			return err
		}
		outputs = append(outputs, export.FloatOutput("v.token_embd.img_break", row...))
	}
	return addGGUF(l, folder.ProjectorName(e.fileName()), gguf.Header{Metadata: metadata}, outputs)
}

func embeddingOf(c *checkpoint.Checkpoint, token string) ([]float32, error) {
	t, err := c.Tokenizer()
	if err != nil {
		return nil, err
	}
	id, table := t.Find(token), c.Find(arch.Embedding)
	if id == tokenizer.NoToken || int(id) >= table.Rows() {
		return nil, fmt.Errorf("the tokenizer of %s lacks %s, which its images need; use the model's own, or give --no-vision", c.Path, token)
	}
	row := make([]float32, table.Cols())
	if table.Parts[0].Data != nil {
		table.Weights.Slice(int(id), int(id)+1).Decode(row)
	}
	return row, nil
}

// pieces returns the outputs of a tensor that is stored as several.
func pieces(dst *export.Tensor, s arch.Spelling) (outputs []*export.Output) {
	count, dtype := len(s.Pieces), checkpoint.DTypeOf(dst.Scheme)
	for i, name := range s.Pieces {
		rows, pick := export.Span{From: i * dst.Rows / count, To: (i + 1) * dst.Rows / count}, export.DataPlane
		if s.SideBySide || dst.Rows == 1 {
			rows, pick = export.Span{To: dst.Rows}, func(m quant.Matrix) (piece []byte) {
				for row := range slices.Chunk(m.Data, len(m.Data)/m.Rows) {
					piece = append(piece, row[i*len(row)/count:][:len(row)/count]...)
				}
				return piece
			}
		}
		outputs = append(outputs, dst.Plane(name, dtype, s.Shape, rows, pick))
	}
	return outputs
}

// towerNotes name the parts for images and sound that a GGUF export lacks.
func towerNotes(e Contents) (notes []string) {
	c, lost := e.Checkpoint, []string(nil)
	for _, t := range c.Tensors {
		if tower := t.Tower(); tower != "" && !t.Sees() && !slices.Contains(lost, tower) && (!c.HasVision() || !strings.Contains(t.Name, ".head.")) {
			lost = append(lost, tower)
		}
	}
	switch {
	case lost == nil || c.Config == nil || e.NoVision:
		return nil
	case c.Config.VisionErr != nil:
		return []string{fmt.Sprintf("The export leaves out %s, and reads only text: in the vision tower, %v.", checkpoint.Some(lost), c.Config.VisionErr)}
	}
	return []string{fmt.Sprintf("The export leaves out %s, which gqtui cannot convert.", checkpoint.Some(lost))}
}
