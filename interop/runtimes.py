"""Runs a model folder in another program, and prints the result as JSON.

runtimes.py gaps SOURCE EXPORT ...  for each pair, how far the export in its runtime is from transformers
runtimes.py answer FOLDER QUESTION  mlx-lm's greedy answer
runtimes.py convert SOURCE OUT      writes a mixed model with mlx_lm.convert, and prints its settings
"""

import contextlib
import functools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import mlx.core as mx
import mlx_lm
import numpy as np

TEXT = "The capital of France is a rather interesting thing to ask an engine"
TOWERLESS = ("qwen2_5_vl_text", "qwen3_vl_text", "qwen3_vl_moe_text")


def without_tower(path: Path, tokens: tuple[int, ...], options: dict[str, Any]) -> np.ndarray:
    """Runs a Qwen-VL's language model, for which transformers has no class with a head."""
    import safetensors.torch
    import torch
    import transformers
    from transformers import conversion_mapping

    stack_experts = conversion_mapping.get_checkpoint_conversion_mapping("qwen3_moe")
    conversion_mapping.register_checkpoint_conversion_mapping(
        "qwen3_vl_moe_text", stack_experts, overwrite=True
    )
    body, loading = transformers.AutoModel.from_pretrained(path, output_loading_info=True, **options)
    if loading["missing_keys"]:
        raise KeyError(loading["missing_keys"])
    head = safetensors.torch.load_file(path / "model.safetensors")["lm_head.weight"].float()
    with torch.no_grad():
        return (head @ body(torch.tensor([tokens])).last_hidden_state[0, -1]).numpy()


@functools.cache
def in_transformers(path: Path, tokens: tuple[int, ...]) -> np.ndarray:
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    options = {"dtype": torch.float32, "attn_implementation": "eager"}
    if "nvfp4-pack-quantized" in (path / "config.json").read_text():
        options |= {
            "dtype": torch.bfloat16,
            "quantization_config": transformers.CompressedTensorsConfig(run_compressed=False),
        }
    if json.loads((path / "config.json").read_text())["model_type"] in TOWERLESS:
        return without_tower(path, tokens, options)
    sees = "vision_config" in (path / "config.json").read_text()
    loader = transformers.AutoModelForImageTextToText if sees else transformers.AutoModelForCausalLM
    model = loader.from_pretrained(path, **options)
    with torch.no_grad():
        return model(torch.tensor([tokens])).logits[0, -1].float().numpy()


def in_mlx_lm(path: Path, tokens: list[int]) -> np.ndarray:
    model, _ = mlx_lm.utils.load_model(path)
    model.set_dtype(mx.float32)
    return np.array(model(mx.array([tokens]))[0, -1])


def in_llama_cpp(path: Path) -> tuple[list[int], Any]:
    with tempfile.TemporaryDirectory() as folder:
        program = Path(os.environ["GQTUI_LLAMA_BIN"], "llama-debug")
        options = ["-c", "128", "-ctk", "f32", "-ctv", "f32", "-fa", "off", "--no-warmup", "--save-logits"]
        command = [program, "-fit", "off", "-m", path, "-p", TEXT, *options, "--logits-output-dir", folder]
        subprocess.run([str(word) for word in command], check=True, stdout=subprocess.DEVNULL)
        tokens, logits = sorted(Path(folder).glob("*.bin"), key=lambda file: "-tokens" not in file.name)
        return np.fromfile(tokens, np.int32).tolist(), np.fromfile(logits, np.float32)


def gap(source: Path, export: Path) -> float:
    """Returns the largest difference between the last logits, over the source's standard deviation."""
    tokens = list(range(3, 40))
    if export.suffix == ".gguf":
        tokens, logits = in_llama_cpp(export)
    elif export.name.endswith("mlx"):
        if "Gemma2" in (export / "config.json").read_text():
            tokens = tokens[:16]  # mlx-lm gives this family no sliding window
        logits = in_mlx_lm(export, tokens)
    else:
        logits = in_transformers(export, tuple(tokens))
    expected = in_transformers(source, tuple(tokens))
    return float(np.abs(logits - expected).max() / expected.std())


def gaps(*paths: str) -> dict[str, float | str]:
    """Returns each export's gap, or why it or its source did not load."""
    found: dict[str, float | str] = {}
    for source, export in zip(paths[::2], paths[1::2], strict=True):
        try:
            found[export] = gap(Path(source), Path(export))
        except Exception as error:
            found[export] = repr(error)[:400]
    return found


def answer(folder: str, question: str) -> str:
    model, tokenizer = mlx_lm.load(folder)
    model.set_dtype(mx.float32)  # BF16 is slow on a CPU
    prompt = tokenizer.apply_chat_template(
        [{"role": "user", "content": question}], add_generation_prompt=True
    )
    return mlx_lm.generate(model, tokenizer, prompt, max_tokens=8)


def convert(source: str, out: str) -> dict[str, str]:
    choices = {
        "q_proj": {"bits": 8, "group_size": 32, "mode": "affine"},
        "k_proj": {"bits": 2, "group_size": 128, "mode": "affine"},
        "v_proj": {"bits": 8, "group_size": 32, "mode": "mxfp8"},
        "o_proj": {"bits": 4, "group_size": 16, "mode": "nvfp4"},
        "gate_proj": {"bits": 4, "group_size": 32, "mode": "mxfp4"},
        "down_proj": {"bits": 5, "group_size": 64, "mode": "affine"},
        "lm_head": False,
    }
    mlx_lm.convert(
        source, out, quantize=True, quant_predicate=lambda path, _: choices.get(path.split(".")[-1], True)
    )
    return json.loads(Path(out, "config.json").read_text())["quantization"]


def compress(source: str, out: str, arguments: str) -> None:
    """Rounds a model with the library that llm-compressor writes through."""
    import compressed_tensors.quantization as ct
    import torch
    import transformers
    from compressed_tensors.compressors import ModelCompressor
    from compressed_tensors.quantization.utils import calculate_qparams

    model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    weights = ct.QuantizationArgs(**json.loads(arguments))
    scheme = ct.QuantizationScheme(targets=["Linear"], weights=weights)
    ct.apply_quantization_config(
        model, ct.QuantizationConfig(config_groups={"all": scheme}, ignore=["lm_head"])
    )
    for module in model.modules():
        if hasattr(module, "weight_scale"):
            groups = module.weight.data.unflatten(1, (module.weight_scale.shape[1], -1))
            scales, zeros = calculate_qparams(groups.amin(-1), groups.amax(-1), weights)
            module.weight_scale.data, module.weight_zero_point.data = scales, zeros
    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    model.save_pretrained(out)
    compressor.update_config(out)
    transformers.AutoTokenizer.from_pretrained(source).save_pretrained(out)


with contextlib.redirect_stdout(sys.stderr):
    commands: dict[str, Any] = {"gaps": gaps, "answer": answer, "convert": convert, "compress": compress}
    result = commands[sys.argv[1]](*sys.argv[2:])
print(json.dumps(result))
