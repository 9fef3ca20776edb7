"""Prints the folder of a hub model, downloading it if need be."""

import sys

from huggingface_hub import snapshot_download

FILES = ["*.safetensors", "*.json", "*.txt", "*.jinja", "*.model"]

print(snapshot_download(sys.argv[1], allow_patterns=FILES, ignore_patterns=["*/*"]))
