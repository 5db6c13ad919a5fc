"""Runs the tests that use a database on a new PostgreSQL server. It takes pytest's arguments."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.services.postgresql import postgresql


def main():
    with tempfile.TemporaryDirectory() as folder, postgresql(Path(folder)) as server:
        environment = os.environ | {"RINGSIDE_TEST_DATABASE_URL": server.new_database()}
        command = [sys.executable, "-m", "pytest", *(sys.argv[1:] or ["tests/arena"])]
        return subprocess.run(command, env=environment).returncode


if __name__ == "__main__":
    try:
        sys.exit(main())
    except pytest.skip.Exception as absent:
        print(f"Skipped the tests on PostgreSQL: {absent}")
