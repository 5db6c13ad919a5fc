#!/usr/bin/env bash
# Writes requirements.txt and requirements-dev.txt from pyproject.toml.
set -euo pipefail
cd "$(dirname "$0")/.."

lock() {
  local output=$1
  shift
  .venv/bin/uv --quiet pip compile pyproject.toml --universal --python-version 3.11 \
    --no-annotate --custom-compile-command "make lock" --output-file "$output" "$@"
  # A CUDA build of PyTorch pins these itself, and a CPU build must not bring them.
  grep -vE '^(nvidia-|cuda-|triton==)' "$output" >"$output.new"
  mv "$output.new" "$output"
}

lock requirements.txt "$@"
lock requirements-dev.txt --extra production --extra dev --constraint requirements.txt "$@"
