package tokenizer

import (
	"bytes"
	"cmp"
	"errors"
	"math"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/encoding/protowire"
)

// The fields that we read of tokenizer.model, numbered as in sentencepiece_model.proto.
const (
	pieceField, trainerField, normalizerField   = 1, 2, 3
	textField, scoreField, typeField            = 1, 2, 3
	algorithmField, byteFallbackField           = 3, 35
	rulesField, prefixField, squeezeSpacesField = 2, 3, 4

	bpeAlgorithm = 2
)

// parseSentencePiece reads a tokenizer.model, and arranges it as transformers does for Llama and Gemma.
func parseSentencePiece(data []byte, settings gjson.Result) (definition, error) {
	v := NewVocabulary(SentencePiece, "")
	var trainer, normalizer [byteFallbackField + 1][]byte
	err := eachField(data, func(field protowire.Number, value []byte) error {
		switch field {
		case pieceField:
			return v.addPiece(value)
		case trainerField:
			return readFields(trainer[:], value)
		case normalizerField:
			return readFields(normalizer[:], value)
		}
		return nil
	})
	if err != nil || v.check() != nil || trainer[algorithmField] == nil && normalizer[squeezeSpacesField] == nil {
		return definition{}, errors.New("it is not a whole SentencePiece model; download it again, or get the model's " + DefinitionFile)
	}
	is := func(value []byte, want byte) bool { return bytes.Equal(value, []byte{want}) }
	if !is(trainer[algorithmField], bpeAlgorithm) || !is(trainer[byteFallbackField], 1) ||
		len(normalizer[rulesField]) > 0 || !is(normalizer[squeezeSpacesField], 0) {
		return definition{}, errors.New("of SentencePiece, only BPE with byte fallback and no normalization is implemented")
	}
	v.AddSpacePrefix = false
	d := v.definition()
	if !is(normalizer[prefixField], 0) && settings.Get("add_prefix_space").Type != gjson.False {
		d.normalizer, d.preTokenizer = nil, &component{Type: "Metaspace", PrependScheme: "first", Split: new(false)}
		if settings.Get("legacy").Bool() {
			d.preTokenizer.PrependScheme = "always"
		}
	}
	return d, nil
}

func (v *Vocabulary) addPiece(message []byte) error {
	var piece [typeField + 1][]byte
	if len(v.Tokens) == maxTokens {
		return errors.New("too many pieces")
	}
	err := readFields(piece[:], message)
	score, _ := protowire.ConsumeFixed32(piece[scoreField])
	kind, _ := protowire.ConsumeVarint(piece[typeField])
	if TokenType(kind) == Unknown {
		v.Unknown = int32(len(v.Tokens))
	}
	v.Tokens, v.Scores = append(v.Tokens, string(piece[textField])), append(v.Scores, math.Float32frombits(score))
	v.Types = append(v.Types, cmp.Or(TokenType(kind), Normal))
	return err
}

// readFields keeps the values of a message's first fields, by number.
func readFields(values [][]byte, message []byte) error {
	return eachField(message, func(field protowire.Number, value []byte) error {
		if int(field) < len(values) {
			values[field] = value
		}
		return nil
	})
}

// eachField visits a protocol buffer's values, each without its tag and length.
func eachField(message []byte, visit func(field protowire.Number, value []byte) error) error {
	for len(message) > 0 {
		field, kind, length := protowire.ConsumeField(message)
		if length < 0 {
			return protowire.ParseError(length)
		}
		_, _, tag := protowire.ConsumeTag(message)
		value := message[tag:length]
		if kind == protowire.BytesType {
			value, _ = protowire.ConsumeBytes(value)
		}
		if err := visit(field, value); err != nil {
			return err
		}
		message = message[length:]
	}
	return nil
}
