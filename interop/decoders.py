"""Decodes exports with their runtimes' own code, and prints what it finds as JSON.

decoders.py sqnr SOURCE EXPORT...   each tensor's SQNR in dB, by export and stored name
decoders.py same A.gguf B.gguf ...  for each pair, each type's largest difference, relative to the tensor's
"""

import json
import sys
from pathlib import Path
from typing import Any, cast

import gguf
import mlx.core as mx
import numpy as np
from numpy.typing import ArrayLike

Tensors = dict[str, Any]


def load(path: Path | str) -> Tensors:
    return cast("Tensors", mx.load(str(path)))


def from_gguf(path: Path) -> Tensors:
    return {t.name: gguf.dequantize(t.data, t.tensor_type) for t in gguf.GGUFReader(path).tensors}


def mlx_settings(scheme: str) -> dict[str, Any]:
    if not scheme.startswith("affine"):
        return {"mode": scheme}
    bits, group = scheme.removeprefix("affine").split("_g")
    return {"bits": int(bits), "group_size": int(group)}


def metadata_of(path: Path) -> dict[str, str]:
    with path.open("rb") as file:
        return json.loads(file.read(int.from_bytes(file.read(8), "little")))["__metadata__"]


def from_mlx(path: Path, records: dict[str, Any]) -> Tensors:
    arrays, decoded = load(path), {}
    for name, record in records.items():
        module = name.removesuffix(".weight")
        scales, biases = arrays[module + ".scales"], arrays.get(module + ".biases")
        if biases is not None:
            scales, biases = scales.astype(mx.float32), biases.astype(mx.float32)
        settings = mlx_settings(record["scheme"])
        decoded[name] = np.array(mx.dequantize(arrays[name], scales, biases, dtype=mx.float32, **settings))
    return decoded


def from_compressed_tensors(path: Path, records: dict[str, Any]) -> Tensors:
    import torch
    from compressed_tensors.compressors.nvfp4.helpers import unpack_fp4_from_uint8
    from compressed_tensors.quantization import dequantize, preset_name_to_scheme
    from safetensors.torch import load_file

    arrays, weights = load_file(path), preset_name_to_scheme("NVFP4A16", ["Linear"]).weights
    return {
        name + "_packed": dequantize(
            unpack_fp4_from_uint8(arrays[name + "_packed"], *record["shape"], dtype=torch.float32),
            arrays[name + "_scale"].float(),
            args=weights,
            global_scale=arrays[name + "_global_scale"],
            dtype=torch.float32,
        ).numpy()
        for name, record in records.items()
    }


def integers(codes: ArrayLike, scales: list[float], zero_points: list[int]) -> np.ndarray:
    """Follows docs/formats.md."""
    runs = np.array(codes, np.float32).reshape(len(scales), -1)
    if len(zero_points):
        runs += 128 - np.array(zero_points)[:, None]
    return runs * np.array(scales, np.float32)[:, None]


def from_integers(path: Path, records: dict[str, Any]) -> Tensors:
    arrays, decoded = load(path), {}
    for name, record in records.items():
        codes = np.array(arrays[name])
        if record["scheme"] == "ternary":
            codes = (codes[..., None] >> np.array([0, 2, 4, 6])) & 3
            codes = codes.reshape(len(codes), -1)[:, : record["shape"][1]] - 1
        decoded[name] = integers(codes, arrays[name + ".__scale"], arrays.get(name + ".__zero_point", []))
    return decoded


def from_json(path: Path) -> Tensors:
    return {
        name: integers(tensor["data"], tensor["params"]["scales"], tensor["params"]["zero_points"])
        for name, tensor in json.loads(path.read_text()).items()
        if "params" in tensor
    }


def decode(path: Path) -> Tensors:
    if path.suffix == ".gguf":
        return from_gguf(path)
    if path.suffix == ".json":
        return from_json(path)
    metadata = metadata_of(path)
    records = json.loads(metadata["gqtui.tensors"])
    if metadata["format"] == "mlx":
        return from_mlx(path, records)
    return (from_integers if "method" in metadata else from_compressed_tensors)(path, records)


def sqnr(original: np.ndarray, decoded: np.ndarray) -> float | None:
    signal: np.ndarray = original.astype(np.float64).ravel()
    noise = np.square(signal - decoded.ravel()).sum()
    return float(10 * np.log10(np.square(signal).sum() / noise)) if noise else None


def measure(source: str, exports: list[str]) -> dict[str, Any]:
    originals = {name: np.array(array.astype(mx.float32)) for name, array in load(source).items()}
    return {
        path: {
            name: sqnr(originals[name.removesuffix("_packed")], w) for name, w in decode(Path(path)).items()
        }
        for path in exports
    }


def compare(paths: list[str]) -> dict[str, float]:
    worst: dict[str, float] = {}
    for theirs, ours in zip(paths[::2], paths[1::2], strict=True):
        decoded = from_gguf(Path(ours))
        for tensor in gguf.GGUFReader(theirs).tensors:
            expected = gguf.dequantize(tensor.data, tensor.tensor_type)
            difference = np.abs(expected - decoded[tensor.name]).max() / np.abs(expected).max()
            name = tensor.tensor_type.name.lower()
            worst[name] = float(np.max([worst.get(name, 0), difference]))
    return worst


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[2], sys.argv[3:]) if sys.argv[1] == "sqnr" else compare(sys.argv[2:])))
