"""Times and scores ggml's IQ1 to IQ3 encoders under an importance matrix.

lattices.py LIBRARY FILE SAMPLES COLS SCHEME...
Each sample in the file is a row of importances and then its rows of weights, all float32.
"""

import json
import sys

import numpy as np

from encoders import with_ggml


def main(library: str, path: str, count: str, cols: str, *schemes: str) -> None:
    samples = np.fromfile(path, np.float32).reshape(int(count), -1, int(cols))
    results: dict[str, list[dict[str, float]]] = {scheme: [] for scheme in schemes}
    for scheme in schemes:
        for sample in samples:
            importance, weights = sample[0], sample[1:]
            seconds, decoded = with_ggml(library, scheme, weights, importance)
            error = float(np.sum(importance * (weights - decoded).astype(np.float64) ** 2))
            results[scheme].append({"seconds": seconds, "error": error})
    json.dump(results, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
