#!/usr/bin/env bash
# Build the checkout for another platform and test it there, from Debian on x86-64.
#
#     tools/check_platform.sh TARGET [pytest arguments, in place of the core tests]
#
#     windows        a MinGW build under Wine
#     aarch64        a cross build under qemu
#     free-threaded  `pip install .` on Python without the GIL
#     avr            exported C on a simulated 8-bit chip, against Python
#
# It needs micromamba, and root if a Debian package is missing. Environments and builds are kept
# in $RELEVEC_CACHE, so a second run compiles only what changed, with $JOBS compilers at a time.
set -euo pipefail
cd "$(dirname "$0")/.."
target=${1:-}
cache=${RELEVEC_CACHE:-$HOME/.cache/relevec}
home=$cache/$target
build=$home/build-$(pwd | cksum | cut -d ' ' -f 1)
python=$(< .python-version)
jobs=${JOBS:-$(nproc)}
libraries=(numpy scipy scikit-learn tqdm pytest hypothesis pandas psutil)
tests=("${@:2}")
((${#tests[@]})) || mapfile -t tests < tools/core_tests.txt
unset PYTHONPATH
export PATH=$cache/tools/bin:$PATH

debian() {
    dpkg --status "$@" &> /dev/null || { apt-get update && apt-get install --yes "$@"; }
}

# once COMMAND...: skip it if it has succeeded with the same arguments.
once() {
    local stamp=$cache/done-$(cksum <<< "$*" | cut -d ' ' -f 1)
    [[ -e $stamp ]] || { "$@" && touch "$stamp"; }
}

# tools: the host's build tools, and its own copy of the libraries.
tools() {
    mkdir -p "$home"
    once python3 -m venv "$cache/tools"
    once pip install --quiet uv meson ninja Cython "${libraries[@]}"
}

# interpreter PLATFORM PACKAGE...: a Python in $home/env.
interpreter() {
    once micromamba create --quiet --yes --prefix "$home/env" --channel conda-forge \
        --platform "$@"
}

# wheels PLATFORM FOLDER: install the libraries for a Python that cannot run here.
wheels() {
    once uv pip install --quiet --python "$cache/tools/bin/python" --python-version "$python" \
        --only-binary :all: --python-platform "$1" --target "$home/env/$2" "${libraries[@]}"
}

# script PATH: make an executable of the standard input.
script() {
    { echo '#!/usr/bin/env bash'; echo 'set -o pipefail'; cat; } > "$1"
    chmod +x "$1"
}

# machine SYSTEM CPU TRIPLET PYTHON: describe the target to meson.
machine() {
    cat > "$home/cross.ini" <<END
[binaries]
c = '$3-gcc'
ar = '$3-ar'
strip = '$3-strip'
cython = 'cython'
python = '$4'
[host_machine]
system = '$1'
cpu_family = '$2'
cpu = '$2'
endian = 'little'
END
}

# compile MESON_OPTION...: install the checkout, afresh, into $build/site.
compile() {
    [[ -e $build/build.ninja ]] || meson setup "$build" --prefix "$build" -Dopenmp=enabled \
        -Dpython.platlibdir=site -Dpython.purelibdir=site -Dpython.bytecompile=-1 "$@"
    ninja -C "$build" -j "$jobs" --quiet
    rm -rf "$build/site"
    meson install -C "$build" --quiet --no-rebuild
    # Saved models record the version, which meson alone does not install.
    local version=$(sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml)
    mkdir "$build/site/relevec-$version.dist-info"
    printf 'Metadata-Version: 2.1\nName: relevec\nVersion: %s\n' "$version" \
        > "$build/site/relevec-$version.dist-info/METADATA"
    export PYTHONPATH=$build/site
}

# check PYTHON: say what runs, and run the tests.
check() {
    "$1" -c 'if True:
        import platform, sys, numpy, scipy, sklearn, relevec
        print(platform.system(), platform.machine(), sys.version, numpy.dtype(int))
        print(*(f"{m.__name__} {m.__version__}" for m in (numpy, scipy, sklearn)), sep=", ")
        print(relevec.runtime.threads.thread_count(None), "threads,", relevec.runtime.simd.CHOSEN)'
    "$1" -m pytest -q -p no:cacheprovider "${tests[@]}"
}

case $target in
windows)
    debian gcc-mingw-w64-x86-64-win32 wine wine64
    tools
    interpreter win-64 python="$python"
    wheels windows Lib/site-packages
    export WINEPREFIX=$home/wine WINEDEBUG=-all WINEPATH=$home/env/Library/bin
    # Wine 8's versions of these lack functions that NumPy and Python's platform module call.
    export WINEDLLOVERRIDES='ucrtbase=n,b;propsys='
    trap 'wineserver --kill || true' EXIT
    # Python under Wine needs pipes for its standard streams.
    script "$home/python" <<END
: | /usr/lib/wine/wine64 "$home/env/python.exe" -u "\$@" 2> >(cat >&2) | cat
END
    # meson runs on the host, so it needs the host's names for the paths that Python reports.
    script "$home/python-for-meson" <<END
"$home/python" "\$@" | sed -e 's/[Zz]://g; s/Include/include/g' -e 's,\\\\\\\\,/,g'
END
    machine windows x86_64 x86_64-w64-mingw32 "$home/python-for-meson"
    compile --cross-file "$home/cross.ini"
    for library in libgomp-1 libgcc_s_seh-1 libwinpthread-1; do
        cp "$(x86_64-w64-mingw32-gcc -print-file-name=$library.dll)" "$home/env"
    done
    check "$home/python"
    ;;
aarch64)
    debian gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
    tools
    interpreter linux-aarch64 python="$python" libstdcxx
    wheels aarch64-manylinux_2_28 "lib/python$python/site-packages"
    # With -0 this becomes sys.executable, so that tests can start further interpreters.
    script "$home/env/bin/emulated" <<END
exec qemu-aarch64 -cpu cortex-a72 -L /usr/aarch64-linux-gnu -0 "\$0" "$home/env/bin/python" "\$@"
END
    machine linux aarch64 aarch64-linux-gnu "$home/env/bin/emulated"
    compile --cross-file "$home/cross.ini"
    (($# > 1)) || tests+=(--deselect tests/solvers)  # large fits, too slow to emulate
    check "$home/env/bin/emulated"
    ;;
free-threaded)
    tools
    interpreter linux-64 python-freethreading="$python" pip
    once "$home/env/bin/python" -m pip install --quiet "${libraries[@]}"
    "$home/env/bin/python" -m pip install --quiet . -Ccompile-args=-j"$jobs"
    "$home/env/bin/python" -c 'import sys, relevec; relevec.RVC; assert not sys._is_gil_enabled()'
    (($# > 1)) || tests+=(tests/runtime/test_threads.py)
    check "$home/env/bin/python"
    ;;
avr)
    debian gcc-avr avr-libc simavr
    tools
    compile
    tests=(tools/avr_tests.py "${@:2}")
    check python
    ;;
*)
    sed -n '2,/^[^#]/s/^# \?//p' "tools/$(basename "$0")" >&2
    exit 2
    ;;
esac
