"""Times and scores the peers' encoders on a tensor in memory, on one thread."""

import ctypes
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import gguf
import mlx.core as mx
import numpy as np
import numpy.typing as npt


def best_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def with_ggml(
    library: str,
    scheme: str,
    weights: npt.NDArray[np.float32],
    importance: npt.NDArray[np.float32] | None = None,
) -> tuple[float, npt.NDArray[np.float32]]:
    kind = gguf.GGMLQuantizationType[scheme.upper()]
    packed = np.zeros(gguf.quant_shape_to_byte_shape(weights.shape, kind), np.uint8)
    addresses = [ctypes.c_void_p(array.ctypes.data) for array in (weights, packed)]
    counts = [ctypes.c_int64(count) for count in (0, *weights.shape)]
    quantize = ctypes.CDLL(library).ggml_quantize_chunk
    columns = None if importance is None else ctypes.c_void_p(importance.ctypes.data)
    seconds = best_seconds(lambda: quantize(kind.value, *addresses, *counts, columns))
    return seconds, gguf.dequantize(packed, kind)


def with_mlx(scheme: str, weights: npt.NDArray[np.float32]) -> tuple[float, npt.NDArray[np.float32]]:
    mode, bits, group = scheme, None, None
    if scheme.startswith("affine"):
        mode, (bits, group) = "affine", map(int, scheme.removeprefix("affine").split("_g"))
    source = mx.array(weights).astype(mx.bfloat16)
    seconds = best_seconds(lambda: mx.eval(mx.quantize(source, group, bits, mode)))
    codes, scales, *rest = mx.quantize(source, group, bits, mode)
    biases = None
    if mode == "affine":
        scales, biases = scales.astype(mx.float32), rest[0].astype(mx.float32)
    decoded = mx.dequantize(codes, scales, biases, group_size=group, bits=bits, mode=mode, dtype=mx.float32)
    return seconds, np.array(decoded)


def main(library: str, path: str, cols: str, *schemes: str) -> None:
    weights = np.frombuffer(Path(path).read_bytes(), np.float32).reshape(-1, int(cols))
    results = {}
    for scheme in schemes:
        seconds, decoded = (
            with_mlx(scheme, weights) if library == "mlx" else with_ggml(library, scheme, weights)
        )
        results[scheme] = {
            "seconds": seconds,
            "error": float(np.sum((weights - decoded).astype(np.float64) ** 2)),
        }
    json.dump(results, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
