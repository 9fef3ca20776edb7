# Sourced from the repository's root. Sets GQTUI_PYTHON and GQTUI_LLAMA_BIN where
# they are unset, installing pinned tools into a cache outside the checkout.

tools=${XDG_CACHE_HOME:-$HOME/.cache}/gqtui-tools
mkdir -p "$tools"

if [ -z "${GQTUI_PYTHON:-}" ]; then
	venv=$tools/venv
	# The copy of the requirements is written last, and so marks a whole install.
	if ! cmp -s interop/requirements.txt "$venv/requirements.txt"; then
		python3 -m venv --clear "$venv"
		"$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile -r interop/requirements.txt
		cp interop/requirements.txt "$venv/"
	fi
	export GQTUI_PYTHON=$venv/bin/python
fi

if [ -z "${GQTUI_LLAMA_BIN:-}" ]; then
	llama=$tools/llama.cpp-9222
	if [ ! -e "$llama/installed" ]; then
		rm -rf "$llama"
		micromamba create --yes --quiet --prefix "$llama" --channel conda-forge 'llama.cpp=9222=cpu*'
		touch "$llama/installed"
	fi
	export GQTUI_LLAMA_BIN=$llama/bin
fi
