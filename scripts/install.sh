#!/usr/bin/env bash
# Builds .venv from a pinned requirements file, with Ringside installed from this checkout.
set -euo pipefail
cd "$(dirname "$0")/.."
requirements=$1

find_python() {
  for candidate in ${PYTHON:-python3 python3.13 python3.12 python3.11}; do
    if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$candidate"
      return
    fi
  done
  echo "Ringside needs Python 3.11 or newer; install it, or name one with PYTHON=..." >&2
  return 1
}

pip() { .venv/bin/python -m pip --quiet --disable-pip-version-check "$@"; }
uv_install() { .venv/bin/uv --quiet pip install --python .venv/bin/python "$@"; }

# The default build of PyTorch for Linux brings several GB of CUDA libraries.
install_cpu_torch() {
  local pin
  pin=$(grep -o '^torch==[^ ;]*' requirements.txt)
  pip install --no-deps --no-compile "$pin+cpu" 2>/dev/null ||
    uv_install --no-deps --torch-backend cpu "$pin" 2>/dev/null ||
    echo "No CPU-only build of PyTorch was found, so the larger default one is installed." >&2
}

echo "Installing $requirements into .venv ..." >&2
if [ ! -x .venv/bin/pip ]; then
  python=$(find_python)
  "$python" -m venv .venv >/dev/null ||
    { echo "Python's venv module is missing; on Debian, install python3-venv." >&2; exit 1; }
fi
[ -x .venv/bin/uv ] || pip install uv 2>/dev/null || true
if [ "$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1; then
  install_cpu_torch
fi
# uv is several times quicker, but only pip follows pip's own mirror settings.
uv_install -r "$requirements" -e . || pip install -r "$requirements" -e .

# Otherwise every process compiles what it imports, wherever bytecode may not be written. Some
# packages ship files for other versions of Python, which fail to compile and are never imported.
echo "Compiling ..." >&2
.venv/bin/python -W ignore -m compileall -qq -j 0 -x '/site-packages/.*/tests/' \
  .venv/lib arena inference ratings || true
