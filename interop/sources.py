"""Writes quantized checkpoints, each beside the floats that an outside decoder reads from it.

sources.py OUT   writes OUT/CASE.safetensors and OUT/CASE.floats, and prints the cases as JSON
"""

import json
import sys
from pathlib import Path

import mlx.core as mx
import numpy as np
import torch
from compressed_tensors.compressors.nvfp4.helpers import unpack_fp4_from_uint8
from compressed_tensors.quantization import dequantize, preset_name_to_scheme
from mlx_lm.utils import _transform_awq_weights
from safetensors.torch import save_file
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

Case = tuple[dict[str, torch.Tensor], torch.Tensor]


def random_bytes(low: int, high: int, *shape: int) -> torch.Tensor:
    return torch.randint(low, high, shape, dtype=torch.uint8)


def random_words(rows: int, words: int) -> torch.Tensor:
    return random_bytes(0, 256, rows, 4 * words).view(torch.int32)


def from_mlx(array: mx.array) -> torch.Tensor:
    return torch.from_numpy(np.array(array))


def compressed_nvfp4() -> Case:
    codes, scales = random_bytes(0, 256, 24, 64), random_bytes(1, 127, 24, 8).view(torch.float8_e4m3fn)
    divisor, settings = torch.tensor([1234.5]), preset_name_to_scheme("NVFP4A16", ["Linear"]).weights
    values = unpack_fp4_from_uint8(codes, 24, 128, dtype=torch.float32)
    floats = dequantize(values, scales.float(), args=settings, global_scale=divisor, dtype=torch.float32)
    return {"a.weight_packed": codes, "a.weight_scale": scales, "a.weight_global_scale": divisor}, floats


def block_fp8() -> Case:
    codes, scales = torch.randn(256, 384).mul(50).to(torch.float8_e4m3fn), torch.rand(2, 3)
    settings = preset_name_to_scheme("FP8_BLOCK", ["Linear"]).weights
    floats = dequantize(codes, scales, args=settings, dtype=torch.float32)
    return {"a.weight": codes, "a.weight_scale_inv": scales}, floats


def gpt_oss() -> Case:
    blocks, scales = random_bytes(0, 256, 3, 10, 4, 16), random_bytes(115, 130, 3, 10, 4)
    floats = convert_moe_packed_tensors(blocks, scales, dtype=torch.float32).transpose(1, 2)
    return {"a_blocks": blocks, "a_scales": scales}, floats


def awq() -> Case:
    parts = {"a.qweight": random_words(256, 3), "a.qzeros": random_words(2, 3), "a.scales": torch.rand(2, 24)}
    arrays = {name: mx.array(tensor.numpy()) for name, tensor in parts.items()}
    weights, _ = _transform_awq_weights(arrays, {"bits": 4, "group_size": 128})
    floats = mx.dequantize(weights["a.weight"], weights["a.scales"], weights["a.biases"], 128, 4)
    return parts, from_mlx(floats)


def mlx_global_scale() -> Case:
    weights = mx.array(torch.randn(8, 64).numpy())
    largest = mx.abs(weights).max()
    codes, scales, *_ = mx.quantize(weights, mode="nvfp4", global_scale=largest)
    floats = mx.dequantize(codes, scales, mode="nvfp4", global_scale=largest, dtype=mx.float32)
    parts = {"a.weight": codes, "a.scales": scales, "a.global_scale": largest}
    return {name: from_mlx(array) for name, array in parts.items()}, from_mlx(floats)


def gptq(bits: int, reordered: bool) -> Case:
    """No GPTQ runtime is at hand, so this follows the format's description."""

    def fields(words: torch.Tensor) -> torch.Tensor:
        stream = np.unpackbits(words.contiguous().numpy().view(np.uint8), axis=1, bitorder="little")
        return torch.from_numpy(stream.reshape(len(words), -1, bits) @ (1 << np.arange(bits)))

    codes, zeros, scales = random_words(8 * bits, 32), random_words(4, bits), torch.rand(4, 32).half()
    groups = (torch.randperm(256) if reordered else torch.arange(256)) // 64
    # The tools add a one to every field by adding to whole words.
    points = (fields(zeros) + 1) % 8 if bits == 3 else fields(zeros + (2**32 - 1) // (2**bits - 1))
    floats = scales.float()[groups].T * (fields(codes.T) - points[groups].T)
    return {"a.qweight": codes, "a.qzeros": zeros, "a.scales": scales, "a.g_idx": groups.int()}, floats


torch.manual_seed(0)
cases = {make.__name__: make() for make in (compressed_nvfp4, block_fp8, gpt_oss, awq, mlx_global_scale)}
cases |= {f"gptq{bits}-{order}": gptq(bits, order) for bits in (2, 3, 4, 8) for order in (False, True)}
for case, (tensors, expected) in cases.items():
    save_file(tensors, Path(sys.argv[1], f"{case}.safetensors"))
    expected.contiguous().numpy().tofile(Path(sys.argv[1], f"{case}.floats"))
print(json.dumps(list(cases)))
