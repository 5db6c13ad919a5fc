"""What tests need from the machine. Each skips, and says why, where that is missing."""

import os
import shutil
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parent.parent
CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SCORING_MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"


def public_data(name):
    folder = os.environ.get("RINGSIDE_TEST_DATA")
    if not folder:
        pytest.skip("RINGSIDE_TEST_DATA does not name a folder of public vote files")
    return Path(folder) / name


def program(name, *other_names):
    """The path of a program on PATH or in `.tools`, where `make tools` installs them."""
    folders = [*map(str, sorted(REPOSITORY.glob(".tools/*/bin"))), os.environ.get("PATH", "")]
    for candidate in (name, *other_names):
        if path := shutil.which(candidate, path=os.pathsep.join(folders)):
            return path
    give_up = pytest.fail if os.environ.get("RINGSIDE_TEST_REQUIRE_TOOLS") else pytest.skip
    return give_up(f"{name} is not installed; `make tools` installs it")
