"""Compares exports made with --method nearest with their upstream quantizer's bytes.

nearest.py SOURCE EXPORT...   prints, by export and tensor, the share of bytes that differ
"""

import json
import sys
from pathlib import Path

import gguf
import mlx.core as mx
import numpy as np

from decoders import load, metadata_of, mlx_settings


def differing(ours: list[np.ndarray], theirs: list[np.ndarray]) -> float:
    a, b = (np.frombuffer(b"".join(array.tobytes() for array in side), np.uint8) for side in (ours, theirs))
    return float(np.mean(a != b))


def against_gguf(path: str) -> dict[str, float]:
    return {
        t.name: differing(
            [t.data], [gguf.quantize(np.array(source[t.name].astype(mx.float32)), t.tensor_type)]
        )
        for t in gguf.GGUFReader(path).tensors
    }


def against_mlx(path: str) -> dict[str, float]:
    arrays, metadata = load(path), metadata_of(Path(path))
    shares = {}
    for name, record in json.loads(metadata["gqtui.tensors"]).items():
        theirs = mx.quantize(source[name], **mlx_settings(record["scheme"]))
        ours = [
            arrays[name.removesuffix("weight") + part]
            for part in ["weight", "scales", "biases"][: len(theirs)]
        ]
        shares[name] = differing(
            *([np.array(array.view(mx.uint8)) for array in side] for side in (ours, theirs))
        )
    return shares


mx.set_default_device(mx.Device(mx.cpu))
source = load(sys.argv[1])
print(
    json.dumps(
        {path: (against_gguf if path.endswith(".gguf") else against_mlx)(path) for path in sys.argv[2:]}
    )
)
