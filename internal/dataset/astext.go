package dataset

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"gqtui/internal/tokenizer"
)

// AsText joins a set's records in order, with conversations as the template spells them, or as passages each on a line.
// It may stop after so many bytes, unless that is 0.
func (s Set) AsText(t *tokenizer.Tokenizer, asLines bool, enough int) (string, error) {
	if s.Records == nil {
		return s.Text, nil
	}
	const batch = 256
	var text strings.Builder
	for records := range slices.Chunk(s.Records, batch) {
		var dialogues []tokenizer.Dialogue
		for _, record := range records {
			if record.Turns != nil {
				dialogues = append(dialogues, record.Dialogue)
			}
		}
		transcripts, err := t.Transcribe(dialogues)
		if err != nil {
			return "", err
		}
		for _, record := range records {
			if record.Turns != nil {
				record.Text, transcripts = transcripts[0].Text, transcripts[1:]
			}
			if asLines {
				text.WriteString(strings.Join(strings.Fields(record.Text), " ") + "\n")
			} else if record.Text != "" {
				text.WriteString(record.Text + "\n\n")
			}
		}
		if text.Len() > cmp.Or(enough, MaxBytes) {
			break
		}
	}
	if strings.TrimSpace(text.String()) == "" {
		return "", errors.New("the chat template refuses all of its conversations; give plain text")
	}
	return text.String(), nil
}
