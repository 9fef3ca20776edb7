package testmodel

// The tokenizer has 256 byte tokens, three special tokens, and merges.
const (
	PadToken   = 256 // <|endoftext|>
	StartToken = 257 // <|im_start|>
	EndToken   = 258 // <|im_end|>
	Tokens     = 300
)

// ChatTemplate is the models' template, ChatML.
const ChatTemplate = "{% for message in messages %}<|im_start|>{{ message['role'] }}\n{{ message['content'] }}<|im_end|>\n" +
	"{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"

func tokenizerFiles(tokens int) map[string]any {
	vocab := map[string]int{}
	for id, symbol := range byteSymbols() {
		vocab[symbol] = id
	}
	var added []map[string]any
	for _, special := range []string{"<|endoftext|>", "<|im_start|>", "<|im_end|>"} {
		added = append(added, map[string]any{
			"id": len(vocab), "content": special, "special": true,
			"single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
		})
		vocab[special] = len(vocab)
	}
	merges := [][2]string{}
	for _, left := range []string{"Ġ", "t", "a", "i", "e", "o"} {
		for _, right := range "thenrsi" {
			if len(vocab) < tokens {
				merges = append(merges, [2]string{left, string(right)})
				vocab[left+string(right)] = len(vocab)
			}
		}
	}
	byteLevel := map[string]any{"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": true}
	return map[string]any{
		"tokenizer.json": map[string]any{
			"version": "1.0", "added_tokens": added, "pre_tokenizer": byteLevel, "decoder": byteLevel,
			"model": map[string]any{"type": "BPE", "vocab": vocab, "merges": merges},
		},
		"tokenizer_config.json": map[string]any{
			"tokenizer_class": "PreTrainedTokenizerFast", "chat_template": ChatTemplate,
			"bos_token": "<|im_start|>", "eos_token": "<|im_end|>", "pad_token": "<|endoftext|>",
		},
	}
}

// byteSymbols returns the printable character that stands for each byte.
func byteSymbols() []string {
	symbols, spare := make([]string, 256), rune(256)
	for b := range rune(256) {
		symbols[b] = string(b)
		if b <= ' ' || b >= 0x7F && b <= 0xA0 || b == 0xAD {
			symbols[b] = string(spare)
			spare++
		}
	}
	return symbols
}
