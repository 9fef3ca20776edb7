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

from family_cases import BASE, PARTICULAR, PORTABLE, WRAPPERS, Config


def configure(family: str, keys: Config) -> transformers.PreTrainedConfig:
    """Return a small config of a family."""
    keys = BASE | keys
    if family in WRAPPERS:
        keys = {"text_config": keys} | WRAPPERS[family]
    if family == "gpt2":
        del keys["num_key_value_heads"], keys["intermediate_size"]
    return transformers.AutoConfig.for_model(family, **keys)


def loader(config: transformers.PreTrainedConfig) -> type[Any]:
    """Return the class that builds the whole of a model."""
    sees = hasattr(config, "vision_config")
    return transformers.AutoModelForImageTextToText if sees else transformers.AutoModelForCausalLM


def randomize(model: transformers.PreTrainedModel) -> transformers.PreTrainedModel:
    """Make every weight, gain and bias of a model change its outputs."""
    with torch.no_grad():
        for name, parameter in model.state_dict().items():
            if name.endswith(("A_log", "dt_bias")):  # some heads forget at once, and some hardly
                parameter.normal_(mean=-1.5, std=1.5)
            elif parameter.ndim <= 1:
                parameter += 0.2 * torch.randn_like(parameter)
            else:
                parameter.normal_(std=0.4 if parameter.shape[-1] <= 4 else 0.06)
            if name.endswith("gate_up_proj_bias"):  # enough to reach gpt-oss's clamp
                parameter.normal_(std=4)
    return model


def make(folder: Path, family: str, keys: Config) -> None:
    """Save a random model."""
    torch.manual_seed(0)
    config = configure(family, keys)
    randomize(loader(config).from_config(config)).save_pretrained(folder)


def record(model: Path, ids: list[int], file: Path) -> None:
    """Write a model's logits as raw float32. Only eager attention applies softcapping."""
    loaded = loader(transformers.AutoConfig.from_pretrained(model)).from_pretrained(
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
