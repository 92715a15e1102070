#!/usr/bin/env bash
# Build the sdist and a portable wheel from the last commit into dist/. Install each, and a git
# URL, into fresh environments outside the checkout, and run the main job there. Then test the
# wheel on this interpreter, and on each further one named.
#
#     tools/check_release.sh [path/to/newer/python ...]
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# Outside the checkout, `python3` would no longer follow .python-version.
base=$(cd "$root" && python3 -c 'import sys; print(sys.executable)')
cd "$work"

"$base" -m venv tools
tools/bin/pip install --quiet build auditwheel patchelf uv
export PATH="$work/tools/bin:$PATH"

# check NAME PYTHON WHAT_TO_INSTALL...
check() {
    echo "== $1"
    uv venv --quiet --python "$2" "$1"
    uv pip install --quiet --python "$1/bin/python" "${@:3}"
    "$1/bin/python" "$root/examples/quickstart.py"
}

# The tests that need no optional dependency.
core_tests() {
    uv pip freeze --quiet --python "$1/bin/python" | grep -v relevec > installed.txt
    uv pip install --quiet --python "$1/bin/python" --constraint installed.txt pytest hypothesis pandas psutil
    uv pip list --quiet --python "$1/bin/python" | grep -E '^(numpy|scipy|scikit-learn) '
    sed "s,^,$root/," "$root/tools/core_tests.txt" |
        xargs -d '\n' "$1/bin/pytest" -q -p no:cacheprovider | tail -n 15
}

python -m build --sdist --outdir "$root/dist" "$root" > build.log
sdist=$(ls -t "$root"/dist/*.tar.gz | head -n 1)
uv build --quiet --wheel --python "$base" -C setup-args=-Dopenmp=enabled --out-dir plain "$sdist"
auditwheel repair --wheel-dir "$root/dist" plain/*.whl 2>> build.log
wheel=$(ls -t "$root"/dist/*abi3*.whl | head -n 1)
python -m zipfile --list "$wheel" > contents
for file in py.typed cython_api.pxd _tiles.pyi libgomp; do grep -q "$file" contents; done
echo "built $(basename "$sdist") and $(basename "$wheel")"

check wheel "$base" "$wheel"
core_tests wheel
for python in "$@"; do
    name=$("$python" --version | tr -d ' ')
    check "$name" "$python" "$wheel"
    core_tests "$name"
done
check sdist "$base" "$sdist"
check git-without-openmp "$base" -C setup-args=-Dopenmp=disabled "relevec @ git+file://$root"
