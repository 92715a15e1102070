#!/usr/bin/env bash
# Run the tests under AddressSanitizer, UBSan and Cython's bounds checks. Needs gcc.
# Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
python3 -m venv "$work"
"$work/bin/pip" install --quiet ".[test]" -Csetup-args=-Dchecked=true \
    -Csetup-args=-Db_sanitize=address,undefined -Csetup-args=-Doptimization=1

# Python itself leaks by design, and libstdc++ must be loaded for ASan to catch C++ throws.
export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1
export UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1
LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)" \
    "$work/bin/pytest" --capture=sys "$@"
