"""Compares the first and last row of every tensor of a Llama's GGUF export with its source.

huge.py FOLDER EXPORT  prints how many tensors were compared, the source's bytes and the worst SQNR, as JSON
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from safetensors import safe_open

shards = sorted(Path(sys.argv[1]).glob("*.safetensors"))
exported = {tensor.name: tensor for tensor in gguf.GGUFReader(sys.argv[2]).tensors}
names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, len(exported))
errors = []
for shard in shards:
    with safe_open(shard, "pt") as source:
        for name in list(source.keys()):
            tensor, stored = exported[str(names.get_name(name, [".weight"]))], source.get_slice(name)
            # The permutation of the queries' and keys' rows moves neither end.
            want = np.concatenate([stored[:1].float().numpy(), stored[-1:].float().numpy()])
            got = gguf.dequantize(tensor.data[[0, -1]], tensor.tensor_type)
            errors.append(float(np.square(got - want).sum() / np.square(want).sum()))
size = sum(shard.stat().st_size for shard in shards)
print(json.dumps({"tensors": len(errors), "sourceBytes": size, "worstSQNR": -10 * np.log10(np.max(errors))}))
