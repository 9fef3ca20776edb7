package vision

import (
	"fmt"
	"strings"

	"gqtui/internal/arch"
	"gqtui/internal/llm"
	"gqtui/internal/nn"
	"gqtui/internal/picture"
	"gqtui/internal/tokenizer"
	"gqtui/ioformats/checkpoint"
)

// A View is an image as one model sees it.
type View struct {
	sight     *arch.Sight
	tokenizer *tokenizer.Tokenizer
	tiles
	// Tiles are what the vision tower reads, each by itself.
	Tiles []nn.Sequence
}

// Look reads an image and cuts it for a model. A glance is a single tile of at most a few hundred tokens.
func Look(c *checkpoint.Checkpoint, path string, glance bool) (v *View, err error) {
	if err := c.SightErr(); err != nil {
		return nil, err
	}
	v = &View{sight: c.Config.Vision.Sight}
	if v.tokenizer, err = c.Tokenizer(); err != nil {
		return nil, err
	}
	f, err := picture.Open(path)
	if err != nil {
		return nil, err
	}
	decoded, err := f.Decode()
	if err != nil {
		return nil, err
	}
	v.tiles = cut(v.sight, decoded, glance)
	for _, tile := range v.images {
		v.Tiles = append(v.Tiles, patches(v.sight, tile))
	}
	return v, nil
}

// Ask returns a prompt whose first user turn begins with the image. A raw one has only the last message, and no template.
func (v *View) Ask(messages []tokenizer.Message, thinking tokenizer.Thinking, raw bool) (tokens []int32, placed *llm.Picture, err error) {
	marker, spelled := v.spelling()
	text, encode := marker+messages[len(messages)-1].Content, v.tokenizer.Encode
	if v.sight.Cut == arch.Whole {
		text = "<|vision_start|>" + marker + "<|vision_end|>" + text[len(marker):]
	}
	if !raw && v.tokenizer.HasTemplate() {
		if text, err = v.tokenizer.Render(messages, thinking, 1); err != nil {
			return nil, nil, err
		}
		encode = v.tokenizer.EncodeBare
	}
	if count := strings.Count(text, marker); marker == "" || count != 1 {
		return nil, nil, fmt.Errorf("the prompt has %d places for an image, and needs one; leave %s out of the text, or if the chat template has none, give --raw", count, marker)
	}
	if tokens, err = encode(strings.Replace(text, marker, spelled, 1)); err != nil {
		return nil, nil, err
	}
	placed, err = v.place(tokens)
	return tokens, placed, err
}

// Describe asks for a description, which is what the model's answers about images are measured on.
func (v *View) Describe() (llm.Request, error) {
	const length = 48
	tokens, placed, err := v.Ask([]tokenizer.Message{{Role: "user", Content: "Describe this image in detail."}}, tokenizer.DefaultThinking, false)
	return llm.Request{Prompt: tokens, Picture: placed, MaxTokens: length, Stops: v.tokenizer.Stops()}, err
}

// spelling returns what a template writes for an image, and what the processor puts in its place.
func (v *View) spelling() (marker, spelled string) {
	marker = v.tokenizer.Piece(v.sight.Token)
	tile := strings.Repeat(marker, len(v.Tiles[0].Pooled))
	switch v.sight.Cut {
	case arch.Squeezed:
		return "<start_of_image>", "\n\n<start_of_image>" + tile + "<end_of_image>\n\n"
	case arch.Tiled:
		const around = "<fake_token_around_image>"
		var text strings.Builder
		for row := range v.rows {
			for col := range v.cols {
				fmt.Fprintf(&text, "%s<row_%d_col_%d>%s", around, row+1, col+1, tile)
			}
			text.WriteString("\n")
		}
		if v.rows > 0 {
			text.WriteString("\n")
		}
		return marker, text.String() + around + "<global-img>" + tile + around
	default:
		return marker, tile
	}
}

// place finds the image's tokens. In Gemma 3 they all see each other, and in Qwen3.5 their positions are their row and column.
func (v *View) place(tokens []int32) (*llm.Picture, error) {
	p := &llm.Picture{Tiles: v.Tiles}
	for at, token := range tokens {
		if token == v.sight.Token {
			p.Positions = append(p.Positions, at)
		}
	}
	count := len(v.Tiles) * len(v.Tiles[0].Pooled)
	if len(p.Positions) != count {
		return nil, fmt.Errorf("the prompt has %d tokens for an image of %d; leave %s out of the text, and use the model's own tokenizer",
			len(p.Positions), count, v.tokenizer.Piece(v.sight.Token))
	}
	first := p.Positions[0]
	for at := range first + count {
		span, own := nn.Span{To: at + 1}, int32(min(at, first))
		coordinates := [3]int32{own, own, own}
		if at >= first {
			span.To, coordinates[1], coordinates[2] = first+count, own+int32((at-first)/max(v.cols, 1)), own+int32((at-first)%max(v.cols, 1))
		}
		switch v.sight.Cut {
		case arch.Squeezed:
			p.Spans = append(p.Spans, span)
		case arch.Whole:
			p.Coordinates, p.Shift = append(p.Coordinates, coordinates), max(v.rows, v.cols)-count
		default:
		}
	}
	return p, nil
}
