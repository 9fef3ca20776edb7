"""Make small random models with transformers, and record their float32 logits.

families.py make OUT TOKENIZER_DIR IDS   a folder for each case; prints them as JSON
families.py logits MODEL IDS FILE        the logits of an existing model
"""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import torch
import transformers

Config = dict[str, Any]

BASE: Config = {
    "num_hidden_layers": 2,
    "hidden_size": 256,
    "intermediate_size": 512,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 320,
    "max_position_embeddings": 512,
    "bos_token_id": 257,
    "eos_token_id": 258,
    "pad_token_id": 256,
}
GEMMA: Config = {"head_dim": 128, "query_pre_attn_scalar": 128, "sliding_window": 16}
GEMMA3: Config = GEMMA | {
    "num_hidden_layers": 6,
    "rope_scaling": {"rope_type": "linear", "factor": 8.0},
}
QWEN_EXPERTS: Config = {
    "num_experts": 4,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 256,
    "head_dim": 64,
}
VISION: Config = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "image_size": 28,
    "patch_size": 14,
}


def rope(kind: str, **keys: float | list[float]) -> Config:
    """Return the keys of a scaled rotary embedding."""
    return {"rope_parameters": {"rope_type": kind, "rope_theta": 1e4} | keys}


def long_rope(original: int) -> Config:
    """Return Phi-3's keys for a context that was extended from the given length."""
    return {"original_max_position_embeddings": original} | rope(
        "longrope",
        partial_rotary_factor=0.75,
        short_factor=[1 + i / 20 for i in range(24)],
        long_factor=[1.0 + i for i in range(24)],
    )


# Models that every runtime should compute alike.
PORTABLE: dict[str, tuple[str, Config]] = {
    "llama": (
        "llama",
        {"head_dim": 128, "tie_word_embeddings": True}
        | rope(
            "llama3",
            factor=8.0,
            low_freq_factor=1.0,
            high_freq_factor=4.0,
            original_max_position_embeddings=64,
        ),
    ),
    "llama-biased": ("llama", {"attention_bias": True, "mlp_bias": True}),
    "mistral": ("mistral", {"sliding_window": None}),
    "mixtral": ("mixtral", {"num_local_experts": 4, "head_dim": 64}),
    "qwen2": ("qwen2", {}),
    "qwen3": (
        "qwen3",
        rope("yarn", factor=4.0, original_max_position_embeddings=128),
    ),
    "qwen3_moe": ("qwen3_moe", QWEN_EXPERTS | {"norm_topk_prob": True}),
    "gemma": ("gemma", {"head_dim": 128}),
    "gemma2": ("gemma2", GEMMA | {"attn_logit_softcapping": 5.0}),
    "gemma3_text": ("gemma3_text", GEMMA3),
    "gemma3": ("gemma3", GEMMA3),
    "phi3": ("phi3", {}),
    "gpt2": ("gpt2", {}),
}

# Options that llama.cpp or mlx-lm ignores, refuses, or applies by a rule of its own.
PARTICULAR: dict[str, tuple[str, Config]] = {
    "mistral-window": ("mistral", {"sliding_window": 16}),
    "qwen2-window": (
        "qwen2",
        {"use_sliding_window": True, "sliding_window": 16, "max_window_layers": 1},
    ),
    "qwen3_moe-unnormalized": ("qwen3_moe", QWEN_EXPERTS | {"norm_topk_prob": False}),
    "gemma2-scalar": ("gemma2", GEMMA | {"query_pre_attn_scalar": 48}),
    "phi3-short": ("phi3", long_rope(128) | {"sliding_window": 16}),
    "phi3-long": ("phi3", long_rope(32)),
}


def configure(family: str, keys: Config) -> transformers.PreTrainedConfig:
    """Return a small config of a family."""
    keys = BASE | keys
    if family == "gemma3":
        keys = {"text_config": keys, "vision_config": VISION, "mm_tokens_per_image": 4}
    if family == "gpt2":
        del keys["num_key_value_heads"], keys["intermediate_size"]
    return transformers.AutoConfig.for_model(family, **keys)


def make(folder: Path, family: str, keys: Config) -> None:
    """Save a model in which every weight, gain and bias changes the logits."""
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(configure(family, keys))
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.ndim == 1:
                parameter += 0.2 * torch.randn_like(parameter)
            else:
                parameter.normal_(std=0.06)
    model.save_pretrained(folder)


def record(model: Path, ids: list[int], file: Path) -> None:
    """Write a model's logits as raw float32. Only eager attention applies softcapping."""
    loaded = transformers.AutoModelForCausalLM.from_pretrained(
        model, dtype=torch.float32, attn_implementation="eager"
    )
    with torch.no_grad():
        loaded(torch.tensor([ids])).logits.numpy().tofile(file)


def make_all(out: Path, tokenizer: Path, ids: list[int]) -> None:
    """Write every case, and list them."""
    cases = []
    for name, (family, keys) in (PORTABLE | PARTICULAR).items():
        folder, logits = out / name, out / f"{name}.f32"
        make(folder, family, keys)
        record(folder, ids, logits)
        for file in tokenizer.glob("tokenizer*.json"):
            shutil.copy(file, folder)
        paths = {"folder": str(folder), "logits": str(logits)}
        cases.append({"name": name, "portable": name in PORTABLE} | paths)
    print(json.dumps(cases))


if __name__ == "__main__":
    if sys.argv[1] == "make":
        make_all(Path(sys.argv[2]), Path(sys.argv[3]), json.loads(sys.argv[4]))
    else:
        record(Path(sys.argv[2]), json.loads(sys.argv[3]), Path(sys.argv[4]))
