#!/usr/bin/env bash
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PWD/.venv/bin:$PATH

# Loading the settings creates a home; this keeps the checks out of a real one.
RINGSIDE_HOME=$(mktemp -d)
export RINGSIDE_HOME
trap 'rm -rf "$RINGSIDE_HOME"' EXIT

ruff check .
ruff format --check .
mypy
lint-imports
python manage.py check --fail-level WARNING
python manage.py makemigrations --check --dry-run
