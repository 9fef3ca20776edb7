"""Save fine-tunes as peft, bitsandbytes, torch and transformers do, and record their float32 logits.

finetunes.py make BASE OUT IDS [CASE...]   a folder for each case; prints them as JSON
finetunes.py random BASE OUT RANK          an adapter on every linear layer that changes little
finetunes.py train BASE TEXT OUT GGUF      a rank-8 adapter, trained for a few steps, also for llama.cpp
finetunes.py merge ADAPTER OUT DTYPE       PEFT's own merge
"""

import contextlib
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import bitsandbytes
import gguf
import peft
import torch
import transformers

Model = Any
# A recipe saves a fine-tune of a base in a folder, and returns the model that answers as it should.
Recipe = Callable[[Path, Path], Model]


def load(folder: Path, **options: object) -> Model:
    options = {"dtype": torch.float32, "attn_implementation": "eager"} | options
    return transformers.AutoModelForCausalLM.from_pretrained(folder, **options)


def perturb(model: Model, by: float = 0.01) -> Model:
    """Stand in for training: move every parameter that it would."""
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.requires_grad:
                parameter += by * torch.randn_like(parameter)
    return model


def save_tokenizer(base: Path, out: Path, added: list[str] | None = None) -> int:
    """Save it as a trainer does, after a batch has switched padding and truncation on."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    if added:
        tokenizer.add_special_tokens({"additional_special_tokens": added})
        tokenizer.chat_template = "{% for m in messages %}{{ m.content }}" + added[-1] + "{% endfor %}"
    tokenizer(["a", "b c"], padding="max_length", truncation=True, max_length=8)
    tokenizer.save_pretrained(out)
    return len(tokenizer)


def adapter(*, grow: bool = False, pickled: bool = False, **config: object) -> Recipe:
    """Return the recipe of an adapter. It is judged unmerged, as it was trained."""

    def make(base: Path, out: Path) -> Model:
        model = load(base)
        if grow:
            model.resize_token_embeddings(save_tokenizer(base, out, [f"<|new{i}|>" for i in range(30)]))
        settings = {"r": 8, "lora_alpha": 16, "target_modules": "all-linear"} | config
        model = perturb(peft.get_peft_model(model, peft.LoraConfig(**settings)))
        model.save_pretrained(out, safe_serialization=not pickled)
        return model

    return make


def quantized(**config: object) -> Recipe:
    """Return the recipe of a bitsandbytes model. It is judged on the weights that the library decodes."""

    def make(base: Path, out: Path) -> Model:
        settings = transformers.BitsAndBytesConfig(**config)
        model, decoded = load(base, quantization_config=settings, device_map="cpu"), load(base)
        model.save_pretrained(out)
        save_tokenizer(base, out)
        for name, module in model.named_modules():
            if isinstance(module, bitsandbytes.nn.Linear4bit | bitsandbytes.nn.Linear8bitLt):
                weight = peft.utils.integrations.dequantize_module_weight(module)
                target = decoded.get_submodule(name)
                target.weight.data = weight.T if isinstance(target, transformers.Conv1D) else weight
        return decoded

    return make


def qlora(base: Path, out: Path) -> Model:
    small = out.with_name(out.name + "-base")
    model = quantized(load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True)(
        base, small
    )
    model.name_or_path = str(small)
    model = perturb(peft.get_peft_model(model, peft.LoraConfig(target_modules="all-linear")))
    model.save_pretrained(out)
    return model


def pickled(wrap: Callable[[Model], Model] = lambda model: model, shards: int = 1) -> Recipe:
    """Return the recipe of a full fine-tune that torch.save wrote, from inside a wrapper."""

    def make(base: Path, out: Path) -> Model:
        model = perturb(load(base))
        model.config.save_pretrained(out)
        save_tokenizer(base, out)
        weights = wrap(model).state_dict()
        if shards == 1:
            torch.save(weights, out / "pytorch_model.bin")
            return model
        files = {
            name: f"pytorch_model-{i % shards + 1:05}-of-{shards:05}.bin" for i, name in enumerate(weights)
        }
        for file in set(files.values()):
            torch.save({name: weights[name] for name in weights if files[name] == file}, out / file)
        (out / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": files}))
        return model

    return make


def checkpointed(model: Model) -> Model:
    from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import apply_activation_checkpointing

    apply_activation_checkpointing(model, check_fn=lambda module: "MLP" in type(module).__name__)
    # The wrapper's own hook would take its name out of the keys, which FSDP's raw saves do not.
    for module in model.modules():
        module._state_dict_hooks.clear()
    return torch.nn.DataParallel(model)


def whole_peft_model(base: Path, out: Path) -> Model:
    """Save the base and the adapter in one file, as a training loop of one's own does."""
    model = perturb(peft.get_peft_model(load(base), peft.LoraConfig(target_modules="all-linear")))
    model.config.save_pretrained(out)
    model.peft_config["default"].save_pretrained(out)
    save_tokenizer(base, out)
    torch.save(model.state_dict(), out / "pytorch_model.bin")
    return model


