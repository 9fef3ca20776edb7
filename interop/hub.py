"""Has huggingface_hub check the cache: prints the warnings of its scan, and a file's path found offline."""

import json
import sys

from huggingface_hub import hf_hub_download, scan_cache_dir

scan = scan_cache_dir()
found = hf_hub_download(sys.argv[1], "model.safetensors", local_files_only=True)
repos = {repo.repo_id: sorted(repo.refs) for repo in scan.repos}
print(json.dumps({"warnings": [str(warning) for warning in scan.warnings], "repos": repos, "found": found}))
