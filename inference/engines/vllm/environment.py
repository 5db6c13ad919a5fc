"""Builds the virtual environment that vLLM runs in. It needs another transformers than ours."""

import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock, Timeout

from inference.errors import PermanentError

VERSION = "0.32.0"  # The release whose flags and tables these are.
FINISHED = "ringside-finished"  # Written last, so that half an installation is never used.


def installed_python(engines_folder: Path) -> Path | None:
    folder = _folder(engines_folder)
    python = folder / "bin/python"
    return python if (folder / FINISHED).exists() and python.exists() else None


def install(engines_folder: Path) -> Path:
    """Returns the environment's Python. pip prints its progress, and obeys its own settings."""
    engines_folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(engines_folder / "vllm.lock", timeout=0):
            return installed_python(engines_folder) or _build(_folder(engines_folder))
    except Timeout:
        raise PermanentError("vLLM is being installed already; wait for that to end.") from None


def _folder(engines_folder: Path) -> Path:
    return engines_folder / f"vllm-{VERSION}"


def _build(folder: Path) -> Path:
    python = folder / "bin/python"
    steps = {
        "venv": [sys.executable, "-I", "-m", "venv", "--clear", str(folder)],
        "pip": [str(python), "-I", "-m", "pip", "install", f"vllm=={VERSION}"],
    }
    for name, command in steps.items():
        if subprocess.run(command, check=False).returncode:
            shutil.rmtree(folder, ignore_errors=True)
            raise PermanentError(f"vLLM was not installed: {name} failed, and says why above.")
    (folder / FINISHED).touch()
    return python
