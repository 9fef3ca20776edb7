"""Make small random models that see, and record what transformers makes of an image.

vision.py make OUT BYTE_TOKENIZER   a folder for each case, with picture.png and its features
vision.py logits MODEL IDS FILE...  for each triple, the logits of those tokens with the model's picture
vision.py tokens MODEL PICTURE TEXT the tokens of a prompt, by the model's own processor
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from families import randomize

TOKENS = [
    *["<image>", "<fake_token_around_image>", "<global-img>", "<start_of_image>", "<end_of_image>"],
    *["<|vision_start|>", "<|vision_end|>", "[IMG_BREAK]", "[IMG_END]", "<|image>", "<image|>"],
    *[f"<row_{row}_col_{col}>" for row in (1, 2) for col in (1, 2)],
]
TEXT = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "max_position_embeddings": 2048,
    "pad_token_id": 0,
}
TOWER = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 2}
SIGLIP = TOWER | {"image_size": 64, "patch_size": 8}
QWEN = {"hidden_size": 64, "intermediate_size": 96, "depth": 2, "num_heads": 2, "out_hidden_size": 64}
QWEN3 = QWEN | {"patch_size": 16, "num_position_embeddings": 64}
SECTIONS = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [6, 5, 5]}
HALVES = {"image_mean": [0.5, 0.4, 0.3], "image_std": [0.5, 0.6, 0.7]}
SLIDING = {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 8}
HYBRID = {
    "layer_types": ["linear_attention", "full_attention"],
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 2,
    "linear_key_head_dim": 32,
    "linear_value_head_dim": 32,
    "rope_parameters": SECTIONS | {"mrope_section": [3, 3, 2], "partial_rotary_factor": 0.5},
}

# For each: the keys of the whole, of the language model and of the tower, then a processor, its keys and a
# picture's size. No picture has to be resized, but for the last view of one that is split.
CASES: dict[str, tuple[Any, ...]] = {
    "idefics3": (
        *({"scale_factor": 2}, {"model_type": "llama"}, SIGLIP, "Idefics3"),
        *({"size": {"longest_edge": 64}, "max_image_size": {"longest_edge": 64}}, (64, 64)),
    ),
    "gemma3": (
        *({"mm_tokens_per_image": 16}, SLIDING | {"query_pre_attn_scalar": 32}, SIGLIP, "Gemma3"),
        *({"size": {"height": 64, "width": 64}}, (64, 64)),
    ),
    "qwen3_5": ({}, HYBRID, QWEN3, "Qwen2VL", {"patch_size": 16}, (160, 96)),
    "qwen3_vl": (
        *({}, {"rope_parameters": SECTIONS}, QWEN3 | {"deepstack_visual_indexes": [0]}, "Qwen2VL"),
        *({"patch_size": 16}, (128, 128)),
    ),
    "qwen2_5_vl": (
        *({}, {"rope_parameters": SECTIONS}, QWEN | {"fullatt_block_indexes": [1]}, "Qwen2VL"),
        *({}, (168, 140)),
    ),
    "mistral3": (
        *({}, {"model_type": "mistral", "sliding_window": None}, SIGLIP | {"model_type": "pixtral"}),
        *("Pixtral", {"patch_size": 16}, (64, 48)),
    ),
    "gemma4": (
        *({}, SLIDING | {"hidden_size_per_layer_input": 0, "global_head_dim": 32}),
        TOWER | {"num_key_value_heads": 2, "head_dim": 32, "use_clipped_linears": True, "standardize": True},
        *("Gemma4", {"do_resize": False, "max_soft_tokens": 70}, (192, 144)),
    ),
}


def seen(folder: Path) -> tuple[Any, dict[str, Any]]:
    """Return a model, and the inputs for its picture."""
    model = transformers.AutoModelForImageTextToText.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager"
    )
    kind = CASES[model.config.model_type][3]
    processor = getattr(transformers, f"{kind}ImageProcessorPil").from_pretrained(folder)
    inputs = dict(processor(images=[Image.open(folder / "picture.png")], return_tensors="pt"))
    return model, {name: value for name, value in inputs.items() if not name.startswith("num_")}


def make(folder: Path, byte_tokenizer: Path) -> None:
    """Save a case, and the first of its picture's features."""
    whole, text, tower, kind, settings, size = CASES[folder.name]
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(byte_tokenizer)
    tokenizer.add_special_tokens({"additional_special_tokens": TOKENS})
    tokenizer.add_tokens(["\n\n"])  # llama.cpp looks it up
    token = "image_token_index" if folder.name in ("gemma3", "mistral3") else "image_token_id"
    keys = whole | {token: tokenizer.convert_tokens_to_ids("<image>"), "vision_config": dict(tower)}
    text = TEXT | text | {"vocab_size": len(tokenizer)}
    config = transformers.AutoConfig.for_model(folder.name, text_config=text, **keys)
    model = randomize(transformers.AutoModelForImageTextToText.from_config(config))
    for name, value in model.state_dict().items():
        if name.endswith(("_min", "_max")):
            value.fill_(1.5 if name.endswith("_max") else -1.0)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    normal = {} if kind == "Gemma4" else HALVES
    getattr(transformers, f"{kind}ImageProcessorPil")(**normal | settings).save_pretrained(folder)
    pixels = np.random.default_rng(0).integers(256, size=(size[1], size[0], 3), dtype=np.uint8)
    Image.fromarray(pixels).save(folder / "picture.png")
    model, inputs = seen(folder)
    features = model.model.get_image_features(**inputs, return_dict=True).pooler_output[0]
    (folder / "features.txt").write_text(json.dumps(features.flatten()[:16].tolist()))


def record(folder: Path, ids: list[int], file: Path) -> None:
    """Write the logits of a prompt."""
    model, inputs = seen(folder)
    tokens = torch.tensor([ids])
    types = {"gemma3": "token_type_ids", "qwen3_5": "mm_token_type_ids"}.get(model.config.model_type)
    if types:
        inputs[types] = (tokens == model.config.image_token_id).long()
    model(tokens, **inputs).logits.numpy().tofile(file)


def prompt(model: str, picture: str, text: str) -> list[int]:
    """Return the tokens that a model's processor gives."""
    processor = transformers.AutoProcessor.from_pretrained(model)
    turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": text}]}
    rendered = processor.apply_chat_template([turn], add_generation_prompt=True)
    return list(processor(text=rendered, images=[Image.open(picture)]).input_ids[0])


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    command, *args = sys.argv[1:]
    if command == "make":
        for case in CASES:
            make(Path(args[0]) / case, Path(args[1]))
        print(json.dumps(list(CASES)))
    elif command == "logits":
        for at in range(0, len(args), 3):
            record(Path(args[at]), json.loads(args[at + 1]), Path(args[at + 2]))
    else:
        print(json.dumps(prompt(*args)))