ENDS = ["embed_tokens", "lm_head"]
CASES: dict[str, Recipe] = {
    "lora": adapter(),
    "patterns": adapter(
        rank_pattern={"v_proj": 2, r"layers\.1\..*_proj": 12},
        alpha_pattern={"1.mlp.up_proj": 40, "up_proj": 3},
    ),
    "rslora": adapter(use_rslora=True, r=5, pickled=True),
    "dora": adapter(use_dora=True),
    "embedding": adapter(target_modules=["embed_tokens", "q_proj"]),
    "dora-ends": adapter(target_modules=ENDS, use_dora=True),
    "tied-ends": adapter(target_modules=["embed_tokens", "q_proj"], ensure_weight_tying=True),
    "saved-modules": adapter(modules_to_save=["lm_head", "norm"]),
    "saved-embedding": adapter(modules_to_save=["embed_tokens"]),
    "grown": adapter(grow=True),
    "grown-saved": adapter(grow=True, modules_to_save=ENDS),
    "grown-embedding": adapter(grow=True, modules_to_save=["embed_tokens"]),
    "grown-lora": adapter(grow=True, target_modules=ENDS),
    "tokens": adapter(trainable_token_indices=[3, 40, 7]),
    "biases": adapter(bias="all", lora_bias=True),
    "experts": adapter(
        target_modules=["q_proj"], target_parameters=["experts.gate_up_proj", "experts.down_proj"]
    ),
    "nf4": quantized(load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_quant_storage=torch.float32),
    "fp4-nested": quantized(load_in_4bit=True, bnb_4bit_quant_type="fp4", bnb_4bit_use_double_quant=True),
    "int8": quantized(load_in_8bit=True),
    "qlora": qlora,
    "compiled": pickled(torch.compile),
    "sharded": pickled(checkpointed, shards=3),
    "whole-peft": whole_peft_model,
}


def make(base: str, out: str, ids: str, *names: str) -> list[dict[str, str]]:
    cases = []
    for name in names:
        torch.manual_seed(0)
        folder, logits = Path(out, name), Path(out, f"{name}.f32")
        with torch.no_grad():
            CASES[name](Path(base), folder).eval()(torch.tensor([json.loads(ids)])).logits.numpy().tofile(
                logits
            )
        cases.append({"name": name, "folder": str(folder), "logits": str(logits)})
    return cases


def random(base: str, out: str, rank: str) -> None:
    torch.manual_seed(0)
    config = peft.LoraConfig(r=int(rank), target_modules="all-linear")
    perturb(peft.get_peft_model(load(Path(base), dtype="auto"), config), 0.001).save_pretrained(out)


def train(base: str, text: str, out: str, converted: str) -> None:
    steps, length = 30, 128
    torch.manual_seed(0)
    ids = transformers.AutoTokenizer.from_pretrained(base)(
        Path(text).read_text(), return_tensors="pt"
    ).input_ids
    model = peft.get_peft_model(load(Path(base)), peft.LoraConfig(lora_alpha=16, target_modules="all-linear"))
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    for passage in ids.split(length, dim=1)[:steps]:
        model(passage, labels=passage).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained(out)
    save_for_llama_cpp(model, converted)


def save_for_llama_cpp(model: Model, path: str) -> None:
    """Write a Llama's adapter as GGUF, which interleaves the halves of each head of q and k."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_type("adapter")
    writer.add_string("adapter.type", "lora")
    writer.add_float32("adapter.lora.alpha", model.peft_config["default"].lora_alpha)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, model.config.num_hidden_layers)
    for name, factor in peft.get_peft_model_state_dict(model).items():
        module, side, _ = name.removeprefix("base_model.model.").rsplit(".", 2)
        heads = factor
        if side == "lora_B" and module.endswith(("q_proj", "k_proj")):
            heads = factor.unflatten(0, (-1, 2, model.config.head_dim // 2)).transpose(1, 2)
        writer.add_tensor(
            f"{names.get_name(module)}.weight.{side.lower()}", heads.reshape(factor.shape).numpy()
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def merge(folder: str, out: str, dtype: str) -> None:
    base = peft.PeftConfig.from_pretrained(folder).base_model_name_or_path
    peft.PeftModel.from_pretrained(load(base, dtype=dtype), folder).merge_and_unload().save_pretrained(out)
    transformers.AutoTokenizer.from_pretrained(base).save_pretrained(out)


with contextlib.redirect_stdout(sys.stderr):
    commands: dict[str, Any] = {"make": make, "random": random, "train": train, "merge": merge}
    result = commands[sys.argv[1]](*sys.argv[2:])
print(json.dumps(result))
