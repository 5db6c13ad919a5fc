"""Waiting, and what tests need from the machine. Where that is missing they skip, and say why."""

import asyncio
import base64
import os
import shutil
import time
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parent.parent
CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SCORING_MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"


def wait_for(condition, what="a condition to come true", seconds=120):
    """The first true result of `condition`. `what` may be a function, called only on failure."""
    started = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - started
        assert waited < seconds, f"Waited {seconds} s for {what() if callable(what) else what}"
        # Quick for what comes at once, and light on the processor for what does not.
        time.sleep(min(0.01 + waited / 10, 0.3))
    return result


async def async_wait_for(condition, what="a condition to come true", seconds=120):
    """`wait_for` in a thread, so that the test's event loop keeps running."""
    return await asyncio.to_thread(wait_for, condition, what, seconds)


def new_secret():
    """A signing secret for a webhook or a function."""
    return "whsec_" + base64.b64encode(os.urandom(32)).decode()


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
